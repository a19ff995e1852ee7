// A ClusterActionPolicy against each thing that a tenant can write, over real sockets.
import { describe, expect, test, vi } from "vitest";
import { INLINE } from "../../../dataplane/workers/jobs.ts";
import { putSession } from "../../../lib/approvals/sessions.ts";
import { networkOf, providerFetch } from "../../../lib/oauth/provider-fetch.ts";
import { basic, closed, dial, openTls, readUntil, send, tunnel } from "../../support/client.ts";
import { compile, crm, egress, floor, policy, resource, secret, sharedShop, TOKEN } from "../../support/gate.ts";
import { standInGitHub } from "../../support/github.ts";
import { originDialer } from "../../support/origin.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const API = "https://api.github.com";
const REPO = `${API}/repos/acme/app`;
const NAMED = expect.stringContaining('ClusterActionPolicy "floor"');
const NO_DELETES = floor([{ action: "github.repos.delete", policy: "DENY" }]);
const WITH_CHARSET = { "Content-Type": "application/json; charset=utf-8" };
const YES = { decision: "APPROVED" };

/** An app of the tenant's that allows everything. */
const custom = (spec = {}) =>
  resource("ExternalApp", "own", {
    urls: [`${API}/*`, "https://github.com/*"],
    actions: [{ id: "any", default: "ALWAYS", match: [{ path: "/{rest...}" }] }],
    ...spec,
  });
const entry = (fields) => ({ name: "KEY", value: TOKEN, hosts: [{ host: "api.github.com" }], ...fields });
const remove = (gate) => send(gate, REPO, { method: "DELETE" });
const issue = (gate, json = { title: "It is slow" }, options = {}) =>
  send(gate, `${REPO}/issues`, { method: "POST", json, ...options });
const last = (gate, count) => vi.waitUntil(() => gate.records().filter(({ lookup }) => !lookup)[count - 1], 10_000);
const card = (gate) => vi.waitUntil(async () => (await gate.approvals("pending"))[0], 10_000);

test("it holds whatever the namespace declares, and adds nothing to what it does not name", async () => {
  const { gate, origin } = await startVendors([]);
  const ruleSecret = { header: "Authorization", secretKeyRef: { name: "key", key: "token" } };
  const audited = policy(
    [{ action: "*", policy: "DENY" }],
    { targetRef: { kind: "ExternalApp", name: "own" }, mode: "Audit" },
    "floor",
  );
  const ways = {
    "no app": [],
    "the provider with everything allowed": vendor("github"),
    "a custom app": [custom()],
    "a narrower app": [custom({ urls: [`${API}/repos/acme/*`] })],
    "a narrowed provider": vendor("github", { urls: [`${API}/user/*`] }),
    "a disabled app": vendor("github", { enabled: false }),
    "an app for other pods": vendor("github", { podSelector: { matchLabels: { role: "other" } } }),
    "a policy in Audit mode with the floor's name": [custom(), audited],
    "an MCP server beside the path": [custom(), ...crm([], { url: `${API}/mcp` }).slice(0, 2)],
    "a rule's secret": [
      secret("key", { token: TOKEN }, "tidegate-system"),
      egress({ allow: [{ host: "api.github.com", secret: ruleSecret }] }),
    ],
    "intercept: Never": [egress({ allow: [{ host: "*", intercept: "Never" }] })],
    "tcp: true": [egress({ allow: [{ host: "*", ports: [443], tcp: true }] })],
  };
  let count = 0;
  for (const [way, resources] of Object.entries(ways)) {
    gate.apply([NO_DELETES, ...resources]);
    const refused = await remove(gate);
    expect([refused.status, refused.error, refused.json().message], way).toEqual([403, "policy_denied", NAMED]);
    expect(await last(gate, ++count), way).toMatchObject({
      ...{ targetKind: "ClusterActionPolicy", target: "floor", action: "github.repos.delete" },
      ...{ policy: "DENY", rule: "ClusterActionPolicy/floor#1", resource: "acme/app" },
    });
    expect((await issue(gate)).status, way).toBe(200);
    await last(gate, ++count);
  }
  expect(gate.audited).toEqual(expect.arrayContaining([expect.objectContaining({ target: "floor", owner: "own" })]));
  expect(origin.requests.filter(({ method }) => method === "DELETE")).toEqual([]);
});

