// What a real gate records of the requests that it has released.
import { expect, test } from "vitest";
import { revokeGrant } from "../../../lib/approvals/grants.ts";
import { describeOutcome } from "../../../lib/approvals/outcome.ts";
import { getApproval } from "../../../lib/approvals/read.ts";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { openTls, send, start } from "../../support/client.ts";
import { egress, policy, resource, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin, startRawOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const REFUND = "https://api.shop.test/v1/orders/7/refund";
const YES = { decision: "APPROVED" };

async function setUp(origin, resources = shop(), options = {}) {
  const gate = await startGate(resources, { origins: { "api.shop.test": origin }, asks: true, ...options });
  async function pending(like = {}) {
    await expect.poll(() => gate.approvals("pending")).toMatchObject([like]);
    return (await gate.approvals("pending"))[0];
  }
  const outcome = ({ id }) => expect.poll(async () => (await getApproval(gate.store, gate.uidOf(), id)).outcome);
  return { gate, pending, outcome, refund: (url = REFUND) => send(gate, url, { method: "POST" }).catch(() => {}) };
}

const raw = (act) => startRawOrigin((socket) => socket.once("data", () => act(socket)), { tls: true });

test.each([
  ["an error status", () => startOrigin((_, response) => response.writeHead(422).end()), { status: 422 }],
  ["no answer", () => raw((socket) => socket.destroy()), { reason: "no_answer" }],
  ["an answer that is no HTTP", () => raw((socket) => socket.end("what?\r\n\r\n")), { reason: "withheld" }],
  [
    "half an answer",
    () => raw((socket) => socket.end("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")),
    { status: 200, reason: "cut" },
  ],
])("a request that gets %s was sent", async (_, origin, expected) => {
  const { gate, pending, outcome, refund } = await setUp(await origin());
  refund();
  const approval = await pending();
  await gate.decide(approval, YES);
  await outcome(approval).toEqual({ state: "sent", ...expected });
});

test("a person's yes gets a new connection to the origin, and requests under the grant share one", async () => {
  const origin = await startOrigin();
  const { gate, pending, refund } = await setUp(origin);
  await send(gate, "https://api.shop.test/v1/orders/7");
  const asked = refund();
  await gate.decide(await pending(), "session-grant");
  const replies = [await asked, await refund(), await refund()];
  expect([replies.map(({ status }) => status), origin.connections]).toEqual([[200, 200, 200], 2]);
});

test("a request whose origin cannot be reached was not sent", async () => {
  const { gate, pending, outcome, refund } = await setUp(await startOrigin(undefined, { protocol: "http" }));
  refund();
  const approval = await pending();
  await gate.decide(approval, YES);
  await outcome(approval).toEqual({ state: "not_sent", reason: "not_connected", detail: expect.any(String) });
});

test("a request that must ask again under a new rule was not sent on its first approval", async () => {
  const origin = await startOrigin();
  const { gate, pending, outcome, refund } = await setUp(origin);
  refund();
  const first = await pending();
  gate.apply([...shop(), policy([{ action: "orders.refund", policy: "ASK", grantable: false }])]);
  await gate.decide(first, YES);
  await outcome(first).toEqual({ state: "not_sent", reason: "policy_changed" });
  const second = await pending({ grantable: false });
  await gate.decide(second, YES);
  await outcome(second).toEqual({ state: "sent", status: 200 });
  expect(origin.requests).toHaveLength(1);
});

test.each([
  ["policy_denied", [...shop(), policy([{ action: "*", policy: "DENY" }])]],
  ["credential_error", shop({ credentials: { secretRef: { name: "absent" } } })],
])("a request that the gate refuses with %s after its release was not sent", async (reason, changed) => {
  const origin = await startOrigin();
  const { gate, pending, outcome, refund } = await setUp(origin);
  refund();
  const approval = await pending();
  // Between the yes being taken and the next assessment.
  const { db } = gate.store;
  let consuming: unknown;
  gate.store.db = db.withPlugin({
    transformQuery({ node, queryId }) {
      if (node.updates?.some(({ column }) => column.column.name === "consumed_at")) consuming ??= queryId;
      return node;
    },
    async transformResult({ result, queryId }) {
      if (queryId === consuming) {
        gate.configuration.removeAllListeners("change");
        gate.apply(changed);
      }
      return result;
    },
  });
  await gate.decide(approval, YES);
  await outcome(approval).toMatchObject({ state: "not_sent", reason });
  expect(origin.connections).toBe(0);
});

test("a grant to delete a branch in one repository leaves another's waiting", async () => {
  const origin = await startOrigin(undefined, await issueLeaf(originAuthority, ["api.github.com"]));
  const github = resource("ExternalApp", "github", { provider: "github", credentials: { secretRef: { name: "gh" } } });
  const origins = { "api.github.com": origin };
  const gate = await startGate([secret("gh", { access_token: TOKEN }), github], { origins, asks: true });
  const remove = (repo, branch) =>
    send(gate, `https://api.github.com/repos/acme/${repo}/git/refs/heads/${branch}`, { method: "DELETE" });
  const tmp = remove("a", "tmp");
  remove("b", "main").catch(() => {});
  await expect.poll(() => gate.approvals("pending")).toHaveLength(2);
  const card = (await gate.approvals("pending")).find(({ request }) => request.url.endsWith("tmp"));
  await gate.decide(card, "session-grant");
  expect([(await tmp).status, (await remove("a", "old")).status]).toEqual([200, 200]);
  expect(await gate.approvals("pending")).toMatchObject([{ actions: [{ resources: ["acme/b"] }], waiting: 1 }]);
  expect(origin.requests.filter(({ method, url }) => method === "DELETE" && url.includes("acme/b"))).toEqual([]);
});

test("a client leaves, its card is granted and the grant revoked: its retry asks anew", async () => {
  const origin = await startOrigin();
  const { gate, pending, outcome, refund } = await setUp(origin);
  const socket = await openTls(gate, "api.shop.test");
  start(socket, { method: "POST", path: "/v1/orders/7/refund", host: "api.shop.test" }).request.end();
  await pending({ waiting: 1 });
  socket.destroy();
  const first = await pending({ waiting: 0 });
  const { approval } = await gate.decide(first, "session-grant");
  expect(approval.outcome.state).toBe("awaiting_retry");
  await revokeGrant(gate.store, gate.uidOf(), approval.grant);
  await outcome(first).toEqual({ state: "not_sent", reason: "grant_revoked" });
  refund();
  const second = await pending({ waiting: 1 });
  expect(
    await gate.store.db
      .selectFrom("approvals")
      .select("fingerprint")
      .distinct()
      .where("id", "in", [first.id, second.id])
      .execute(),
  ).toHaveLength(1);
  expect(origin.connections).toBe(0);
});

test("a WebSocket's message is sent without a status, and waits for a retry if its socket has closed", async () => {
  const origin = echoing(await startOrigin(undefined, { protocol: "https" }));
  const actions = [{ id: "live", default: "ALWAYS", match: [{ path: "/v1/live", websocket: {} }] }];
  const resources = [...shop({ actions }), policy([{ action: "live", policy: "ASK", when: "body.amount > 20" }])];
  const { gate, pending, outcome } = await setUp(origin, resources);
  const { ask, client } = await openWebSocket(gate, "https://api.shop.test/v1/live");
  const echo = ask({ amount: 21 });
  const first = await pending();
  await gate.decide(first, YES);
  await echo;
  await outcome(first).toEqual({ state: "sent" });

  ask({ amount: 22 });
  await pending();
  client.terminate();
  const second = await pending({ waiting: 0 });
  await gate.decide(second, YES);
  await outcome(second).toMatchObject({ state: "awaiting_retry" });
});

test.each([
  ["a tunnel", "https", YES, { state: "sent", reason: "tunnel" }],
  ["a request", "http", YES, { state: "sent", status: 200 }],
  ["a POST", "http", { ...YES, readOnly: true }, { state: "not_sent", reason: "user_rejected" }],
])("a host's card says what came of %s (%s, %o)", async (_, protocol, choice, expected) => {
  const origin = await startOrigin(undefined, { protocol });
  const asking = [egress({ allow: [{ host: "*", policy: "ASK" }] })];
  const { gate, pending, outcome, refund } = await setUp(origin, asking);
  refund(`${protocol}://api.shop.test/`);
  const approval = await pending();
  await gate.decide(approval, choice);
  await outcome(approval).toMatchObject(expected);
});

test.each([
  [{ state: "sent", status: 201 }, "sent, and the origin answered 201"],
  [{ state: "sent", reason: "no_answer" }, "sent, but no answer came, so it may have been carried out"],
  [
    { state: "not_sent", reason: "approval_expired", detail: "subject_changed" },
    "not sent: what it acts on has changed since the card was made",
  ],
  [
    { state: "not_sent", reason: "approval_expired", detail: "subject_unknown" },
    "not sent: the gate could not check that what it acts on is unchanged",
  ],
  [{ state: "not_sent", reason: "grant_revoked" }, "not sent: its grant was revoked"],
  [
    { state: "not_sent", reason: "rate_limited", detail: "rule" },
    "not sent: the gate refused it with rate_limited (rule)",
  ],
])("%o in words", (outcome, words) => {
  expect(describeOutcome(outcome, String)).toBe(words);
});
