import { createHash } from "node:crypto";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { atOnce, MAX_PUSH_REFS, pushBody, pushReader, readPush } from "../../../lib/policy/protocols/git/push.ts";
import { command, forge, forgePolicy, fourRules, NEW, OLD, packets } from "../../support/apps.ts";
import { runs } from "../../support/fuzz.ts";
import { compile, resource } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const judge = judgeUnder([...forge(), forgePolicy(fourRules())]);
const REPO = "https://git.test/acme/app.git";
const push = (body, url = `${REPO}/git-receive-pack`) => judge("POST", url, { body });
const to = (...refs) => pushBody(refs.map((ref) => ({ ref })));
const MAIN = command("refs/heads/main");
const ZERO = "0".repeat(40);
const AGENT = `${ZERO} ${NEW} refs/heads/agent/a`;
const withOption = (option) => packets(`${AGENT}\0push-options`, null, option, null);
const SIGNATURE = ["-----BEGIN PGP SIGNATURE-----\n", "\n", "c2ln\n", "-----END PGP SIGNATURE-----\n"];
const signed = (...lines) => ["push-cert\0 report-status", "certificate version 0.1\n", ...lines, "push-cert-end\n"];

describe("paths", () => {
  const FETCH = "ALWAYS git.fetch default";
  const OTHER = "ASK unspecified default";
  test.each([
    ["GET", "/acme/app/info/refs?service=git-upload-pack", FETCH],
    ["GET", "/acme/app.git/info/refs?service=git-receive-pack", FETCH],
    ["POST", "/acme/app.git/git-upload-pack", FETCH],
    ["GET", "/acme/app.git/HEAD", FETCH],
    ["GET", `/acme/app.git/objects/a1/${OLD.slice(2)}`, FETCH],
    ["GET", `/acme/app.git/objects/pack/pack-${OLD}.idx`, FETCH],
    ["POST", "/acme/app.git/info/lfs/locks/verify", FETCH],
    ["POST", "/acme/app.git/info/lfs/locks", OTHER],
    ["GET", "/acme/app.git/config", OTHER],
    ["GET", "/acme/app/settings/info/refs", OTHER],
    ["POST", "/acme/app.git/info/refs", OTHER],
    ["PUT", "/acme/app.git/refs/heads/agent/a", "DENY git.push forge#1"],
    ["MOVE", `/acme/app.git/objects/a1/${OLD.slice(2)}_1`, "DENY git.push forge#1"],
  ])("%s %s is %s", (method, path, expected) => expect(brief(judge(method, `https://git.test${path}`))).toBe(expected));

  test("{name...} takes nested groups, and not the API's files of the same names", () => {
    const nested = judgeUnder([
      ...forge("/{repo...}"),
      forgePolicy([{ action: "git.*", policy: "DENY", when: 'params.repo == "acme/ops/vault"' }]),
    ]);
    const headers = { "Content-Type": "application/x-git-upload-pack-request" };
    const at = (method, path, more) => brief(nested(method, `https://git.test${path}`, more));
    expect(at("POST", "/acme/web/app/git-upload-pack", { headers, body: "0000" })).toBe(FETCH);
    expect(at("GET", "/acme/web/app/info/refs?service=git-upload-pack")).toBe(FETCH);
    expect(at("GET", "/Acme/ops/vault.git/info/refs")).toBe("DENY git.fetch forge#1");
    const files = "/api/v4/projects/7/repository/files";
    expect(at("POST", `${files}/git-upload-pack`, { json: { branch: "main" } })).toBe(OTHER);
    expect(at("POST", `${files}/git-receive-pack?branch=main`, { headers, body: "0000" })).toBe(OTHER);
    expect(at("GET", `${files}/HEAD?ref=main`)).toBe(OTHER);
  });

  test.each([
    [{ operation: "download" }, FETCH],
    [{ operation: "upload", ref: { name: "refs/heads/agent/a" } }, "ALWAYS git.push forge#3"],
    [{ operation: "upload", ref: { name: "refs/heads/main" } }, "DENY git.push forge#2"],
    [{ operation: "upload" }, "DENY git.push forge#1"],
    [{ operation: "download", Operation: "upload" }, "DENY git.push forge#1"],
  ])("the LFS batch %j is %s", (json, expected) =>
    expect(brief(judge("POST", `${REPO}/info/lfs/objects/batch`, { json }))).toBe(expected),
  );
});

