// Two `tidegate up` processes on one PostgreSQL and one NATS. Each write goes to one and must show on both.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { KEY, startEcho, VALUE, WITH_KEY } from "../../local/inject/platform.ts";
import { folderWith, startUp } from "../../support/cli.ts";
import { secure, start, tunnel } from "../../support/client.ts";
import { egress } from "../../support/gate.ts";
import { startNats } from "../../support/nats.ts";
import { originAuthority } from "../../support/origin.ts";
import { startPostgres } from "../../support/postgres.ts";

const pod = (name, podIP) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace: "team-a", annotations: { "tidegate.dev/user": "ada" } },
  status: { podIP },
});

async function startPair() {
  const [postgres, nats, origin] = await Promise.all([
    startPostgres(),
    startNats(),
    startEcho({ keepAliveTimeout: 0 }),
  ]);
  onTestFinished(async () => void (await Promise.all([postgres.stop(), nats.stop()])));
  const resources = [egress({ allow: [{ host: "a.test" }] }), pod("agent", "127.0.0.1"), pod("other", "127.0.0.2")];
  const cwd = folderWith({
    "gate.yaml": resources.map((resource) => JSON.stringify(resource)).join("\n---\n"),
    "roots.pem": originAuthority.certificate,
  });
  const flags = ["-f", "gate.yaml", "--state", "state", "--database-url", postgres.url, "--nats-url", nats.url];
  flags.push("--upstream-ca", "roots.pem", "--connect-to", `a.test:443:127.0.0.1:${origin.port}`);

  async function startReplica() {
    const up = await startUp(flags, { cwd });
    const ca = [readFileSync(up.ready.caFile, "utf8"), originAuthority.certificate];
    const headers = { authorization: `Bearer ${readFileSync(up.ready.tokenFile, "utf8").trim()}` };
    const url = `${up.ready.api}/v1/namespaces/team-a/sandboxes/agent/inject`;
    return Object.assign(up, {
      async patch(entries) {
        const init = { method: "PATCH", headers: { ...headers, "content-type": "application/json" } };
        return (await fetch(url, { ...init, body: JSON.stringify(entries) })).status;
      },
      async open(from) {
        const { socket } = await tunnel({ port: Number(new URL(up.ready.proxy).port) }, "a.test:443", { from });
        return secure(socket, "a.test", { ca });
      },
    });
  }

  /** Whose certificate a connection has, and what the origin gets for the placeholder over it. */
  async function observe(socket) {
    const { request, whole } = start(socket, { host: "a.test", path: "/", ...WITH_KEY });
    request.end();
    await whole();
    const spliced = socket.getPeerCertificate().subjectaltname.includes("b.test");
    return `${spliced ? "spliced" : "intercepted"} ${origin.requests.at(-1).headers["x-key"]}`;
  }
  async function onEach(replicas, from) {
    const seen = [];
    for (const replica of replicas) seen.push(await observe(await replica.open(from)));
    return seen;
  }
  const replicas = await Promise.all([startReplica(), startReplica()]);
  return { postgres, nats, state: join(cwd, "state"), replicas, startReplica, observe, onEach };
}

const SPLICED = "spliced @KEY@";
const INJECTED = `intercepted ${VALUE}`;

test("a change holds on both replicas as soon as it is confirmed, and ends their splices", {
  timeout: 180_000,
}, async () => {
  const { state, replicas, startReplica, observe, onEach } = await startPair();
  const [one, two] = replicas;
  expect(await two.api("team-a/sandboxes/agent")).toEqual({ status: 200, body: { id: "agent", user: "ada" } });
  const early = [await one.open(), await two.open()].map((socket) => socket.on("error", () => {}));
  for (const socket of early) expect(await observe(socket)).toBe(SPLICED);

  expect(await one.patch({ key: KEY })).toBe(200);
  expect(await onEach([two, one])).toEqual([INJECTED, INJECTED]);
  expect(await onEach(replicas, "127.0.0.2")).toEqual([SPLICED, SPLICED]);
  await expect.poll(() => early.map(({ destroyed }) => destroyed)).toEqual([true, true]);

  expect(await two.patch({ key: null })).toBe(200);
  expect(await onEach(replicas)).toEqual([SPLICED, SPLICED]);
  await expect.poll(async () => (await one.api("team-a/audit?injected=claim:key")).body.items).toHaveLength(2);
  expect((await two.api("team-a/usage")).body.items).toMatchObject([{ name: "claim:key", sandbox: "agent" }]);

  // A replica that has left is not waited for, and a new one starts with the entries.
  await two.stop();
  expect(await one.patch({ key: KEY })).toBe(200);
  expect(await onEach([await startReplica()])).toEqual([INJECTED]);

  const files = readdirSync(state, { recursive: true }).map((name) => join(state, name));
  const kept = [...files.filter((file) => statSync(file).isFile()), `/proc/${one.child.pid}/environ`];
  expect([one.stdout, two.stdout, ...kept.map((file) => readFileSync(file, "latin1"))].join()).not.toContain(VALUE);
});

test("a stalled replica makes a write 202, and neither outage stops requests or loses rows", {
  timeout: 180_000,
}, async () => {
  const { postgres, nats, replicas, onEach } = await startPair();
  const [one, two] = replicas;
  two.child.kill("SIGSTOP");
  expect(await one.patch({ key: { ...KEY, value: "the-first-value" } })).toBe(202);
  two.child.kill("SIGCONT");
  await expect.poll(() => onEach([two])).toEqual(["intercepted the-first-value"]);

  await nats.stop();
  expect(await one.patch({ key: KEY })).toBe(200);
  expect(await onEach([two, one])).toEqual([INJECTED, INJECTED]);

  await postgres.halt();
  const since = new Date().toISOString();
  expect(await one.patch({ key: null })).toBe(503);
  expect(await onEach(replicas)).toEqual([INJECTED, INJECTED]);
  await expect.poll(() => two.events("database_error").map(({ during }) => during)).toContain("audit");
  await postgres.resume();
  await expect.poll(async () => (await one.api(`team-a/audit?since=${since}`)).body.items).toHaveLength(2);
  await expect.poll(() => one.patch({ key: null })).toBe(200);
  expect(await onEach(replicas)).toEqual([SPLICED, SPLICED]);
});