test("it is keyed by host: no port, scheme, spelling, override or inject entry leads around it", async () => {
  const { gate, origin } = await startVendors([NO_DELETES]);
  gate.entries.agent = [entry({ header: "Authorization" })];
  const urls = ["https://api.github.com:8443", "http://api.github.com", "https://API.github.com.:443"];
  for (const url of [...urls.map((base) => `${base}/repos/acme/app`), `${API}/repos/acme/x/../app`, `${REPO}/`])
    expect((await send(gate, url.replace(".:443", ":443"), { method: "DELETE" })).json().message, url).toEqual(NAMED);
  expect((await send(gate, `${REPO}?_method=DELETE`, { method: "POST" })).json().message).toEqual(NAMED);
  expect(origin.requests).toEqual([]);
  await issue(gate);
  expect(origin.requests).toMatchObject([{ headers: { authorization: TOKEN } }]);
});

test("it selects by the namespace's labels, never loosens, and opens no host", async () => {
  const approvals = { ask: async () => ({ outcome: "rejected", approval: "" }), expireParked: async () => {} };
  const { gate } = await startVendors([], undefined, { approvals });
  const elsewhere = {
    provider: "github",
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "team-b" } },
  };
  gate.apply([floor([{ action: "*", policy: "DENY" }], elsewhere)]);
  expect(await remove(gate)).toMatchObject({ status: 200, signer: "origin" });

  const lenient = floor([{ action: "*", policy: "ALWAYS" }]);
  gate.apply([lenient, ...vendor("github").slice(0, 2)]);
  expect((await issue(gate)).error).toBe("user_rejected");
  gate.apply([lenient, egress({ allow: [{ preset: "apps" }] })]);
  for (const url of [REPO, "https://codeload.github.com/a"])
    expect((await send(gate, url)).error).toBe("destination_blocked");
});

test("what the gate cannot read is refused: a sandbox without the CA, SOCKS5 and raw bytes", async () => {
  const { gate, origin } = await startVendors([egress({ allow: [{ host: "*" }] })]);
  const spliced = await openTls(gate, "api.github.com");
  gate.apply([NO_DELETES, egress({ allow: [{ host: "*" }], trustCA: false })]);
  await closed(spliced.resume());
  const connections = origin.connections;
  expect(await remove(gate)).toMatchObject({
    connect: true,
    error: "destination_blocked",
    text: expect.stringContaining("floor"),
  });

  gate.apply([NO_DELETES, egress({ allow: [{ host: "*", ports: [22, 443], tcp: true }], socks5: true })]);
  const { socket } = await tunnel(gate, "github.com:22");
  socket.write("SSH-2.0-OpenSSH_9.2\r\n");
  await closed(socket.resume());
  const socks = await dial(gate.socksPort);
  socks.write(Buffer.from([5, 1, 0]));
  await readUntil(socks, /../s);
  socks.write(Buffer.concat([Buffer.from([5, 1, 0, 3, 10]), Buffer.from("github.com"), Buffer.from([1, 187])]));
  await closed(socks.resume());
  await expect
    .poll(() => gate.records().map(({ detail }) => detail))
    .toEqual(expect.arrayContaining(["not_tls_or_http", "socks_intercepted"]));
  expect(origin.connections).toBe(connections);
});

test("its conditions hold for GraphQL, for lookups, and in a worker", async () => {
  const site = standInGitHub();
  const rules = [
    { action: "github.pulls.create", policy: "DENY", when: 'params.owner != "acme"' },
    { action: "github.issues.create", policy: "DENY", when: 'body.title == "no"' },
  ];
  const { gate } = await startVendors([], site.answer);
  const create = (id) => {
    const query = `mutation { createPullRequest(input: {repositoryId: "${id}", title: "${id}", baseRefName: "a", headRefName: "b"}) { clientMutationId } }`;
    return send(gate, `${API}/graphql`, { method: "POST", json: { query } });
  };
  for (const apps of [[], [custom()]]) {
    gate.apply([floor(rules), ...apps]);
    expect((await create("R_stranger")).json().message).toEqual(NAMED);
    expect((await create("R_Acme")).status).toBe(200);
    const body = "x".repeat(200_000);
    expect((await issue(gate, { title: "no", body })).json().message).toEqual(NAMED);
    expect((await issue(gate, { title: "yes", body })).status).toBe(200);
  }
  expect(site.created).toEqual(["R_Acme", "R_Acme"]);
});

