import { sql } from "kysely";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { startSweeper } from "../../../lib/maintenance/housekeeping.ts";
import { readChannels } from "../../../lib/notify/channel.ts";
import { kubeChannels } from "../../../operator/notifications/kube-channels.ts";
import { retryDelay } from "../../../operator/notifications/notifier.ts";
import { compile, egress } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { action } from "../approvals/suite/world.ts";
import { startFakeApi } from "../kube/fake-api.ts";
import { channel, KEY, newKey, notifyingWorld, webhook } from "./world.ts";

const backend = pgliteBackend();
const SLACK = channel("slack", { url: "https://a.test/slack\n" });

test("a webhook hears of a request and its decision, signed with both keys, with only the documented fields", async () => {
  const previousSecret = newKey();
  const w = await notifyingWorld(backend(), [webhook("/hook", "team-a", { previousSecret })]);
  const { id } = await w.park();
  await w.reject(id, "private reason");
  w.startNotifier();
  await w.settled();
  const { createdAt, decidedAt, expiresAt, session } = await w.get(id);
  const data = {
    ...{ id, namespace: "team-a", sandbox: "agent", user: "ada", session, expiresAt },
    target: { kind: "ExternalApp", name: "shop", displayName: "Shop" },
    actions: [{ id: "orders.refund", rule: "shop#1", approvers: [] }],
    ...{
      moreActions: 0,
      method: "POST",
      host: "api.shop.test",
      url: `https://gate.example.com/approvals/team-a/${id}`,
    },
  };
  for (const key of [KEY, previousSecret]) {
    expect(w.receiver.requests.map(({ body, headers }) => new Webhook(key).verify(body, headers))).toEqual([
      { type: "approval.requested", timestamp: createdAt, data },
      {
        type: "approval.decided",
        timestamp: decidedAt,
        data: {
          ...data,
          decision: "REJECTED",
          decidedVia: "USER",
          decidedBy: "ada",
          outcome: { state: "not_sent", reason: "rejected" },
        },
      },
    ]);
  }
  const [{ body, headers }] = w.receiver.requests;
  expect(() => new Webhook(newKey()).verify(body, headers)).toThrow("No matching signature");
});

test("a tenant hears only of its own, the platform of all or some, and nobody of what a grant covers", async () => {
  const secrets = [
    webhook("/a"),
    webhook("/b", "team-b"),
    webhook("/all", "platform"),
    webhook("/some", "platform", { namespaces: "team-b, x" }),
  ];
  const w = await notifyingWorld(backend(), secrets);
  w.startNotifier();
  const { id, answer } = await w.park();
  await w.park({ namespace: "team-b", namespaceUid: w.tenants[1].uid });
  await w.grant(id);
  await answer;
  expect(await w.ask({ fingerprint: "covered" }).answer).toMatchObject({ outcome: "approved" });
  await w.settled();
  const heard = (path) =>
    w
      .received(path)
      .filter(({ type }) => type !== "approval.settled")
      .map(({ data }) => data.namespace)
      .sort();
  expect(["/a", "/b", "/all", "/some"].map(heard)).toEqual([
    ["team-a", "team-a"],
    ["team-b"],
    ["team-a", "team-a", "team-b"],
    ["team-b"],
  ]);
});

test("a failure is retried after a restart with the same id and body, and its decision waits behind it", async () => {
  let status = 503;
  const answer = (_, response) => response.writeHead(status, { "retry-after": "600", location: "/elsewhere" }).end();
  const w = await notifyingWorld(backend(), [webhook("/T0KEN")], { answer });
  const first = w.startNotifier();
  const parked = await w.park();
  await expect.poll(() => w.events("failed")).toMatchObject([{ reason: "a.test answered 503", attempts: 1 }]);
  await w.reject(parked.id);
  expect(await parked.answer).toMatchObject({ outcome: "rejected" });
  await first.close();
  expect(await w.queued()).toContainEqual(expect.objectContaining({ type: "approval.requested", far: true }));

  status = 307;
  w.startNotifier(1);
  await w.hurry();
  await expect.poll(() => w.events("failed")).toHaveLength(2);
  status = 204;
  await w.hurry();
  await w.settled();
  const calls = w.receiver.requests.map(({ url, headers, body }) => `${url} ${headers["webhook-id"]} ${body}`);
  expect(w.received().map(({ type }) => type.slice(9))).toEqual(["requested", "requested", "requested", "decided"]);
  expect(new Set(calls).size).toBe(2);
  expect(w.state.complaints).toEqual(["hookT0KEN: a.test answered 503"]);
  expect(JSON.stringify(w.logged)).not.toMatch(/\/T0KEN|whsec/);
});