describe("a push", () => {
  test.each([
    [to("refs/heads/agent/a", "refs/heads/agent/B"), "ALWAYS git.push forge#3"],
    [to("refs/heads/agent/a", "refs/tags/v1"), "ASK git.push forge#4"],
    [to("refs/heads/agent/a", "refs/heads/main"), "DENY git.push forge#2"],
    [to("refs/heads/Main"), "DENY git.push forge#2"],
    [to("refs/heads/Agent/a"), "ASK git.push forge#4"],
    [to("refs/heads/main.old"), "ASK git.push forge#4"],
    [pushBody([{ ref: "refs/heads/agent/a", delete: true }]), "DENY git.push forge#1"],
    [withOption("ci.skip"), "ALWAYS git.push forge#3"],
    [withOption("repo.private=false"), "ASK git.push ambiguous"],
    [withOption("merge_request.auto_merge"), "DENY git.push forge#1"],
    [packets(null), "ALWAYS git.fetch default"],
    [packets(`shallow ${OLD}\n`, null), "ALWAYS git.fetch default"],
  ])("%s is %s", (body, expected) => expect(brief(push(body))).toBe(expected));

  test("needs only its commands, and has a detail for each ref", () => {
    expect(judge("POST", `${REPO}/git-receive-pack`, { body: "", unread: true })).toEqual({
      kind: "needs_body",
      part: "push",
    });
    const body = packets(`${AGENT}\0push-options`, command("refs/tags/v1"), null, "ci.skip", null);
    const shared = { action: "git.push", params: { owner: "acme", repo: "app" } };
    const git = { repository: "Acme/App", old: OLD, new: NEW, delete: false };
    expect(push(body, "https://git.test/Acme/App/git-receive-pack").details).toEqual([
      {
        ...shared,
        policy: "ALWAYS",
        git: { ...git, old: ZERO, force: false, ref: "refs/heads/agent/a", options: ["ci.skip"] },
      },
      { ...shared, policy: "ASK", askedBy: ["forge#4"], git: { ...git, force: true, ref: "refs/tags/v1" } },
    ]);
  });

  test.each([
    ["commands after the probe", packets(null, MAIN, null), "other than a pack"],
    ["commands after the flush", packets(AGENT, null, MAIN, null), "other than a pack"],
    ["a delimiter", Buffer.concat([packets(AGENT), Buffer.from("0001"), packets(MAIN, null)]), "not a git push"],
    ["no flush", packets(AGENT), "not a git push"],
    ["a cut line", packets(AGENT).subarray(0, 20), "middle of a command"],
    ["two commands in a line", packets(`${AGENT}\n${MAIN}`, null), "not a valid"],
    ["later capabilities", packets(AGENT, `${AGENT}\0push-options`, null), "not a valid"],
    ["a short name", packets(command("main"), null), "not a valid"],
    ["dot segments", packets(command("refs/heads/agent/../main"), null), "not a valid"],
    ["a doubled slash", packets(command("refs/heads//main"), null), "not a valid"],
    ["ids of two lengths", packets(command("refs/heads/a", "0".repeat(64)), null), "not two ids"],
    [
      "a command split in a certificate",
      packets(...signed("\n", AGENT, "/../../main\n", ...SIGNATURE), null),
      "one line",
    ],
    ["a command in the signature", packets(...signed("\n", ...SIGNATURE, `${MAIN}\n`, ...SIGNATURE), null), "header"],
    ["too many refs", to(...Array(MAX_PUSH_REFS + 1).fill("refs/heads/a")), "more than 4096 refs"],
    ["too many lines", packets(...Array(21_000).fill(`shallow ${OLD}`), null), "more than 1 MiB"],
  ])("with %s is refused", (_, body, why) =>
    expect(push(body)).toEqual({ kind: "malformed", reason: "bad_push", why: expect.stringContaining(why) }),
  );
});