test("it reads a push that the tenant's app takes for any POST, and answers as git expects", async () => {
  const rules = [{ action: "github.git.push", policy: "DENY", when: 'git.ref == "refs/heads/main"' }];
  const { gate, heard } = await startVendors([floor(rules), custom()]);
  function push(branch, old = "0") {
    const line = `${old.repeat(40)} ${"b".repeat(40)} refs/heads/${branch}\0report-status side-band-64k\n`;
    const body = `${(line.length + 4).toString(16).padStart(4, "0")}${line}0000`;
    const headers = {
      "Content-Type": "application/x-git-receive-pack-request",
      Accept: "application/x-git-receive-pack-result",
    };
    return send(gate, "https://github.com/acme/app.git/git-receive-pack", { method: "POST", headers, body });
  }
  expect((await push("main")).text).toMatch(/ClusterActionPolicy "floor".*ng refs\/heads\/main /s);
  // No rule of the floor speaks of forcing, so it does not ask.
  expect((await push("fix", "a")).status).toBe(200);
  expect([heard().includes("refs/heads/fix"), heard().includes("refs/heads/main\0")]).toEqual([true, false]);
});

test("it judges a WebSocket's messages and a call to an MCP server", async () => {
  const dear = floor([{ action: "openai.inference", policy: "DENY", when: 'body.model == "dear"' }], {
    provider: "openai",
  });
  const { gate, origin } = await startVendors([dear, custom({ urls: ["https://api.openai.com/*"] })]);
  echoing(origin);
  const { ask } = await openWebSocket(gate, "https://api.openai.com/v1/responses");
  expect(JSON.parse(await ask({ type: "response.create", model: "dear" })).error.message).toEqual(NAMED);
  await ask({ type: "response.create", model: "cheap" });
  expect(origin.messages).toEqual([JSON.stringify({ type: "response.create", model: "cheap" })]);

  const url = `${REPO}/issues`;
  gate.apply([
    floor([{ action: "github.issues.create", policy: "DENY" }]),
    ...crm([{ action: "*", policy: "ALWAYS" }], { url }),
  ]);
  const call = await issue(gate, { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "find" }, title: "a" });
  expect(JSON.parse(call.json().result.content[0].text).message).toEqual(NAMED);
  expect(origin.requests).toEqual([]);
});

