// What `run` says at its end, and that the rules which it prints do what it says.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { ORDER, SHOP, startShop } from "../../local/local/shop.ts";
import { folderWith, startTidegate, tidegate } from "../../support/cli.ts";
import { standInGitHub } from "../../support/github.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";

const SLOW = { timeout: 50_000 };

/** Runs the command while a person approves all that it asks. */
async function approving(args, { env, cwd }) {
  const own = { XDG_STATE_HOME: folderWith() };
  const watcher = startTidegate(["approvals", "--json"], { env: own });
  await expect.poll(() => watcher.stderr, SLOW).toContain("Watching");
  const running = startTidegate(args, { env: { ...env, ...own }, cwd });
  const decided = new Set();
  const next = () =>
    watcher.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line).id)
      .find((id) => !decided.has(id));
  while (running.status === undefined) {
    await expect.poll(() => next() !== undefined || running.status !== undefined, SLOW).toBe(true);
    const id = next();
    if (id && decided.add(id)) await tidegate(["approvals", "approve", id], { env: own });
  }
  return running;
}

/** Nobody can be asked, so a question is a refusal. */
const alone = (args, { env, cwd }) => tidegate(args, { env: { ...env, XDG_STATE_HOME: folderWith() }, cwd });

const statuses = (...requests) => requests.map((rest) => `curl -s -o /dev/null -w '%{http_code} ' ${rest}`).join("; ");

test("the summary of the manual goes to standard error, and its rule saves the question", async () => {
  const { args, env, manifests } = await startShop();
  const script = `${statuses(ORDER, ORDER, `-d amount=250 ${ORDER}/refund`, `-X DELETE ${ORDER}`)}; exit 3`;
  const run = ["run", ...args, "--", "sh", "-c", script];
  const options = { env, cwd: folderWith() };
  const { status, stdout, stderr } = await approving(run, options);
  expect([status, stdout]).toEqual([3, "200 200 200 403 "]);
  const summary = stderr.slice(stderr.indexOf("tidegate: 4")).replace(`${manifests}/`, "");
  expect(readFileSync(new URL("../../../docs/guides/local.md", import.meta.url), "utf8")).toContain(
    `\n${summary}\`\`\``,
  );

  const asking = "    - {action: orders.refund, policy: ASK}\n";
  writeFileSync(join(manifests, "shop.yaml"), SHOP.replace(asking, /^ {4}- .*\n/m.exec(summary)[0] + asking));
  const again = await alone(run.toSpliced(1, 0, "--json"), options);
  expect(again.stdout).toBe(stdout);
  expect(JSON.parse(again.stderr.trimEnd().split("\n").at(-1))).toMatchObject({
    event: "summary",
    counts: { allowed: 3, approved: 0, refused: 1 },
  });
});

test("beside --with, the printed manifests save the questions about a merge and a host, and no others", async () => {
  const hosts = ["api.github.com", "a.test", "b.test", "gmail.googleapis.com"];
  const origin = await startOrigin(standInGitHub().answer, await issueLeaf(originAuthority, hosts));
  const files = folderWith({ "roots.pem": originAuthority.certificate });
  const cwd = folderWith();
  execFileSync("sh", ["-c", "git init -q && git remote add origin git@github.com:acme/app.git"], { cwd });
  const options = { env: { GH_TOKEN: "ghp_0123456789abcdefghij", MAIL: "ya29.0123456789abcdefghij" }, cwd };
  const flags = ["--with", "github,gmail", "--secret-from-env", "gmail/access_token=MAIL"];
  flags.push("--upstream-ca", join(files, "roots.pem"));
  flags.push(...hosts.flatMap((host) => ["--connect-to", `${host}:443:127.0.0.1:${origin.port}`]));
  const run = (more, ...requests) => ["run", ...flags, ...more, "--", "sh", "-c", statuses(...requests)];
  const write = (method, url) => `-X ${method} -H 'Content-Type: application/json' -d {} ${url}`;
  const github = (method, path) => write(method, `https://api.github.com/repos/${path}`);
  const asked = [github("PUT", "acme/app/pulls/7/merge"), write("POST", "https://a.test/")];
  const free = github("POST", "acme/app/pulls");
  const draft = write("POST", "https://gmail.googleapis.com/gmail/v1/users/me/drafts");
  const hostile = "https://api.github.com/repos/acme/%1B%5B2J%E2%80%AE/pulls";

  const { stdout, stderr } = await approving(run([], free, ...asked, draft, hostile), options);
  expect(stdout).toMatch(/^200 200 200 200 /);
  expect(stderr).toMatch(/Approved +github acme\/app: pulls.merge\n.*Allowed +github acme\/app: pulls.create\n/s);
  expect(stderr).toContain("GatedActionPolicy gmail-defaults, which --print writes out");
  expect(stderr).toMatch(/^[ -~×\n]+$/);

  writeFileSync(join(files, "approved.yaml"), stderr.slice(stderr.indexOf("# Save in a file")));
  const others = [github("PUT", "acme/site/pulls/7/merge"), write("POST", "https://b.test/")];
  const again = await alone(run(["-f", join(files, "approved.yaml")], free, ...asked, ...others), options);
  expect(again.stdout).toMatch(/^200 200 200 403 (403|000) $/);
});