test("a notification is given up after a 410, or after a day", async () => {
  const answer = ({ url }, response) => response.writeHead(url === "/gone" ? 410 : 500, { "retry-after": "600" }).end();
  const w = await notifyingWorld(backend(), [webhook("/gone"), webhook("/down")], { answer });
  w.startNotifier();
  await w.park();
  await expect.poll(() => [w.events("abandoned").length, w.events("failed").length]).toEqual([1, 1]);
  await sql`update notifications set created_at = now() - interval '25 hours'`.execute(w.store.db);
  await w.hurry();
  await w.settled();
  await expect
    .poll(() => w.events("abandoned").map(({ reason }) => reason))
    .toEqual(["a.test answered 410", "a.test answered 500"]);
});

test("delays double from two seconds to an hour", () => {
  for (const [attempts, seconds] of [
    [1, 2],
    [2, 4],
    [5, 32],
  ]) {
    expect(retryDelay(attempts)).toBeGreaterThanOrEqual(seconds * 1000);
    expect(retryDelay(attempts)).toBeLessThanOrEqual(seconds * 1250);
  }
  expect([retryDelay(5000), retryDelay(1, 1e12), retryDelay(1, 90_000)]).toEqual([3_600_000, 3_600_000, 90_000]);
});

test("a receiver that hangs delays neither a request nor another channel, and a mended Secret loses nothing", async () => {
  const held = [];
  const answer = ({ url }, response) => (url === "/hangs" ? held.push(response) : response.end());
  const w = await notifyingWorld(backend(), [webhook("/hangs"), webhook("/typo", "team-a", { secret: "short" })], {
    answer,
  });
  w.startNotifier();
  const parked = await w.park();
  await expect.poll(() => w.events("failed")[0]?.reason).toContain("secret must be whsec_");
  await expect.poll(() => held).toHaveLength(1);
  await w.approve(parked.id);
  expect(await parked.answer).toMatchObject({ outcome: "approved" });
  w.state.secrets = [webhook("/typo")];
  await w.hurry();
  await expect.poll(() => w.received("/typo")).toHaveLength(3);
  for (const response of held) response.end();
});