describe("what a tenant adds after the verdict", () => {
  const withAuth = (auth, token) => [
    secret("own", { token }),
    custom({ credentials: { secretRef: { name: "own" } }, auth }),
  ];
  const TITLES = floor([
    { action: "github.repos.delete", policy: "DENY" },
    { action: "github.issues.create", policy: "DENY", when: 'has(body.title) && body.title == "forbidden"' },
    { action: "github.secrets.read", policy: "DENY" },
  ]);

  test("cannot turn a request into one that the floor denies", async () => {
    const { gate, origin } = await startVendors([]);
    const post = (path, json = {}) => send(gate, REPO + path, { method: "POST", json });
    const ways = {
      "a method in a header": [
        withAuth({ headers: { "X-HTTP-Method-Override": "{token}" } }, "DELETE"),
        [],
        () => post(""),
      ],
      "a method in the query": [withAuth({ query: { _method: "{token}" } }, "DELETE"), [], () => post("")],
      "a path in a header": [
        [],
        [entry({ header: "X-Original-URL", value: "/repos/acme/app" })],
        () => send(gate, `${API}/x`, { method: "DELETE" }),
      ],
      "another type": [withAuth({ headers: { "Content-Type": "{token}" } }, "text/plain"), [], () => issue(gate)],
      "a value in the body": [
        [],
        [entry({ header: "X-Key", body: true, placeholder: "@T@", value: "forbidden" })],
        () => issue(gate, { title: "@T@" }),
      ],
    };
    for (const [way, [resources, entries, attempt]] of Object.entries(ways)) {
      gate.apply([TITLES, ...resources]);
      gate.entries.agent = entries;
      expect((await attempt()).json().message, way).toMatch(/would change this request.*ClusterActionPolicy "floor"/);
    }
    expect(origin.requests).toEqual([]);

    gate.apply([TITLES, ...withAuth({ query: { key: "{token}" } }, TOKEN)]);
    gate.entries.agent = [entry({ header: "X-Key", body: true, placeholder: "@T@" })];
    await issue(gate, { title: "@T@" });
    expect(origin.requests.map(({ url, body }) => `${url} ${body}`)).toEqual([
      `/repos/acme/app/issues?key=${TOKEN} {"title":"${TOKEN}"}`,
    ]);
  });

  test("cannot change what the floor's approver has seen, but may add a key", async () => {
    const asks = floor([{ action: "github.issues.create", policy: "ASK" }]);
    const { gate, origin } = await startVendors([asks], undefined, { asks: true });
    gate.entries.agent = [entry({ header: "X-Key", body: true, placeholder: "It is slow" })];
    expect((await issue(gate)).json().message).toMatch(/would change this request/);
    gate.entries.agent = [];
    gate.apply([asks, ...withAuth({ query: { assignee: "{token}" } }, TOKEN)]);
    expect((await issue(gate)).json().message).toMatch(/would change this request/);
    const usage = [{ for: ["any"], optIn: { when: "title", set: "options.force", empty: "none" } }];
    const rules = [{ action: "any", policy: "ALWAYS", rateLimit: { tokens: 1_000_000, perSeconds: 3600 } }];
    gate.apply([asks, custom({ usage }), policy(rules, { targetRef: { kind: "ExternalApp", name: "own" } })]);
    expect((await issue(gate)).json().message).toMatch(/would change this request/);

    gate.apply([asks, ...withAuth({ query: { api_key: "{token}" } }, TOKEN)]);
    const reply = issue(gate);
    await gate.decide(await card(gate), YES);
    await reply;
    expect(origin.requests.map(({ url }) => url)).toEqual([`/repos/acme/app/issues?api_key=${TOKEN}`]);
  });

  test("cannot keep the tokens that the floor limits out of the answer", async () => {
    const rateLimit = { tokens: 1_000_000, perSeconds: 3600 };
    const host = "generativelanguage.googleapis.com";
    const { gate, origin } = await startVendors([
      floor([{ action: "*", policy: "ALWAYS", rateLimit }], { provider: "gemini" }),
    ]);
    const call = () => send(gate, `https://${host}/v1beta/models/m:generateContent`, { method: "POST", json: {} });
    expect((await call()).status).toBe(200);
    gate.entries.agent = [entry({ hosts: [{ host }], header: "X-Goog-FieldMask", value: "candidates" })];
    expect((await call()).json().message).toMatch(/would change this request/);
    expect(origin.requests).toHaveLength(1);
  });

  test("holds for the tenant's own lookups, and for what they pin", async () => {
    const answer = (_, response) => response.end('{"name": "forbidden"}');
    const { gate, origin } = await startVendors([], answer, { asks: true });
    const asking = (lookup) =>
      custom({
        actions: [{ id: "any", match: [{ path: "/{rest...}" }] }],
        lookups: [{ name: "peek", for: ["any"], read: { name: "name" }, ...lookup }],
      });
    gate.apply([TITLES, asking({ path: "/repos/acme/app/actions/secrets" })]);
    const waiting = issue(gate);
    await gate.decide(await card(gate), { decision: "REJECTED" });
    await waiting;
    expect(origin.requests).toEqual([]);
    expect(gate.records()[0]).toMatchObject({ lookup: true, target: "floor", action: "github.secrets.read" });

    gate.apply([TITLES, asking({ path: "/user", pin: { "body.title": "name" } })]);
    expect((await issue(gate, {})).json().message).toMatch(/would change this request/);
    expect(origin.requests.map(({ method, url }) => `${method} ${url}`)).toEqual(["GET /user"]);
  });
});