describe("an ALWAYS covers a force push or a deletion only if it names it", () => {
  const rule = (policy, when) => ({ action: "git.push", policy, when });
  const own = 'git.ref.startsWith("refs/heads/agent/")';
  test.each([
    [[rule("ALWAYS")], "ALWAYS ASK ASK"],
    [[{ action: "*", policy: "ALWAYS" }], "ALWAYS ASK ASK"],
    [[rule("ALWAYS", own), rule("DENY")], "ALWAYS ASK ASK"],
    [[rule("ALWAYS", `${own} && !git.delete`)], "ALWAYS ASK ASK"],
    [[rule("ALWAYS", "!git.force"), rule("DENY")], "ALWAYS DENY DENY"],
    [[rule("ALWAYS", own), rule("ALWAYS", "git.force")], "ALWAYS ALWAYS ASK"],
    [[rule("ALWAYS", own), rule("ALWAYS", "git.delete")], "ALWAYS ASK ALWAYS"],
    [[rule("ALWAYS", own), rule("DENY", "git.force")], "ALWAYS DENY ASK"],
    [[rule("DENY", "git.force"), rule("ALWAYS")], "ALWAYS DENY DENY"],
  ])("%j is %s for a new ref, a force push and a deletion", (rules, expected) => {
    const under = judgeUnder([...forge(), forgePolicy(rules)]);
    const bodies = [{}, { force: true }, { delete: true }].map((how) =>
      pushBody([{ ref: "refs/heads/agent/a", ...how }]),
    );
    expect(bodies.map((body) => under("POST", `${REPO}/git-receive-pack`, { body }).policy).join(" ")).toBe(expected);
  });

  test("and so does an action's default", () => {
    const [credential, app] = forge();
    app.spec.actions[1].default = "ALWAYS";
    const body = pushBody([{ ref: "refs/heads/a", force: true }]);
    expect(brief(judgeUnder([credential, app])("POST", `${REPO}/git-receive-pack`, { body }))).toBe(
      "ASK git.push default",
    );
  });
});

describe("a costly pack", () => {
  const commit = Buffer.from(`tree ${NEW}\n${"a\n".repeat(400_000)}\nThe subject`);
  const id = createHash("sha1").update(`commit ${commit.length}\0`).update(commit).digest("hex");
  const packed = (text) => {
    const { length } = text;
    const head = [0x90 | (length & 15), 0x80 | ((length >> 4) & 127), 0x80 | ((length >> 11) & 127), length >> 18];
    return Buffer.concat([Buffer.from(head), deflateSync(text)]);
  };
  const bodyOf = (refs, ...more) => {
    const commands = Array.from({ length: refs }, (_, at) => command(`refs/heads/${at}`, id));
    const start = Buffer.from(`PACK\0\0\0\x02\0\0\0${String.fromCharCode(1 + more.length)}`);
    return Buffer.concat([packets(...commands, null), start, packed(commit), ...more.map(packed)]);
  };

  test("is read an object a step, also where many have waited behind a large one", () => {
    let objects = 0;
    const read = pushReader(() => ++objects > 0);
    const counts = new Set();
    for (const chunk of [bodyOf(1, ...Array(99).fill(Buffer.from("x"))), undefined])
      for (const _ of read(chunk)) counts.add(objects);
    expect([...counts]).toEqual(Array.from({ length: 101 }, (_, at) => at));
  });

  test("has a long commit searched once, however many refs lead to it", () => {
    const { updates } = readPush(bodyOf(MAX_PUSH_REFS));
    expect(updates.at(-1).history.subjects).toEqual([`${id.slice(0, 7)} The subject`]);
  });
});