test("in Slack the agent's text stays text, and the only link is the card's", async () => {
  const w = await notifyingWorld(backend(), [SLACK]);
  w.startNotifier();
  const hostile = "<!channel> @here <https://evil.test|Review> *x* `y` &lt; \n\u202e:tada:";
  const actions = [hostile, "<".repeat(5000), ...Array.from({ length: 30 }, (_, n) => `tool_${n}`)];
  const { id } = await w.park({
    target: { kind: "MCPServer", name: "crm", displayName: "R&D <!here>" },
    actions: actions.map((id) => action({ id, approvers: [{ groups: ["finance"] }] })),
  });
  await w.settled();
  const [message] = w.received();
  expect(message).toMatchObject({ text: "An agent in team-a waits for approval", unfurl_links: false });
  const [{ text, fields }, { text: link }] = message.blocks;
  for (const part of [text, ...fields]) {
    expect(part).toMatchObject({ type: "plain_text", emoji: false });
    expect(part.text).not.toMatch(/[<>@*`\u202e]|:\/\/|:tada:|refund|private/);
    expect(part.text.length).toBeLessThanOrEqual(2000);
  }
  expect(text.text).toMatch(
    /^Approval needed on R&amp;D &lt;!here&gt;\n\\u\{3c\}.*\n.*…\ntool_0\ntool_1\ntool_2\nand 27 more$/,
  );
  expect(fields.map((field) => field.text)).toEqual([
    "Sandbox: team-a/agent",
    "User: ada",
    "Approvers: the group finance",
  ]);
  expect(link.text).toMatch(
    new RegExp(`^<https://gate.example.com/approvals/team-a/${id}\\|Review the request> before <!date[^<]*>\\.$`),
  );
});

test("a webhook and Slack hear that a yes waits for a retry, and then what came of it", async () => {
  const w = await notifyingWorld(backend(), [webhook(), SLACK]);
  w.startNotifier();
  const { id, leave } = await w.park();
  leave();
  await expect.poll(async () => [(await w.get(id)).waiting, w.received().length]).toEqual([0, 2]);
  const { outcome } = (await w.approve(id)).body;
  await expect.poll(() => w.received()).toHaveLength(4);
  await w.ask().answer;
  await expect.poll(() => w.received()).toHaveLength(6);
  expect(w.received("/hook").map(({ type, data }) => [type, data.outcome])).toEqual([
    ["approval.requested", undefined],
    ["approval.decided", { state: "awaiting_retry", until: outcome.until }],
    ["approval.settled", { state: "sent", status: 200 }],
  ]);
  expect(w.received("/slack").map(({ blocks }) => blocks[0].text.text.split("\n")[0])).toEqual([
    "Approval needed on Shop",
    `ada approved a request on Shop; not sent yet: the client has left, and a retry before ${outcome.until.slice(11, 19)} UTC will be sent`,
    "ada approved a request on Shop; sent, and the origin answered 200",
  ]);
});

test("an outcome that no replica reports is notified too", async () => {
  const w = await notifyingWorld(backend(), [webhook()]);
  const { id, leave } = await w.park();
  leave();
  await w.approve(id);
  await w.age("approvals", id, "decided_at", "10 minutes");
  w.startNotifier();
  onTestFinished(startSweeper(w.store));
  await expect
    .poll(() => w.received().at(-1))
    .toMatchObject({ type: "approval.settled", data: { outcome: { state: "not_sent", reason: "client_left" } } });
});

test("Slack hears nothing of what is rejected, nor of more than ten of one sandbox's", async () => {
  const w = await notifyingWorld(backend(), [SLACK]);
  await w.reject((await w.park()).id);
  for (let n = 0; n < 12; n++) w.ask({ fingerprint: `flood-${n}` });
  w.ask({ sandbox: "calm", sandboxUid: "calm" });
  await expect.poll(() => w.pending()).toHaveLength(13);
  w.startNotifier();
  await w.settled();
  const sandboxes = w.received().map(({ blocks }) => blocks[0].fields[0].text.slice(16));
  expect(sandboxes.sort()).toEqual([...Array(10).fill("agent"), "calm"]);
});

test("a tenant's receiver must pass the guard, and the platform's may be internal", async () => {
  const [open, closed] = [
    await startOrigin(undefined, { protocol: "http" }),
    await startOrigin(undefined, { protocol: "http" }),
  ];
  const to = (name, url, namespace = "team-a") => channel("webhook", { url, secret: KEY }, namespace, name);
  const w = await notifyingWorld(
    backend(),
    [
      to("private", "https://private.test/"),
      to("loopback", `http://127.0.0.1:${closed.port}/tenant`),
      to("plain", "http://public.test/"),
      to("denied", "https://denied.test/"),
      to("entry", `http://inside.test:${open.port}/entry`),
      to("own", `http://inside.test:${closed.port}/platform`, "platform"),
    ],
    {
      dns: {
        "private.test": ["10.1.2.3"],
        "public.test": ["93.184.216.34"],
        "denied.test": ["93.184.216.34"],
        "inside.test": ["127.0.0.1"],
      },
      resources: [
        egress({ allow: [{ host: "*" }], deny: ["denied.test"], internal: [{ host: "inside.test", port: open.port }] }),
      ],
    },
  );
  w.startNotifier();
  await w.park();
  await expect.poll(() => [w.state.complaints.length, w.events("sent").length]).toEqual([4, 2]);
  expect(w.state.complaints.sort().map((text) => text.replace(/: .* because/, ":"))).toEqual([
    "denied: no EgressPolicy of the namespace allows it",
    "loopback: it has an address that the gate may not reach",
    "plain: it is public and its URL is plain HTTP",
    "private: it has an address that the gate may not reach",
  ]);
  expect(w.dials).toEqual(["127.0.0.1", "127.0.0.1"]);
  expect([...open.requests, ...closed.requests].map(({ url }) => url)).toEqual(["/entry", "/platform"]);
});

test.each([
  ["teams", { url: "https://a.test/" }, "error", "must be webhook or slack"],
  ["slack", { URL: "https://a.test/S3CRET" }, "error", 'cannot have the key "URL"'],
  ["slack", { url: "a.test/S3CRET" }, "error", "url must start with https://"],
  ["slack", { url: "https://me:S3CRET@a.test/" }, "error", "no user name or password"],
  ["slack", { url: "https://a.test/", namespaces: "team-b" }, "error", 'cannot have the key "namespaces"'],
  ["webhook", { url: "https://a.test/", secret: "S3CRET" }, "error", "secret must be whsec_"],
  ["webhook", { url: "https://a.test/" }, "warning", 'it needs the key "secret"'],
])("check names the fault of a %s channel with %j", (kind, stringData, severity, message) => {
  const metadata = { name: "bad", namespace: "team-a", labels: { "tidegate.dev/notify": kind } };
  const { diagnostics } = compile([{ apiVersion: "v1", kind: "Secret", metadata, stringData }]);
  expect(diagnostics).toMatchObject([
    { severity, file: "test.yaml", line: 1, message: expect.stringContaining(message) },
  ]);
  expect(JSON.stringify(diagnostics)).not.toContain("S3CRET");
});

test("a namespace has at most eight channels", () => {
  const secrets = Array.from({ length: 9 }, (_, n) => webhook(`/${n}`));
  const { channels, faults } = readChannels(secrets, "platform", (name) => ({ name, uid: "u", labels: {} }));
  expect([channels.length, faults.map(({ name }) => name)]).toEqual([8, ["hook8"]]);
});

test("in a cluster, channels follow their Secrets and namespaces, and a fault is an Event", async () => {
  const api = await startFakeApi();
  const put = (namespace, name, url) =>
    api.put("secrets", {
      metadata: { namespace, name, labels: { "tidegate.dev/notify": "slack" } },
      data: { url: Buffer.from(url).toString("base64") },
    });
  const enable = (name) => api.put("namespaces", { metadata: { name, labels: { on: "yes" } } });
  enable("team-a");
  put("team-a", "good", "https://a.test/");
  put("tidegate", "all", "https://a.test/");
  put("team-b", "early", "https://a.test/");
  const tenants = new Tenants(api.kube(), "on=yes");
  await tenants.synced;
  const { channels } = await kubeChannels(api.kube(), "tidegate", tenants);
  const usable = () =>
    channels()
      .flatMap(({ name, tenant, fault }) => (fault ? [] : `${name} ${tenant?.name}`))
      .sort();
  expect(usable()).toEqual(["all undefined", "good team-a"]);
  enable("team-b");
  put("team-a", "good", "nonsense");
  await expect.poll(usable).toEqual(["all undefined", "early team-b"]);
  const events = () =>
    api.calls
      .filter((call) => call.plural === "events")
      .map(({ body }) => `${body.involvedObject.name}: ${body.message}`);
  await expect
    .poll(() => events().sort())
    .toEqual([
      "early: No notification is sent: its namespace is not enabled.",
      "good: No notification is sent: url must start with https://, and hold no user name or password.",
    ]);
});