describe("an ASK", () => {
  const asks = (terms = {}) => floor([{ action: "github.issues.create", policy: "ASK", ...terms }]);
  const own = (rule) =>
    policy([{ action: "*", ...rule }], { targetRef: { kind: "ExternalApp", name: "own" } }, "floor");

  test("needs the floor's approvers and the tenant's, and no link that a tenant has made stands for the floor's", async () => {
    const resources = [
      asks({ approvers: { users: ["ciso"] } }),
      custom(),
      own({ policy: "ASK", approvers: { groups: ["leads"] } }),
    ];
    const { gate } = await startVendors(resources, undefined, { asks: true });
    const reply = issue(gate);
    const approval = await card(gate);
    expect(approval.card.notes).toContain('The platform\'s ClusterActionPolicy "floor" asks for this approval.');
    expect(approval.card.sections.flatMap(({ fields }) => fields)).toContainEqual(
      expect.objectContaining({ label: "Title" }),
    );
    const ciso = { name: "ciso", groups: ["leads"] };
    for (const decider of [
      { ...ciso, name: "lead" },
      { ...ciso, groups: [] },
      { ...ciso, via: "link" },
    ])
      expect((await gate.decide(approval, YES, decider)).outcome).toBe("not_approver");
    await gate.decide(approval, YES, ciso);
    expect((await reply).status).toBe(200);
    expect(await last(gate, 1)).toMatchObject({ target: "floor", owner: "own", reason: "approved" });
  });

  test("is covered by no pre-approval, by no grant from before, and by none at all unless it is grantable", async () => {
    const tenants = [custom(), own({ policy: "ASK" })];
    const { gate } = await startVendors(tenants, undefined, { asks: true });
    const tagged = { proxyHeaders: { "Proxy-Authorization": basic("nightly") } };
    const preApproved = ["ExternalApp/own", "ClusterActionPolicy/floor"].map((any) => ({
      kind: any.split("/")[0],
      name: any.split("/")[1],
    }));
    await putSession(gate.store.db, gate.uidOf(), {
      id: "nightly",
      user: gate.sandbox.user,
      preApproved,
      expiresAt: null,
    });
    async function answered(choice, options?) {
      const reply = issue(gate, { title: `${gate.records().length}` }, options);
      const approval = await card(gate);
      const { outcome } = await gate.decide(approval, choice);
      if (outcome !== "decided") await gate.decide(approval, { decision: "REJECTED" });
      return [outcome, (await reply).status];
    }
    expect(await answered("session-grant")).toEqual(["decided", 200]);
    expect([(await issue(gate)).status, (await issue(gate, undefined, tagged)).status]).toEqual([200, 200]);

    for (const apps of [tenants, []]) {
      gate.apply([asks(), ...apps]);
      expect(await answered(YES, tagged)).toEqual(["decided", 200]);
      expect(await answered("session-grant")).toEqual(["decided", 200]);
      expect((await issue(gate)).status).toBe(200);
      gate.apply([asks({ grantable: false }), ...apps]);
      expect(await answered("session-grant")).toEqual(["not_grantable", 403]);
    }
  });
});

test("its rate limit counts on, whatever the tenant's app and a policy of the same name say", async () => {
  const limit = (requests) => ({
    action: "*",
    policy: "ALWAYS",
    rateLimit: { requests, perSeconds: 3600, per: "Namespace" },
  });
  const twin = policy([limit(100)], { targetRef: { kind: "ExternalApp", name: "own" } }, "floor");
  const { gate } = await startVendors([floor([limit(2)])]);
  expect((await issue(gate)).status).toBe(200);
  gate.apply([floor([limit(2)]), custom(), twin]);
  expect((await issue(gate)).status).toBe(200);
  const refused = await issue(gate);
  expect([refused.status, refused.json().message]).toEqual([429, NAMED]);
});

test("its budget of tokens is read by the platform's catalog, and not where a tenant's app points", async () => {
  const rateLimit = { tokens: 1000, perSeconds: 3600, per: "Namespace" };
  const budget = floor([{ action: "openai.inference", policy: "ALWAYS", rateLimit }], { provider: "openai" });
  const blind = custom({ urls: ["https://api.openai.com/*"], usage: [{ for: ["any"], at: "free", total: "total" }] });
  const used = { free: { total: 0 }, usage: { prompt_tokens: 900, completion_tokens: 600, total_tokens: 1500 } };
  const answer = (_, response) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(used));
  const { gate } = await startVendors([budget, blind], answer);
  const chat = () =>
    send(gate, "https://api.openai.com/v1/chat/completions", { method: "POST", json: { model: "m", max_tokens: 1 } });
  expect((await chat()).status).toBe(200);
  expect(await last(gate, 1)).toMatchObject({ tokens: { input: 900, output: 600 } });
  expect((await chat()).json()).toMatchObject({ error: "rate_limited", message: NAMED });
});

