// Each message of a judged WebSocket passes the gate as a request does.
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { egress, policy, resource, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const URL_ = "https://api.shop.test/v1/live";
const REFUSAL = '{"refused": "{code}", "id": "{body.id}"}';
const live = (websocket = { refusal: REFUSAL }, more = []) =>
  shop({ actions: [{ id: "live", default: "ALWAYS", match: [{ path: "/v1/live", websocket }] }, ...more] });
const large = (verdict, more = {}) => policy([{ action: "live", policy: verdict, when: "body.amount > 20", ...more }]);
const json = JSON.stringify;

async function setUp(resources, { url = URL_, ...options } = {}) {
  const { hostname } = new URL(url);
  const leaf = await issueLeaf(originAuthority, [hostname]);
  const origin = echoing(await startOrigin(undefined, { protocol: "https", ...leaf }));
  const gate = await startGate(resources, { origins: { [hostname]: origin }, ...options });
  const messages = () => gate.audited.filter(({ websocket }) => websocket);
  const pending = async () => {
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    return (await gate.approvals("pending"))[0];
  };
  return { origin, gate, messages, pending, ...(await openWebSocket(gate, url)) };
}

test("a wider app's DENY holds for a message, although the app that owns the URL knows of no socket", async () => {
  const actions = [{ id: "any", default: "ALWAYS", match: [{ path: "/v1/live" }] }];
  const inner = resource("ExternalApp", "inner", { urls: [URL_], actions });
  const { origin, ask } = await setUp([...live(), large("DENY"), inner]);
  expect(JSON.parse(await ask({ id: 1, amount: 21 }))).toEqual({ refused: "policy_denied", id: 1 });
  await ask({ amount: 20 });
  expect(origin.messages).toEqual([json({ amount: 20 })]);
});

describe("OpenAI", () => {
  const DENY = { action: "openai.inference", policy: "DENY", when: 'body.model == "dear"' };
  const openai = (rules, spec = {}) => [
    secret("shop", { access_token: TOKEN }),
    resource("ExternalApp", "shop", { provider: "openai", credentials: { secretRef: { name: "shop" } }, ...spec }),
    policy(rules),
  ];
  const url = "https://api.openai.com/v1/responses";
  const create = (model) => ({ type: "response.create", stream_id: "main", model });

  test("a DENY on the model holds for a message, which gets the API's error event", async () => {
    const { origin, ask, messages } = await setUp(openai([DENY]), { url });
    expect(JSON.parse(await ask(create("dear")))).toEqual({
      type: "error",
      status: 403,
      stream_id: "main",
      error: {
        type: "invalid_request_error",
        code: "policy_denied",
        message: expect.stringMatching(/^The action "openai.inference" .* is denied by policy/),
      },
    });
    expect(await ask(create("cheap"))).toBe(json(create("cheap")));
    expect(origin.messages).toEqual([json(create("cheap"))]);
    expect(origin.peers[0].request.headers.authorization).toBe(`Bearer ${TOKEN}`);
    // A call is recorded when it ends, with its tokens.
    origin.peers[0].close();
    await expect.poll(messages).toMatchObject([
      { event: "egress_block", action: "openai.inference", policy: "DENY", rule: "shop#1", status: 403 },
      { event: "egress_allow", action: "openai.inference", reason: "allowed", injected: ["app:shop"] },
    ]);
  });

  test("a list of allowed models lets the socket open, and nothing else pass", async () => {
    const rules = [
      { action: "openai.inference", policy: "ALWAYS", when: 'body.model in ["cheap"]' },
      { action: "*", policy: "DENY" },
    ];
    const { origin, ask } = await setUp(openai(rules), { url });
    for (const model of ["dear", "cheap", undefined]) await ask(create(model));
    expect(origin.messages).toEqual([json(create("cheap"))]);
  });

  test("an app's own action for the POST holds for a message too", async () => {
    const match = [{ methods: ["POST"], path: "/v1/responses", when: "has(body.tools)" }];
    const resources = openai([DENY], { actions: [{ id: "tools", default: "DENY", match }] });
    const { ask } = await setUp(resources, { url });
    expect(await ask({ ...create("cheap"), tools: [] })).toMatch(/action \\"tools\\"/);
  });

  test("Realtime names the event that was refused", async () => {
    const rules = [{ action: "openai.inference", policy: "DENY", when: 'body.type == "session.update"' }];
    const { ask } = await setUp(openai(rules), { url: "https://api.openai.com/v1/realtime?model=any" });
    const { error } = JSON.parse(await ask({ type: "session.update", event_id: "e1" }));
    expect(error).toMatchObject({ code: "policy_denied", event_id: "e1" });
  });
});

describe("a refused message never reaches the origin", () => {
  const text = json({ id: 7, amount: 50 });
  test.each([
    ["as text", (client) => client.send(text)],
    ["as binary", (client) => client.send(Buffer.from(text))],
    ["if the client would compress it", (client) => client.send(text, { compress: true })],
    [
      "in fragments with pings between them",
      (client) => {
        for (const character of text) {
          client.send(character, { fin: false });
          client.ping();
        }
        client.send("");
      },
    ],
    ["if it takes a worker", (client) => client.send(json({ note: "x".repeat(3_000_000), id: 7, amount: 50 }))],
  ])("%s", async (_, send) => {
    const { origin, client, next, ask } = await setUp([...live(), large("DENY")]);
    send(client);
    expect(await next()).toBe(json({ refused: "policy_denied", id: 7 }));
    expect(await ask({ amount: 5 })).toBe('{"amount":5}');
    expect(origin.messages).toEqual(['{"amount":5}']);
  });

  test.each(["amount=5", "", '{"amount":5}{"amount":50}', '{"amount":5,"amount":50}', '[{"amount":50}]'])(
    "if a condition cannot read it: %j",
    async (message) => {
      const { origin, ask } = await setUp([...live(), large("DENY")]);
      expect(await ask(message)).toBe(json({ refused: "policy_denied" }));
      expect(origin.messages).toEqual([]);
    },
  );

  test("whatever the handshake says of a body", async () => {
    const { gate } = await setUp([...live(), large("DENY")]);
    const headers = { "Content-Type": "application/x-www-form-urlencoded", "Content-Encoding": "gzip" };
    const { ask } = await openWebSocket(gate, URL_, { headers });
    expect([await ask("amount=5"), await ask({ amount: 5 })]).toEqual(['{"refused":"policy_denied"}', '{"amount":5}']);
  });

  test("and without a template the socket closes with the reason, on both sides", async () => {
    const { origin, client, next } = await setUp([...live({}), large("DENY")]);
    const closing = once(origin.peers[0], "close");
    for (const amount of [50, 5]) client.send(json({ amount }));
    expect(await next()).toEqual({ code: 1008, reason: expect.stringMatching(/^policy_denied: The action "live"/) });
    expect([(await closing)[0], origin.messages]).toEqual([1001, []]);
  });
});

test("a message that no match names is unspecified", async () => {
  const match = [{ path: "/v1/live", websocket: { refusal: REFUSAL }, when: 'body.op == "watch"' }];
  const resources = shop({ actions: [{ id: "watch", default: "ALWAYS", match }] });
  const { ask, messages } = await setUp([...resources, policy([{ action: "unspecified", policy: "DENY" }])]);
  for (const op of ["watch", "wipe"]) await ask({ op });
  await expect.poll(messages).toMatchObject([{ action: "watch" }, { action: "unspecified", policy: "DENY" }]);
});

test("a rate limit counts messages over all sockets, and no handshake", async () => {
  const rule = { action: "live", policy: "ALWAYS", rateLimit: { requests: 2, perSeconds: 3600 } };
  const { gate, ask } = await setUp([...live(), policy([rule])]);
  const second = await openWebSocket(gate, URL_);
  expect([await ask("a"), await second.ask("b"), await ask("c")]).toEqual(["a", "b", '{"refused":"rate_limited"}']);
});

test("a policy in Audit mode is recorded for a message, and refuses nothing", async () => {
  const trial = policy([{ action: "live", policy: "DENY", when: "body.amount > 20" }], { mode: "Audit" });
  const { ask, messages } = await setUp([...live(), trial]);
  expect(await ask({ amount: 50 })).toBe('{"amount":50}');
  await expect.poll(messages).toMatchObject([{ policy: "ALWAYS", audit: { policy: "DENY" } }]);
});

test("hundreds of messages keep their order, and a close frame comes after them", async () => {
  const { origin, client } = await setUp([...live(), large("DENY")]);
  const sent = Array.from({ length: 400 }, (_, id) => json({ id, amount: 1, note: "x".repeat((id % 5) * 2000) }));
  for (const message of sent) client.send(message);
  client.close(4000, "done");
  const [code, reason] = await once(origin.peers[0], "close");
  expect([code, `${reason}`, origin.messages]).toEqual([4000, "done", sent]);
});

describe("while a message waits for a person", () => {
  async function park() {
    const world = await setUp([...live(), large("ASK")], { asks: true });
    for (const amount of [50, 5]) world.client.send(json({ amount }));
    return { ...world, approval: await world.pending() };
  }

  test("those behind it wait, while pongs and the origin's messages pass", async () => {
    const { origin, gate, next, approval, messages } = await park();
    const [peer] = origin.peers;
    peer.send("news");
    peer.ping();
    await once(peer, "pong");
    expect([await next(), origin.messages]).toEqual(["news", []]);
    expect(json(approval)).toMatch(/one message on an open WebSocket/);
    await gate.decide(approval, { decision: "APPROVED" });
    expect([await next(), await next()]).toEqual(['{"amount":50}', '{"amount":5}']);
    await expect.poll(messages).toMatchObject([{ reason: "approved", approval: approval.id }, { reason: "allowed" }]);
  });

  test("a rejection refuses it alone", async () => {
    const { gate, next, approval } = await park();
    await gate.decide(approval, { decision: "REJECTED" });
    expect([await next(), await next()]).toEqual(['{"refused":"user_rejected"}', '{"amount":5}']);
  });

  test("a new DENY refuses it", async () => {
    const { gate, next } = await park();
    gate.apply([...live(), large("DENY")]);
    expect([await next(), await next()]).toEqual(['{"refused":"policy_denied"}', '{"amount":5}']);
  });

  test.each([
    ["the client", ({ client }) => client.terminate()],
    ["the origin", ({ origin }) => origin.peers[0].close()],
  ])("it is withdrawn if %s leaves, and nothing stays charged", async (_, leave) => {
    const world = await park();
    leave(world);
    await expect.poll(world.messages).toMatchObject([{ reason: "client_left" }]);
    const { requests, parked_requests: parked, buffered_bytes: bytes } = world.gate.plane.limits.held;
    await expect.poll(() => [requests.total, parked.total, bytes.total]).toEqual([0, 0, 0]);
    expect(world.origin.messages).toEqual([]);
  });
});

describe("a change of policy", () => {
  test("holds for the next message", async () => {
    const { gate, ask } = await setUp(live());
    expect(await ask({ amount: 50 })).toBe('{"amount":50}');
    gate.apply([...live(), large("DENY")]);
    expect(await ask({ amount: 50 })).toBe('{"refused":"policy_denied"}');
  });

  test("ends a socket whose messages have become actions", async () => {
    const plain = [{ id: "open", default: "ALWAYS", match: [{ methods: ["GET"], path: "/v1/live" }] }];
    const { gate, echoes } = await setUp(shop({ actions: plain }));
    expect(await echoes()).toBe(true);
    gate.apply(live({}, plain));
    expect(await echoes()).toBe(false);
  });

  test("ends a socket whose host may now only be read", async () => {
    const { gate, echoes } = await setUp(live());
    gate.apply([...live(), egress({ allow: [{ host: "*", methods: ["GET"] }] })]);
    expect([await echoes(), (await openWebSocket(gate, URL_)).error]).toEqual([false, "destination_blocked"]);
  });
});

test("an Upgrade header does not get a page the verdict of the socket's messages", async () => {
  const origin = await startOrigin((_, response) => response.end("the private page"), { protocol: "https" });
  const gate = await startGate(live(), { origins: { "api.shop.test": origin } });
  const { error, text } = await openWebSocket(gate, URL_);
  expect([error, text.includes("private")]).toEqual(["upstream_error", false]);
});

describe("GraphQL", () => {
  const field = (id, verdict, operation) => ({
    id,
    default: verdict,
    match: [{ path: "/v1/graphql", graphql: { operation, field: id } }],
  });
  const resources = [
    ...shop({ actions: [field("orders", "ALWAYS", "subscription"), field("wipe", "DENY", "mutation")] }),
    policy([{ action: "orders", policy: "DENY", when: 'args.of == "all"' }]),
  ];
  const url = "https://api.shop.test/v1/graphql";
  const operation = (query, type = "subscribe", variables) => ({ type, id: "1", payload: { query, variables } });
  const MINE = 'subscription { orders(of: "me") }';

  test("a subscription that is allowed runs with no question, beside a mutation that is denied", async () => {
    const { origin, ask } = await setUp(resources, { url });
    const sent = [{ type: "connection_init", payload: {} }, operation(MINE), { type: "complete", id: "1" }];
    for (const message of sent) await ask(message);
    expect(origin.messages).toEqual(sent.map((message) => json(message)));
  });

  test.each([
    ["a mutation", operation("mutation { wipe }")],
    ["a mutation in the older protocol", operation("mutation { wipe }", "start")],
    ["an argument", operation("subscription($of: String) { orders(of: $of) }", "subscribe", { of: "all" })],
    ["another protocol", { id: "1", command: "message", data: "mutation { wipe }" }],
    ["a second document", { ...operation(MINE), query: "mutation { wipe }" }],
    ["a persisted query", { type: "subscribe", id: "1", payload: { documentId: "a" } }],
  ])("%s is refused with the protocol's error", async (_, message) => {
    const { origin, ask } = await setUp(resources, { url });
    expect(JSON.parse(await ask(message))).toEqual({
      type: "error",
      id: "1",
      payload: [{ message: expect.stringMatching(/denied by policy/), extensions: { code: "policy_denied" } }],
    });
    expect(origin.messages).toEqual([]);
  });

  test("a login of the sandbox's own is asked about", async () => {
    const { client, pending } = await setUp(resources, { url, asks: true });
    client.send(json({ type: "connection_init", payload: { token: "a stranger's" } }));
    expect((await pending()).actions).toMatchObject([{ id: "unspecified" }]);
  });

  test("a document in the handshake's query gets no verdict of a subscription", async () => {
    expect((await setUp(resources, { url: `${url}?query=mutation{wipe}` })).error).toBe("policy_denied");
  });
});
