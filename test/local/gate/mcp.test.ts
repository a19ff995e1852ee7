import { describe, expect, test } from "vitest";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { send } from "../../support/client.ts";
import { crm, startGate, TOKEN } from "../../support/gate.ts";
import { EMAIL, RULES, refusalIn, setUp, TRANSPORTS, URL_ } from "../../support/mcp.ts";
import { startOrigin } from "../../support/origin.ts";

describe.each(Object.entries(TRANSPORTS))("%s", (_, transport) => {
  test("plumbing and an allowed tool pass with the credential; a denied tool is unlisted, and a tool error", async () => {
    const { origin, calls, client, connect, gate, holder } = await setUp(transport);
    await connect();
    await expect.poll(() => origin.requests.map(({ method }) => method)).toContain("GET");
    const listed = async () => (await client.listTools()).tools.map(({ name }) => name);
    expect(await listed()).toEqual(["find_contact", "send_email"]);
    expect(await client.callTool({ name: "find_slowly" })).toMatchObject({ content: [{ text: "did find_slowly" }] });
    expect(refusalIn(await client.callTool({ name: "delete_contact", arguments: { id: 1 } }))).toBe("policy_denied");
    expect(calls).toEqual(["find_slowly"]);
    expect(new Set(origin.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${TOKEN}`]));
    await expect
      .poll(gate.records)
      .toContainEqual(expect.objectContaining({ event: "egress_block", target: "crm", action: "delete_contact" }));

    for (const replica of [gate, holder]) replica.apply(crm([{ action: "send_*", policy: "DENY" }]));
    expect(await listed()).toEqual(["find_contact", "delete_contact"]);
  });

  test("an asked call runs if it is approved, and is a tool error if it is rejected", async () => {
    const { gate, calls, client, connect, pending } = await setUp(transport);
    await connect();
    const outcomes = [];
    for (const decision of ["REJECTED", "APPROVED"]) {
      const result = client.callTool(EMAIL);
      await gate.decide(await pending(), { decision });
      outcomes.push(refusalIn(await result));
    }
    expect([outcomes, calls]).toEqual([["user_rejected", undefined], ["send_email"]]);
  });

  test("a call that the client gives up on is never sent, and its retry runs once", async () => {
    const { gate, calls, client, connect, pending } = await setUp(transport);
    await connect();
    const giveUp = new AbortController();
    const first = client.callTool(EMAIL, undefined, { signal: giveUp.signal, onprogress: () => {} });
    const approval = await pending();
    giveUp.abort();
    await expect(first).rejects.toThrow();
    await expect
      .poll(gate.records)
      .toContainEqual(expect.objectContaining({ action: "send_email", detail: "cancelled" }));

    await gate.decide(approval, { decision: "APPROVED" });
    await expect.poll(gate.approvals).toMatchObject([{ outcome: { state: "awaiting_retry" } }]);
    expect(calls).toEqual([]);
    expect((await client.callTool(EMAIL)).isError).toBeUndefined();
    expect([calls, (await gate.approvals()).length]).toEqual([["send_email"], 1]);
    await expect.poll(gate.approvals).toMatchObject([{ outcome: { state: "sent", status: expect.any(Number) } }]);
  });
});

test("a refusal reaches a stream on another replica while the bus is down", async () => {
  const { client, connect } = await setUp({ ...TRANSPORTS["HTTP+SSE over two replicas"], deaf: true });
  await connect();
  expect(refusalIn(await client.callTool({ name: "delete_contact" }))).toBe("policy_denied");
  await expect(client.request({ method: "admin/reset" })).rejects.toMatchObject({ data: { error: "policy_denied" } });
});

test("a header that disagrees with the body gets the protocol's own error", async () => {
  const { gate, origin } = await setUp();
  const json = { jsonrpc: "2.0", id: 7, method: "tools/call", params: { name: "find_contact" } };
  const reply = await send(gate, URL_, { method: "POST", headers: { "Mcp-Name": "delete_contact" }, json });
  expect([reply.status, reply.error, origin.connections]).toEqual([400, "bad_request", 0]);
  expect(reply.json()).toMatchObject({ id: 7, error: { code: -32020 } });
});

test("a refused batch answers each request with its own id, exactly as written", async () => {
  const { gate, origin } = await setUp();
  const body = `[{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"delete_contact"}},
    {"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":"b","method":"ping"}]`;
  const reply = await send(gate, URL_, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  expect([reply.status, reply.error, origin.connections]).toEqual([200, "policy_denied", 0]);
  expect(reply.text).toContain('"id":9007199254740993,');
  expect(reply.json()).toMatchObject([
    { result: { isError: true, resultType: "complete" } },
    { id: "b", error: { data: { error: "policy_denied" } } },
  ]);
});

test.each([
  ["an empty POST", crm(), URL_, { method: "POST" }, 400, "bad_request"],
  ["an unknown method", crm(), URL_, { method: "POST", json: { id: 1, method: "admin/reset" } }, 403, "policy_denied"],
  ["another path", crm(), "https://mcp.crm.test/.well-known/oauth-protected-resource", {}, 403, "credential_error"],
  ["a WebSocket", crm(), URL_, { headers: { Connection: "Upgrade", Upgrade: "websocket" } }, 403, "policy_denied"],
  ["a user who is not listed", crm(RULES, { users: ["lin@example.com"] }), URL_, {}, 403, "policy_denied"],
  ["a server that the user has not connected", crm(RULES, { perUser: true }), URL_, {}, 403, "credential_error"],
])("%s is refused", async (_, resources, url, request, status, error) => {
  const origin = await startOrigin();
  const gate = await startGate(resources, { origins: { "mcp.crm.test": origin } });
  expect(await send(gate, url, request)).toMatchObject({ status, error });
  expect(origin.connections).toBe(0);
});

test("with the database down, a cancellation reaches the server and ends the call, and the database hears later", async () => {
  const origin = await startOrigin((_seen, response) => response.writeHead(202).end());
  const options = { origins: { "mcp.crm.test": origin }, asks: true };
  const direct = await startGate(crm(), options);
  let down = false;
  const db = direct.store.db.withPlugin({
    transformQuery({ node }) {
      if (down) throw new DatabaseDown("The database does not answer.");
      return node;
    },
    transformResult: async ({ result }) => result,
  });
  const replica = () => startGate(crm(), { ...options, twin: { ...direct, store: { ...direct.store, db } } });
  const [one, other] = [await replica(), await replica()];
  const post = (gate, message) => send(gate, URL_, { method: "POST", json: { jsonrpc: "2.0", ...message } });
  const call = post(one, { id: 7, method: "tools/call", params: EMAIL });
  await expect.poll(() => direct.approvals("pending")).toHaveLength(1);
  const [{ id }] = await direct.approvals("pending");
  const tickets = async () =>
    (await direct.store.db.selectFrom("approvals").select("calls").where("id", "=", id).executeTakeFirst()).calls;

  down = true;
  expect((await post(other, { method: "notifications/cancelled", params: { requestId: 7 } })).status).toBe(202);
  expect(origin.requests.map(({ body }) => JSON.parse(body).method)).toEqual(["notifications/cancelled"]);
  expect([(await call).error, (await tickets()).length]).toEqual(["bad_request", 1]);
  down = false;
  await expect.poll(tickets, { timeout: 5000 }).toEqual([]);
});
