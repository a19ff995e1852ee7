// Which of real git's pushes count as forced, and what their cards show.
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { MAX_BODY_BYTES } from "../../../dataplane/body/request-body.ts";
import { setUp } from "./repositories.ts";

vi.setConfig({ testTimeout: 180_000 });

const ANY_PUSH = [{ action: "git.push", policy: "ALWAYS" }];
const NO = { decision: "REJECTED" };
const lines = ({ card }) =>
  card.sections.flatMap(({ fields }) => fields.map(({ label, value }) => `${label} ${value}`));

test.each(["sha1", "sha256"])("everyday pushes ask nobody (%s)", async (format) => {
  const { root, gate, git, commit, first, refs } = await setUp({ rules: ANY_PUSH, format });
  const push = async (...args) => expect(await git("push", "origin", ...args)).toMatchObject({ status: 0 });
  const asked = () => gate.records().filter(({ lookup }) => lookup);
  await commit();
  await push("main", "HEAD:refs/heads/old", `${first}:refs/heads/older`);
  await git("tag", "-a", "v1", "-m", "The first");
  await commit(MAX_BODY_BYTES + 2 ** 20);
  await push("--follow-tags", "main");
  expect(asked()).toEqual([]);

  // The host has all of these commits, or those between the old one and the new.
  await push("main:old");
  await git("checkout", "-b", "side");
  await commit();
  await git("checkout", "main");
  await git("merge", "--no-ff", "side", "-m", "Merge side");
  await push("main:older");
  expect(asked()).toMatchObject(Array(2).fill({ action: "git.ancestry", status: 200, injected: ["app:forge"] }));
  expect((await refs()).older).toBe((await git("rev-parse", "HEAD")).out);
  expect(await gate.approvals()).toEqual([]);
  expect((await git("-C", join(root, "acme/app.git"), "fsck")).status).toBe(0);
});

test("thousands of commits, stored as deltas, are a fast-forward", async () => {
  const { gate, git, first, refs } = await setUp({ rules: ANY_PUSH });
  const message = (at) => `Step ${at}\n\n${"The same long explanation. ".repeat(20)}`;
  const importing = git("fast-import", "--quiet");
  for (let at = 0; at < 5000; at++) {
    const from = at === 0 ? `from ${first}\n` : "";
    const text = message(at);
    importing.stdin.write(
      `commit refs/heads/long\ncommitter Ada <ada@example.com> ${at} +0000\ndata ${text.length}\n${text}\n${from}\n`,
    );
  }
  importing.stdin.end();
  await importing;
  await git("-c", "pack.compression=6", "repack", "-adf");
  expect((await git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(deltabase)")).out).toMatch(
    /commit [1-9a-f]/,
  );
  expect(await git("push", "origin", "long:main")).toMatchObject({ status: 0 });
  expect((await refs()).main).toBe((await git("rev-parse", "long")).out);
  expect([await gate.approvals(), gate.records().filter(({ lookup }) => lookup)]).toEqual([[], []]);
});

test("tags that are stored as deltas do not hide the commits after them", async () => {
  const { gate, git, commit, refs } = await setUp({ rules: ANY_PUSH });
  await commit();
  await commit();
  for (const name of ["api", "web"]) await git("tag", "-a", name, "-m", "The same long release notes. ".repeat(20));
  const head = await commit();
  const push = git("push", "--follow-tags", "origin", "main");
  await expect.poll(async () => (await gate.approvals()).length > 0 || (await refs()).main === head).toBe(true);
  expect(await gate.approvals()).toEqual([]);
  expect(await push).toMatchObject({ status: 0 });
});

test("a card says where it cannot list all that a ref gains, or tell whether it is forced", async () => {
  const { gate, git, commit, first, pending } = await setUp({
    rules: [{ ...ANY_PUSH[0], when: 'git.ref.endsWith("/scratch")' }],
  });
  const notesOf = async (refspec) => {
    const push = git("push", "origin", refspec);
    const approval = await pending();
    await gate.decide(approval, NO);
    await push;
    return approval.card.notes;
  };
  await commit();
  await git("push", "origin", "main:scratch");
  await commit();
  expect(await notesOf("main")).toEqual([expect.stringContaining("commits that the host already has")]);

  await git("reset", "--hard", first);
  const committing = git("commit", "--allow-empty", "-F", "-");
  committing.stdin.end(`Too long to read\n\n${"x".repeat(2 ** 20)}`);
  await committing;
  expect((await notesOf("main"))[0]).toMatch(/^This counts as a force push.*could not read all/);
});

test("a push that drops a commit asks, whatever brings it about, and its card says so", async () => {
  const { gate, git, commit, first, refs, pending } = await setUp({ rules: ANY_PUSH });
  const second = await commit();
  await git("tag", "v1");
  await git("push", "origin", "main", "v1", "main:refs/heads/other");
  const before = await refs();
  const refused = async (...args) => {
    const push = git("push", "--force", "origin", ...args);
    const approval = await pending();
    await gate.decide(approval, NO);
    expect((await push).err).toContain("user_rejected");
    return approval;
  };

  await git("commit", "--amend", "-m", "Reword <b>it</b>");
  const amended = await refused("main");
  const head = (await git("rev-parse", "HEAD")).out;
  expect(lines(amended)).toEqual([
    "Repository acme/app",
    `Forces refs/heads/main from ${second.slice(0, 10)} to ${head.slice(0, 10)}`,
    `Commit ${head.slice(0, 7)} Reword <b>it</b>`,
  ]);
  expect(amended.card.notes).toEqual(["A force push drops commits that the ref has now."]);
  expect(amended.actions).toMatchObject([{ id: "git.push", policy: "ASK", resources: ["acme/app"] }]);

  expect(lines(await refused(`${first}:refs/heads/main`))[1]).toMatch(/^Forces/);
  expect(lines(await refused(":other"))[1]).toMatch(/^Deletes/);
  await git("checkout", "-b", "ahead", second);
  await commit();
  // The pack has a child of the old commit, but that is another ref's.
  expect(lines(await refused("ahead:other", "main")).join()).toMatch(
    /Forces refs\/heads\/main.*Moves refs\/heads\/other/,
  );
  expect(lines(await refused("ahead:refs/tags/v1"))[1]).toMatch(/^Forces refs\/tags\/v1/);
  expect(await refs()).toEqual(before);
});

test("a grant for plain pushes covers no force push, and a rule that names it does", async () => {
  const named = { action: "git.push", policy: "ALWAYS", when: 'git.force && git.ref == "refs/heads/scratch"' };
  const { gate, git, commit, refs, pending } = await setUp({ rules: [named] });
  for (let at = 0; at < 22; at++) await git("commit", "--allow-empty", "-m", `Step ${at}`);
  const plain = git("push", "origin", "main", "main:refs/heads/scratch");
  const approval = await pending();
  expect(lines(approval).filter((line) => /^Commit/.test(line))).toHaveLength(20);
  expect(lines(approval)).toContain("More commits 2 on refs/heads/main");
  await gate.decide(approval, "session-grant");
  expect(await plain).toMatchObject({ status: 0 });
  const next = await commit();
  expect(await git("push", "origin", "main")).toMatchObject({ status: 0 });

  await git("reset", "--hard", "HEAD~2");
  const rewritten = await commit();
  expect(await git("push", "--force", "origin", "main:scratch")).toMatchObject({ status: 0 });
  const forced = git("push", "--force", "origin", "main");
  await gate.decide(await pending(), NO);
  await forced;
  expect(await refs()).toEqual({ main: next, scratch: rewritten });
});