describe("the pkt-line reader", () => {
  const name = fc.array(fc.stringMatching(/^[a-zé0-9_-]{1,8}$/), { minLength: 1, maxLength: 3 });
  const pushes = fc.constantFrom(40, 64).chain((length) => {
    const id = fc.oneof(fc.constant("0".repeat(length)), fc.stringMatching(new RegExp(`^[0-9a-f]{${length}}$`)));
    const update = fc.record({ old: id, new: id, ref: name.map((parts) => `refs/${parts.join("/")}`) });
    return fc.record({
      updates: fc.array(update, { minLength: 1, maxLength: 5 }),
      options: fc.array(fc.string(), { maxLength: 2 }),
      shallow: fc.array(id, { maxLength: 2 }),
      certified: fc.boolean(),
      newline: fc.constantFrom("", "\n"),
      pack: fc.uint8Array(),
    });
  });
  const write = ({ updates, options, shallow, certified, newline, pack }) => {
    const lines = updates.map((any) => `${any.old} ${any.new} ${any.ref}`);
    const [first, ...others] = certified
      ? ["push-cert", ...signed("\n", ...lines.map((line) => `${line}\n`), ...SIGNATURE).slice(1)]
      : lines.map((line, index) => (index > 0 ? line + newline : line));
    const head = [...shallow.map((id) => `shallow ${id}${newline}`), `${first}\0 push-options${newline}`];
    return Buffer.concat([packets(...head, ...others, null, ...options, null), Buffer.from("PACK"), pack]);
  };
  const inChunks = (body, size) => {
    const read = pushReader();
    for (let fed = 0; fed < body.length; fed += size) {
      const answer = atOnce(read(body.subarray(fed, fed + size)));
      if (answer !== undefined) return { answer, fed };
    }
    return { answer: atOnce(read()), fed: body.length };
  };

  test("reads back what was written, however it is cut, and reads no further into a pack that is none", () => {
    const property = fc.property(pushes, fc.integer({ min: 1, max: 200 }), (written, size) => {
      const body = write(written);
      const { answer, fed } = inChunks(body, size);
      const updates = written.updates.map((any) => ({ ...any, delete: !/[^0]/.test(any.new) }));
      expect(answer).toMatchObject({ updates, options: written.options, capabilities: ["push-options"] });
      expect(fed).toBeLessThanOrEqual(body.length - written.pack.length + 8);
    });
    fc.assert(property, runs(300));
  });

  test("answers damaged input the same in chunks and whole, and invents no ref", () => {
    const damage = fc.tuple(fc.nat(), fc.nat(4), fc.constantFrom("", "0", "0000", "\0", "\n", " ", "ffff", "\xff"));
    const property = fc.property(pushes, damage, fc.integer({ min: 1, max: 50 }), (written, [at, cut, put], size) => {
      const whole = write(written);
      const place = at % whole.length;
      const body = Buffer.concat([whole.subarray(0, place), Buffer.from(put, "latin1"), whole.subarray(place + cut)]);
      const answer = readPush(body);
      expect(inChunks(body, size).answer).toEqual(answer);
      if (typeof answer === "string") return;
      expect(answer.updates).toHaveLength(written.updates.length);
      for (const update of answer.updates) expect(body.includes(`${update.new} ${update.ref}`)).toBe(true);
    });
    fc.assert(property, runs(300));
  });
});

describe("a mistake that would turn a rule off is an error", () => {
  const said = (resources) => compile(resources).diagnostics.map(({ message }) => message);
  test.each([
    ["git.push", 'git.ref == "main"', 'write "refs/heads/main"'],
    ["git.push", 'git.ref in ["refs/heads/main", "master"]', 'write "refs/heads/master"'],
    ["git.push", 'git.ref.startsWith("release/")', 'write "refs/heads/release/"'],
    ["git.push", 'git.ref == "refs/heads/release/*"', "a ref has no *"],
    ["git.push", "git.forced", "git has ref, delete, force and own, but no forced"],
    ["git.push", 'git.force == "true"', "git.force is true or false"],
    ["git.push", 'params.owner == "Acme"', 'write "acme"'],
    ["git.push", 'method == "post"', 'write the method as "POST"'],
    ["git.fetch", "git.delete", "only a git push has git"],
  ])("%s when %s", (action, when, message) =>
    expect(said([...forge(), forgePolicy([{ action, policy: "DENY", when }])]).join()).toContain(message),
  );

  test.each([
    [{ path: "/{owner}/{repo}.git", git: "push" }, "without .git"],
    [{ path: "/{owner}/{repo}", git: "push", methods: ["POST"] }, "git decides the methods"],
    [{ path: "/a", host: "gti.test" }, 'has the host "gti.test"'],
    [{ path: "/a", graphql: { operation: "query", field: "a, b" } }, "one field"],
    [{ path: "/a", when: "amount > 1" }, "Unknown variable"],
  ])("the match %j", (match, message) => {
    const app = resource("ExternalApp", "a", { urls: ["https://git.test/*"], actions: [{ id: "a", match: [match] }] });
    expect(said([app]).join()).toContain(message);
  });
});
