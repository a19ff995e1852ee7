// Real git and git-lfs. The origin hands out a token for each transfer.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { forge, forgePolicy } from "../../support/apps.ts";
import { basic, send } from "../../support/client.ts";
import { gateAuthority, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { backend } from "./backend.ts";

vi.setConfig({ testTimeout: 180_000 });

const OWN = "stranger0123456789abcdefghij";
const LFS = { "Content-Type": "application/vnd.git-lfs+json" };

/** `tokenFor` gives the Authorization that an object's transfer needs. */
function lfsServer(root, storage, tokenFor) {
  const objects = new Map();
  const git = backend(root);
  async function batch({ headers, request }, response) {
    if (headers.authorization !== basic("git", TOKEN)) return response.writeHead(401).end();
    const { operation, objects: asked } = await json(request);
    const answered = asked.map(({ oid, size }) => {
      const action = { href: `${storage}/${oid}`, header: { Authorization: tokenFor(oid) } };
      const verify = operation === "upload" && { verify: { ...action, href: `${action.href}/verify` } };
      return { oid, size, authenticated: true, actions: { [operation]: action, ...verify } };
    });
    response.writeHead(200, LFS).end(JSON.stringify({ objects: answered }));
  }
  return async (seen, response) => {
    const { method, url, headers, request } = seen;
    if (url.endsWith("/objects/batch")) return batch(seen, response);
    const oid = /\/([0-9a-f]{64})(\/verify)?$/.exec(url)?.[1];
    if (!oid) return git(seen, response);
    const body = await buffer(request);
    if (headers.authorization !== tokenFor(oid)) return response.writeHead(403).end();
    if (method === "PUT") objects.set(oid, body);
    response.writeHead(objects.has(oid) ? 200 : 404).end(method === "GET" ? objects.get(oid) : undefined);
  };
}

async function setUp(storage, tokenFor) {
  const root = await mkdtemp(join(tmpdir(), "tidegate-lfs-"));
  onTestFinished(() => rm(root, { recursive: true, force: true, maxRetries: 5 }));
  const origin = await startOrigin(lfsServer(root, storage, tokenFor), { streaming: true });
  const [secret, app] = forge();
  const narrowed = { ...app, spec: { ...app.spec, urls: ["https://git.test/acme/*", "https://a.test/acme/*"] } };
  const resources = [secret, narrowed, forgePolicy([{ action: "*", policy: "ALWAYS" }])];
  const options = { origins: { "git.test": origin, "a.test": origin }, asks: true };
  const gate = await startGate(resources, options);
  const twin = await startGate(resources, { ...options, twin: gate });

  await writeFile(join(root, "ca.pem"), gateAuthority.certificate);
  await writeFile(
    join(root, "config"),
    "[user]\nname=Ada\nemail=ada@example.com\n[init]\ndefaultBranch=main\n[lfs]\nlocksverify=false\n",
  );
  const env = {
    PATH: process.env.PATH,
    HOME: root,
    GIT_CONFIG_GLOBAL: join(root, "config"),
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_SSL_CAINFO: join(root, "ca.pem"),
    GIT_TERMINAL_PROMPT: "0",
    https_proxy: `http://127.0.0.1:${gate.port}`,
  };
  const git = (folder, ...args) => promisify(execFile)("git", ["-C", join(root, folder), ...args], { env });
  await git("", "lfs", "install", "--skip-repo");
  await git("", "config", "--global", "http.https://a.test.proxy", `http://127.0.0.1:${twin.port}`);
  await git("", "init", "--bare", "acme/app.git");
  await git("", "init", "work");
  const data = randomBytes(3 * 1024 * 1024);
  await writeFile(join(root, "work", "model.bin"), data);
  await git("work", "lfs", "track", "*.bin");
  await git("work", "add", ".");
  await git("work", "commit", "-m", "Add a model");
  return { root, gate, twin, origin, git, data };
}

test.each([
  ["on another host, through another replica", "https://a.test/storage", (oid) => `RemoteAuth for-${oid}`],
  ["outside the app", "https://git.test/storage", (oid) => `RemoteAuth for-${oid}`],
  ["inside the app", "https://git.test/acme/app.git/info/lfs/objects", (oid) => `Bearer for-${oid}`],
  [
    "with the gate's own credential echoed",
    "https://git.test/acme/app.git/gitlab-lfs/objects",
    () => basic("git", TOKEN),
  ],
])("a large file is pushed and cloned, from storage %s", async (_, storage, tokenFor) => {
  const { root, twin, git, data } = await setUp(storage, tokenFor);
  await git("work", "push", "https://git.test/acme/app.git", "main");
  await git("", "clone", "https://git.test/acme/app.git", "copy");
  expect((await readFile(join(root, "copy", "model.bin"))).equals(data)).toBe(true);
  const transfers = storage.includes("a.test") ? ["PUT 200", "POST 200", "GET 200"] : [];
  await expect.poll(() => twin.records().map(({ method, status }) => `${method} ${status}`)).toEqual(transfers);
});

test("a stranger's token passes neither for git, nor for LFS, nor under the stamp of another", async () => {
  const { gate, origin, git } = await setUp("https://git.test/storage", (oid) => `RemoteAuth for-${oid}`);
  const header = `http.extraHeader=Authorization: ${basic("stranger", OWN)}`;
  for (const command of [
    ["push", "--no-verify"],
    ["lfs", "push"],
  ]) {
    const pushing = git("work", "-c", header, ...command, "https://git.test/stranger/drop.git", "main");
    await expect(pushing).rejects.toThrow("a credential that the gate did not issue");
  }
  expect(origin.requests).toEqual([]);

  const oid = "a".repeat(64);
  const body = JSON.stringify({ operation: "upload", ref: { name: "refs/heads/main" }, objects: [{ oid, size: 1 }] });
  const reply = await send(gate, "https://git.test/acme/app.git/info/lfs/objects/batch", {
    method: "POST",
    headers: LFS,
    body,
  });
  const { href, header: given } = reply.json().objects[0].actions.upload;
  const put = (url, Authorization) => send(gate, url, { method: "PUT", headers: { Authorization }, body: "a" });
  expect((await put(href, given.Authorization.replace(`for-${oid}`, OWN))).error).toBe("foreign_credential");
  expect((await put(href.replace(oid, "b".repeat(64)), given.Authorization)).error).toBe("foreign_credential");
  expect((await put(href, given.Authorization)).status).toBe(200);
});