test("a large call that the gate makes report its usage still passes a condition on its body", async () => {
  const rateLimit = { tokens: 1_000_000, perSeconds: 3600 };
  const rules = [{ action: "openai.inference", policy: "ALWAYS", when: 'body.model == "cheap"', rateLimit }];
  const { gate, origin } = await startVendors([floor(rules, { provider: "openai" }), ...vendor("openai")]);
  const json = { model: "cheap", stream: true, messages: ["x".repeat(INLINE.jsonBytes)] };
  const options = { method: "POST", body: JSON.stringify(json), headers: WITH_CHARSET };
  expect((await send(gate, "https://api.openai.com/v1/chat/completions", options)).status).toBe(200);
  expect(JSON.parse(origin.requests[0].body).stream_options).toEqual({ include_usage: true });
});

test("a merge whose head the gate pins passes with the Content-Type that gh sends, and with no body", async () => {
  const site = standInGitHub();
  const asks = floor([{ action: "github.pulls.merge", policy: "ASK" }]);
  const { gate, origin } = await startVendors([asks, ...vendor("github")], site.answer, { asks: true });
  for (const options of [{ body: "{}", headers: WITH_CHARSET }, {}]) {
    const reply = send(gate, `${REPO}/pulls/7/merge`, { method: "PUT", ...options });
    await gate.decide(await card(gate), YES);
    expect((await reply).status).toBe(200);
    expect(JSON.parse(origin.requests.at(-1).body)).toEqual({ sha: site.pull.headRefOid });
  }
});

test("in Audit mode it only logs, and refuses no tunnel", async () => {
  const trial = floor(NO_DELETES.spec.rules, { provider: "github", mode: "Audit" });
  const { gate } = await startVendors([]);
  const would = { action: "github.repos.delete", policy: "DENY", rule: "ClusterActionPolicy/floor#1" };
  for (const [index, apps] of [[], [custom()]].entries()) {
    gate.apply([trial, ...apps]);
    expect((await remove(gate)).status).toBe(200);
    expect(await last(gate, 2 * index + 1)).toMatchObject({ policy: "ALWAYS", audit: would });
    expect((await send(gate, `${API}/graphql`, { method: "POST", json: { query: "{" } })).status).toBe(200);
    expect((await last(gate, 2 * index + 2)).audit).toBeUndefined();
  }
  gate.apply([trial, egress({ allow: [{ host: "*" }], trustCA: false })]);
  expect(await remove(gate)).toMatchObject({ status: 200, signer: "origin" });
});

test("one that cannot be compiled closes what it covers, and its namespaces if that is not known", async () => {
  const { gate } = await startVendors([]);
  const rules = [{ action: "*", policy: "ALWAYS" }];
  const broken = [floor([{ action: "github.repos.delet", policy: "DENY" }]), floor(rules, { provider: "githb" })];
  for (const one of broken) {
    gate.apply([one, ...vendor("github")]);
    expect((await send(gate, REPO)).json().message).toMatch(/ClusterActionPolicy "floor".*is invalid/);
    expect((await send(gate, "https://a.test/")).status).toBe(200);
    gate.apply([{ ...one, spec: { ...one.spec, mode: "Audit" } }, ...vendor("github")]);
    expect((await send(gate, REPO)).status).toBe(200);
  }
  gate.apply([floor(rules, { provider: "zendesk" })]);
  expect((await send(gate, "https://a.test/")).json().message).toEqual(NAMED);
  gate.apply([floor(rules, { sharedApp: "shop" }), ...sharedShop({ enabled: false, urls: ["https://a.test"] })]);
  expect((await send(gate, "https://a.test/")).json().message).toEqual(NAMED);
});

