import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { MAX_BODY_BYTES } from "../../../dataplane/body/request-body.ts";
import { setUp } from "./repositories.ts";

// Each test runs dozens of processes, and the first also starts the database.
vi.setConfig({ testTimeout: 180_000 });

const APPROVED = { decision: "APPROVED" };

test("four rules: agent/* freely, ask for the rest, never main, never delete", async () => {
  const { gate, git, gitIn, commit, first, refs, pending } = await setUp();
  expect(await gitIn("", "clone", "https://git.test/acme/app", "copy")).toMatchObject({ status: 0 });
  const next = await commit();
  expect(await git("push", "origin", "HEAD:refs/heads/agent/fix")).toMatchObject({ status: 0 });

  const main = await git("push", "origin", "main", "HEAD:refs/heads/agent/other");
  expect(main.status).toBe(1);
  expect(main.err).toContain(
    'remote: The action "git.push" on ExternalApp "forge" is denied by policy (refs/heads/main)',
  );
  expect(main.err).toContain("[remote rejected] main -> main (Tidegate: policy_denied)");
  expect(main.err).toContain("agent/other (Tidegate: not sent, because another ref of this push is denied)");
  expect((await git("push", "origin", ":agent/fix")).err).toContain("(deleting refs/heads/agent/fix)");

  const rejected = git("push", "origin", "HEAD:refs/tags/v1");
  await gate.decide(await pending(), { decision: "REJECTED", reason: "Not \u001b[2Jyet." });
  expect((await rejected).err).toMatch(/remote: .*The reason given: Not .?\[2Jyet\./);
  expect((await rejected).err).not.toContain("\u001b");

  const asked = git("push", "-o", "ci.skip", "origin", "HEAD:refs/heads/feature");
  const approval = await pending();
  expect(approval.request.body.content).toBe(`${"0".repeat(40)} ${next} refs/heads/feature\npush-option "ci.skip"\n`);
  await gate.decide(approval, APPROVED);
  expect(await asked).toMatchObject({ status: 0 });
  expect(await refs()).toEqual({ main: first, "agent/fix": next, feature: next });
  await expect.poll(() => gate.approvals("approved")).toMatchObject([{ outcome: { state: "sent", status: 200 } }]);
});

test.each(["HTTP/1.1", "HTTP/2"])(
  "a push past the body limit is refused, or asked once and streamed (%s)",
  async (http) => {
    const { gate, git, commit, first, refs, pending } = await setUp({ http });
    const next = await commit(MAX_BODY_BYTES + 2 ** 20);
    expect((await git("push", "origin", "main")).err).toContain("main -> main (Tidegate: policy_denied)");

    const asked = git("push", "origin", "HEAD:refs/heads/large");
    await gate.decide(await pending(), APPROVED);
    expect(await asked).toMatchObject({ status: 0 });
    expect(await gate.approvals()).toHaveLength(1);
    expect(await refs()).toEqual({ main: first, large: next });
  },
);

test.each([
  ["small", 16, "HTTP/1.1"],
  ["large", 8 * 2 ** 20, "HTTP/1.1"],
  ["large", 2 * 2 ** 20, "HTTP/2"],
])("the retry of a %s push with a rebuilt pack uses the approval, once (%i, %s)", async (_, bytes, http) => {
  const { gate, git, server, commit, refs, pending } = await setUp({ http });
  const next = await commit(bytes);
  const abandoned = git("push", "origin", "HEAD:refs/heads/feature");
  const approval = await pending();
  abandoned.stop();
  await expect.poll(gate.records).toContainEqual(expect.objectContaining({ reason: "client_left" }));

  const retry = git("-c", "pack.compression=1", "push", "origin", "HEAD:refs/heads/feature");
  await gate.decide(approval, APPROVED);
  expect(await retry).toMatchObject({ status: 0 });
  expect((await refs()).feature).toBe(next);
  expect(await gate.approvals()).toHaveLength(1);

  await server("update-ref", "-d", "refs/heads/feature");
  git("push", "origin", "HEAD:refs/heads/feature");
  expect((await pending()).id).not.toBe(approval.id);
});

test("shallow, signed and SHA-256 pushes are read like any other", async () => {
  const { root, git, gitIn, server, commit, refs } = await setUp({ format: "sha256" });
  await commit();
  await git("push", join(root, "acme/app.git"), "main");
  const main = (await refs()).main;
  await server("config", "receive.certNonceSeed", "seed");
  const signer = join(root, "sign");
  const script = `#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nc2lnbmVk\\n-----END PGP SIGNATURE-----\\n'\n`;
  await writeFile(signer, script, { mode: 0o755 });
  await gitIn("", "clone", "--depth=1", "https://git.test/acme/app.git", "shallow");
  await gitIn("shallow", "commit", "--allow-empty", "-m", "Go on");
  const head = (await gitIn("shallow", "rev-parse", "HEAD")).out;
  for (const signed of [false, true]) {
    const push = (to) => gitIn("shallow", "-c", `gpg.program=${signer}`, "push", `--signed=${signed}`, "origin", to);
    expect((await push("main")).err).toContain("main -> main (Tidegate: policy_denied)");
    expect(await push(`HEAD:refs/heads/agent/${signed}`)).toMatchObject({ status: 0 });
  }
  expect(head).toHaveLength(64);
  expect(await refs()).toEqual({ main, "agent/false": head, "agent/true": head });
});

test("a dumb clone is a fetch, and a denied fetch says why", async () => {
  const rules = [{ action: "git.fetch", policy: "DENY", when: 'params.repo == "vault"' }];
  const { gitIn, server, gate } = await setUp({ rules });
  expect((await gitIn("", "clone", "https://git.test/acme/Vault.git")).err).toMatch(/remote: .*denied by policy/);
  await server("repack");
  const dumb = ["-c", "alias.dumb=!GIT_SMART_HTTP=0 git clone", "dumb", "https://git.test/acme/app.git", "copy"];
  expect(await gitIn("", ...dumb)).toMatchObject({ status: 0 });
  expect(new Set(gate.records().map(({ action }) => action))).toEqual(new Set(["git.fetch"]));
});