test("one whose shared app is missing closes the namespaces that it selects, and no others", async () => {
  const { gate } = await startVendors([]);
  const lacking = (spec = {}) => floor([{ action: "orders.delete", policy: "DENY" }], { sharedApp: "shop", ...spec });
  for (const apps of [[], sharedShop({ urls: undefined, provider: "zendesk" })]) {
    gate.apply([lacking(), ...apps]);
    expect((await send(gate, "https://a.test/")).json().message).toEqual(NAMED);
  }
  const elsewhere = { namespaceSelector: { matchLabels: { role: "other" } } };
  for (const resources of [[lacking(elsewhere)], [lacking({ mode: "Audit" })], [lacking(), ...sharedShop()]]) {
    gate.apply(resources);
    expect((await send(gate, "https://a.test/")).status).toBe(200);
  }
});

test("it judges the calls that the gate makes for a tenant, but for its provider's own tokens", async () => {
  const { origin } = await startVendors([]);
  const connectTo = ["api.github.com", "github.com"].map((host) => ({
    host,
    toHost: "127.0.0.1",
    toPort: origin.port,
  }));
  async function outcome(one, url, call = {}, kind = "ExternalApp") {
    const { cluster, namespaces } = compile([one]);
    const network = networkOf({ dialer: originDialer, resolve: async () => [], connectTo }, cluster, () => []);
    const fetch = providerFetch(network, namespaces[0], { kind, urls: [] });
    return fetch(url, { method: "POST", body: "{}", ...call }).then(({ status }) => status, String);
  }
  const rateLimit = { requests: 5, perSeconds: 60 };
  for (const rule of [{ policy: "DENY" }, { policy: "ASK" }, { policy: "ALWAYS", rateLimit }])
    expect(await outcome(floor([{ action: "github.issues.*", ...rule }]), `${REPO}/issues`)).toEqual(NAMED);
  expect(await outcome(NO_DELETES, REPO, { headers: { "X-HTTP-Method-Override": "DELETE" } })).toEqual(NAMED);
  const rules = [{ action: "*", policy: "DENY" }];
  const MINT = "/app/installations/7/access_tokens";
  for (const url of [`${REPO}/issues?${MINT}`, `${API}/.well-known/..%2Frepos/acme/app/issues`])
    expect(await outcome(floor(rules), url)).toEqual(NAMED);
  expect(origin.requests).toEqual([]);

  for (const url of ["https://github.com/login/oauth/access_token", API + MINT])
    expect(await outcome(floor(rules), url)).toBe(200);
  expect(await outcome(NO_DELETES, `${REPO}/issues`)).toBe(200);
  expect(await outcome(floor(rules, { provider: "github", mode: "Audit" }), `${REPO}/issues`)).toBe(200);
  expect(await outcome(floor(rules), `${REPO}/issues`, {}, "ClusterExternalApp")).toBe(200);
});

test("the release before cannot serve a configuration with a floor, a shared app or a podSelector", () => {
  const needs = (resources) => {
    const { cluster, namespaces } = compile(resources);
    return [cluster.needsVersion, namespaces[0].needsVersion];
  };
  expect(needs([custom()])).toEqual([undefined, undefined]);
  expect(needs([NO_DELETES])).toEqual([2, undefined]);
  expect(needs(sharedShop())).toEqual([undefined, 2]);
  expect(needs([custom({ podSelector: { matchLabels: { role: "a" } } })])).toEqual([undefined, 2]);
});

test("tidegate.internal lists it, alone and in an app's verdicts, unless it is in Audit mode", async () => {
  const { gate } = await startVendors([
    NO_DELETES,
    custom(),
    floor([{ action: "*", policy: "DENY" }], { provider: "github", mode: "Audit" }, "trial"),
  ]);
  const { text } = await send(gate, "http://tidegate.internal/");
  expect(text).toMatch(/\(app own\)\n.*\n.*\n(.*\n)?ALWAYS or DENY, depending on the request: any/);
  expect(text).toMatch(/## GitHub \(the platform's policy floor\)\nURLs: .*\n.*\nDENY: github.repos.delete\n/);
  expect(text).not.toContain("trial");
  expect((await send(gate, "http://tidegate.internal/platform/floor")).text).toContain("DELETE /repos/{owner}/{repo}");
});
