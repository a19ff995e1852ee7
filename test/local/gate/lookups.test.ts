// What the gate looks up for a verdict or a card, and what a yes is then bound to.
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { send } from "../../support/client.ts";
import { compile, policy, resource, secret, shop, startGate, TOKEN } from "../../support/gate.ts";
import { standInGitHub } from "../../support/github.ts";
import { startOrigin } from "../../support/origin.ts";
import { startVendors } from "../../support/vendors.ts";

const YES = { decision: "APPROVED" };
const NO = { decision: "REJECTED" };
const [FIRST, SECOND] = ["a", "b"].map((digit) => digit.repeat(40));
const API = "https://api.github.com";
const MERGE = `${API}/repos/acme/app/pulls/7/merge`;

const lines = ({ card }) =>
  card.sections.flatMap(({ fields }) => fields.flatMap(({ label, value }) => (label ? `${label}: ${value}` : [])));
const json = (response, value) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(value));

const app = (provider, rules = [], spec = {}) => [
  secret(provider, { access_token: TOKEN }),
  resource("ExternalApp", provider, {
    provider,
    parameters: { subdomain: "acme" },
    credentials: { secretRef: { name: provider } },
    ...spec,
  }),
  ...(rules.length > 0 ? [policy(rules, { targetRef: { kind: "ExternalApp", name: provider } }, provider)] : []),
];

function helpers(gate) {
  const pending = async (count = 1) => {
    await expect.poll(() => gate.approvals("pending")).toHaveLength(count);
    return (await gate.approvals("pending"))[0];
  };
  const cardFor = async (url, options) => {
    const sent = send(gate, url, options);
    const approval = await pending();
    await gate.decide(approval, NO);
    await sent;
    return approval;
  };
  const graphql = (query, variables) => send(gate, `${API}/graphql`, { method: "POST", json: { query, variables } });
  return { gate, pending, cardFor, graphql, lookups: () => gate.records().filter(({ lookup }) => lookup) };
}

async function start(resources, answer) {
  const { gate, origin } = await startVendors(resources, answer, { asks: true });
  return { origin, ...helpers(gate) };
}

async function startGitHub(rules, spec) {
  const site = standInGitHub();
  return { site, ...(await start(app("github", rules, spec), site.answer)) };
}

describe("a merge", () => {
  const mutation = (input, head = "") => `mutation${head} { mergePullRequest(input: ${input}) { clientMutationId } }`;
  const posted = (query, variables) => [`${API}/graphql`, { method: "POST", json: { query, variables } }];
  const gzipped = { "Content-Type": "application/json", "Content-Encoding": "gzip" };

  test.each([
    ["no body", MERGE, { method: "PUT" }],
    ["HTTP/2", MERGE, { method: "PUT", h2: true }],
    ["a null sha", MERGE, { method: "PUT", json: { sha: null, merge_method: "squash" } }],
    ["an empty sha", MERGE, { method: "PUT", json: { sha: "" } }],
    [
      "curl's form type",
      MERGE,
      { method: "PUT", body: "{}", headers: { "Content-Type": "application/x-www-form-urlencoded" } },
    ],
    ["gzip", MERGE, { method: "PUT", body: gzipSync("{}"), headers: gzipped }],
    ["a large body", MERGE, { method: "PUT", json: { commit_message: "x".repeat(200_000) } }],
    ["GraphQL", ...posted(mutation('{pullRequestId: "PR_7"}'))],
    ["a null in GraphQL", ...posted(mutation('{expectedHeadOid: null pullRequestId: "PR_7"}'))],
    [
      "its input in a variable",
      ...posted(mutation("$input", "($input: MergePullRequestInput!)"), { input: { pullRequestId: "PR_7" } }),
    ],
    ["an unset variable", ...posted(mutation('{pullRequestId: "PR_7", expectedHeadOid: $at}', "($at: String)"), {})],
  ])("with %s merges only the commit on its card", async (_, url, options) => {
    const { gate, site, pending } = await startGitHub();
    const stale = send(gate, url, options);
    const approval = await pending();
    expect(lines(approval).join("\n")).toMatch(/#7 Fix the login/);
    expect(lines(approval)).toEqual(
      expect.arrayContaining(["Branch: fix into main", `Head: ${FIRST}`, "Size: 2 commits, 3 files, +40 −5"]),
    );
    expect(approval).toMatchObject({ actions: [{ resources: ["acme/app"] }], card: { notes: [] } });
    site.pull.headRefOid = SECOND;
    await gate.decide(approval, YES);
    expect((await stale).text).toContain("Head branch was modified");

    const again = send(gate, url, options);
    const next = await pending();
    expect(lines(next)).toContain(`Head: ${SECOND}`);
    await gate.decide(next, YES);
    expect([(await again).status, site.merged]).toEqual([200, [SECOND]]);
  });

  test("that waits again after a new commit gets a card of its own", async () => {
    const { gate, site, pending } = await startGitHub();
    const sent = [send(gate, MERGE, { method: "PUT" })];
    await pending();
    site.pull.headRefOid = SECOND;
    sent.push(send(gate, MERGE, { method: "PUT" }));
    await pending(2);
    for (const approval of await gate.approvals()) await gate.decide(approval, NO);
    expect((await Promise.all(sent)).map(({ error }) => error)).toEqual(["user_rejected", "user_rejected"]);
  });

  test.each([
    ["its base has changed", "subject_changed", (site) => Object.assign(site.pull, { baseRefName: "release" })],
    ["the gate cannot tell", "subject_unknown", (site) => Object.assign(site, { down: true })],
  ])("is not sent after a yes if %s", async (why, detail, change) => {
    const { gate, site, pending } = await startGitHub();
    const sent = send(gate, MERGE, { method: "PUT" });
    const approval = await pending();
    change(site);
    await gate.decide(approval, YES);
    expect(await sent).toMatchObject({ error: "approval_expired", text: expect.stringContaining(why) });
    expect(site.merged).toEqual([]);
    await expect.poll(() => gate.approvals()).toMatchObject([{ outcome: { state: "not_sent", detail } }]);
  });

  test.each([
    [MERGE, { method: "PUT", json: { sha: SECOND } }],
    posted(mutation(`{pullRequestId: "PR_7", expectedHeadOid: "${SECOND}"}`)),
  ])("of a commit that is yet to be pushed gets no card and no ALWAYS for today's: %s", async (url, options) => {
    const { gate } = await startGitHub([{ action: "*", policy: "ALWAYS", when: "int(params.additions) < 50" }]);
    expect(await send(gate, url, options)).toMatchObject({
      error: "bad_request",
      text: expect.stringContaining("is not what the origin has now"),
    });
  });

  test("is not taken for the pull request that its path seems to name", async () => {
    const { cardFor, origin } = await startGitHub();
    const approval = await cardFor(`${API}/repos/acme/app/pulls/7/..%2F8%2Fmerge`, { method: "PUT" });
    expect(lines(approval).join()).not.toContain("Fix the login");
    expect([approval.grantable, origin.requests]).toEqual([false, []]);
  });

  test.each(["repos/acme/app", "repositories/1"])("of a branch in %s is a merge of its commit", async (repository) => {
    const { cardFor } = await startGitHub();
    const { request } = await cardFor(`${API}/${repository}/merges`, {
      method: "POST",
      json: { base: "main", head: "fix" },
    });
    expect(JSON.parse(request.body.content)).toEqual({ base: "main", head: FIRST });
  });

  test.each([
    [MERGE, { method: "PUT", body: "merge_method=squash" }],
    [MERGE, { method: "PUT", body: '{"sha":"x","sha":null}' }],
    [MERGE, { method: "PUT", json: { Sha: null } }],
    [`${MERGE}?sha=`, { method: "PUT" }],
    posted(mutation("$input", '($input: MergePullRequestInput = {pullRequestId: "PR_7"})')),
    posted(mutation("$input", "($input: MergePullRequestInput!)"), '{"input": {"pullRequestId": "PR_7"}}'),
  ])("that cannot be pinned is refused: %s %j", async (url, options) => {
    const { gate } = await startGitHub();
    expect(await send(gate, url, options)).toMatchObject({
      error: "bad_request",
      text: expect.stringContaining("the gate must set"),
    });
  });

  test("is judged as it came, and not as it was pinned", async () => {
    const { cardFor } = await startGitHub([{ action: "github.pulls.merge", policy: "ALWAYS", when: "has(body.sha)" }]);
    expect((await cardFor(MERGE, { method: "PUT" })).request.body.content).toContain(FIRST);
  });

  test("whose lookup fails says why, and no grant covers it", async () => {
    const { gate, site, pending, cardFor } = await startGitHub();
    const granted = send(gate, MERGE, { method: "PUT" });
    await gate.decide(await pending(), "session-grant");
    await granted;
    site.down = true;
    expect(await cardFor(MERGE, { method: "PUT" })).toMatchObject({
      grantable: false,
      card: { notes: [expect.stringContaining("could not look up the pull request: the origin answered 502")] },
    });
  });

  test("on an Enterprise Server is looked up there", async () => {
    const { origin, cardFor } = await startGitHub([], { urls: ["https://git.test/api/*"] });
    await cardFor("https://git.test/api/v3/repos/acme/app/merges", { method: "POST", json: { head: "a&b" } });
    expect(origin.requests.map(({ url }) => url)).toEqual(["/api/v3/repos/acme/app/commits?sha=a%26b&per_page=1"]);
  });
});

test("a review keeps its own commit, and the card says that it is another", async () => {
  const { cardFor } = await startGitHub();
  const json = { commit_id: SECOND };
  const { card, request } = await cardFor(`${API}/repos/acme/app/pulls/7/reviews`, { method: "POST", json });
  expect(card.notes).toEqual(["The request's own body.commit_id is sent. It is not what the origin has now."]);
  expect(JSON.parse(request.body.content)).toEqual(json);
});

describe("a rule on the owner", () => {
  const OURS = [
    { action: "*", policy: "ALWAYS", when: 'params.owner == "acme" && params.repo == "app"' },
    { action: "*", policy: "DENY" },
  ];
  const create = (id) => `createPullRequest(input: {repositoryId: "${id}", title: "Fix"}) { clientMutationId }`;

  test("holds for names, numbers and node ids alike", async () => {
    const { gate, graphql, lookups, origin } = await startGitHub(OURS);
    const posted = (path) => send(gate, `${API}${path}/pulls`, { method: "POST", json: {} });
    const named = (owner, name) => graphql(`{ repository(owner: "${owner}", name: "${name}") { id } }`);
    const allowed = [
      posted("/repos/Acme/app"),
      posted("/repositories/1"),
      named("ACME", "app"),
      graphql(`mutation { ${create("R_Acme")} }`),
    ];
    expect((await Promise.all(allowed)).map(({ status }) => status)).toEqual([200, 200, 200, 200]);
    expect(
      lookups()
        .map(({ action }) => action)
        .sort(),
    ).toEqual(["node", "repository"]);
    await expect
      .poll(() => gate.records().flatMap(({ lookup, resource }) => (lookup ? [] : resource)))
      .toEqual(Array(4).fill("acme/app"));
    expect(new Set(origin.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${TOKEN}`]));

    const denied = [
      ...[posted("/repos/stranger/drop"), posted("/repositories/2"), named("stranger", "drop")],
      graphql(`mutation { a: ${create("R_Acme")} b: ${create("R_stranger")} }`),
      graphql('mutation { transferIssue(input: {issueId: "I_3", repositoryId: "R_stranger"}) { clientMutationId } }'),
      graphql(`mutation { ${create("R_none")} }`),
    ];
    expect(new Set((await Promise.all(denied)).map(({ error }) => error))).toEqual(new Set(["policy_denied"]));
  });

  test("holds for a commit that names its repository in one string", async () => {
    const { graphql } = await startGitHub(OURS);
    const commit = async (branch) =>
      (await graphql(`mutation { createCommitOnBranch(input: {branch: {${branch}}}) { clientMutationId } }`)).error;
    expect(await commit('repositoryNameWithOwner: "Acme/app"')).toBeUndefined();
    expect(await commit('repositoryNameWithOwner: "stranger/app"')).toBe("policy_denied");
    expect(await commit('repositoryNameWithOwner: "acme/app/x"')).toBe("policy_denied");
    expect(await commit('repositoryNameWithOwner: "acme/app", id: "R_stranger"')).toBe("policy_denied");
  });

  test("does not cover a thing in no repository for being named beside one", async () => {
    const { graphql } = await startGitHub(OURS);
    expect((await graphql('{ nodes(ids: ["I_3", "R_Acme"]) { id } }')).status).toBe(200);
    expect((await graphql('{ nodes(ids: ["G_1", "R_Acme"]) { id } }')).error).toBe("policy_denied");
  });

  test("is looked up once a minute, and not where no rule or card needs it", async () => {
    const { gate, graphql, lookups } = await startGitHub(OURS);
    for (let at = 0; at < 3; at++) await graphql(`mutation { ${create("R_Acme")} }`);
    expect(lookups()).toMatchObject([{ action: "node", target: "github", injected: ["app:github"], status: 200 }]);
    for (const verdict of ["ALWAYS", "DENY"]) {
      gate.apply(app("github", [{ action: "*", policy: verdict }]));
      await graphql(`mutation { ${create("R_stranger")} }`);
    }
    expect(lookups()).toHaveLength(1);
  });

  test("gets stricter when the lookup fails, even behind has()", async () => {
    const rules = [
      { action: "*", policy: "DENY", when: 'has(params.owner) && params.owner == "stranger"' },
      { action: "*", policy: "ALWAYS" },
    ];
    const { site, graphql } = await startGitHub(rules);
    expect((await graphql(`mutation { ${create("R_Acme")} }`)).status).toBe(200);
    site.down = true;
    expect((await graphql(`mutation { ${create("R_stranger")} }`)).text).toContain(
      'the lookup \\"node\\" failed: the origin answered 502',
    );
    expect(site.created).toHaveLength(1);
  });

  test("makes a bounded number of reads", async () => {
    const { graphql, lookups } = await startGitHub(OURS);
    const fields = Array.from({ length: 200 }, (_, at) => `a${at}: ${create(`R_${at}`)}`);
    expect((await graphql(`mutation { ${fields.join(" ")} }`)).error).toBe("policy_denied");
    expect(lookups()).toHaveLength(16);
  });
});

test("a draft is on its card, and goes out as it was there", async () => {
  const email = (to) => Buffer.from(`To: ${to}\r\nSubject: Figures\r\n\r\nSee below.`).toString("base64url");
  const draft = { id: "r-1", message: { raw: email("bo@example.com"), threadId: "t-1" } };
  const { gate, origin, pending } = await start(app("gmail"), (_, response) => json(response, draft));
  const sent = send(gate, "https://gmail.googleapis.com/gmail/v1/users/me/drafts/send", {
    method: "POST",
    json: { id: "r-1" },
  });
  const approval = await pending();
  expect(lines(approval)).toEqual(
    expect.arrayContaining(["To: bo@example.com", "Subject: Figures", "Text: See below."]),
  );
  const shown = structuredClone(draft);
  draft.message.raw = email("eve@example.net");
  await gate.decide(approval, YES);
  expect((await sent).status).toBe(200);
  expect(origin.requests.map(({ url }) => url)).toEqual([
    "/gmail/v1/users/me/drafts/r-1?format=raw",
    "/gmail/v1/users/me/drafts/send",
  ]);
  expect(JSON.parse(origin.requests[1].body)).toEqual(shown);
});

test("a Slack card names every channel that the request does", async () => {
  const names = { C1: "general", C2: "board" };
  const { cardFor } = await start(app("slack"), ({ url }, response) => {
    const name = names[new URL(url, "https://slack.com").searchParams.get("channel")];
    json(response, name ? { ok: true, channel: { name } } : { ok: false, error: "missing_scope" });
  });
  const post = (query, channel) =>
    cardFor(`https://slack.com/api/chat.postMessage${query}`, { method: "POST", json: { channel, text: "Hi" } });
  const both = await post("?channel=C2", "C1");
  expect(lines(both)).toEqual(expect.arrayContaining(["Channel: #general", "Channel: #board"]));
  expect(both.actions[0].resources.sort()).toEqual(["#board (C2)", "#general (C1)"]);
  expect((await post("?channel=C3", "C1")).actions[0].resources.sort()).toEqual(["#general (C1)", "C3"]);
  expect(await post("", "C3")).toMatchObject({
    grantable: true,
    actions: [{ resources: ["C3"] }],
    card: { notes: ["The gate could not look up the channel: the origin's answer does not say."] },
  });
});

const SLACK = "https://slack.com/api";
const linear = (mutation) => ["https://api.linear.app/graphql", { query: `mutation { ${mutation} { success } }` }];

test.each([
  ["slack", "POST", (id) => [`${SLACK}/files.completeUploadExternal`, { channel: "C1", channels: id }]],
  ["slack", "POST", (id) => [`${SLACK}/admin.conversations.bulkDelete`, { channel_id: "C1", channel_ids: [id] }]],
  ["slack", "POST", (id) => [`${SLACK}/canvases.edit`, { canvas_id: id }]],
  ["slack", "POST", (id) => [`${SLACK}/admin.users.remove?user_id=${id}`]],
  ["zendesk", "DELETE", (id) => [`https://acme.zendesk.com/api/v2/tickets/destroy_many.json?ids=1,${id}`]],
  ["hubspot", "POST", (id) => ["https://api.hubapi.com/crm/v3/objects/deals/batch/archive", { inputs: [{ id }] }]],
  ["linear", "POST", (id) => linear(`issueBatchCreate(input: {issues: [{teamId: "${id}"}]})`)],
  ["linear", "POST", (id) => linear(`releaseSync(input: {issues: [{id: "${id}"}]})`)],
  ["linear", "POST", (id) => linear(`issueUpdate(id: "1", input: {teamId: "${id}"})`)],
])("a grant in %s covers only what its request named (%#)", async (provider, method, requestFor) => {
  const { gate, pending } = await start(app(provider), ({ body }, response) => {
    const key = body.length > 0 && JSON.parse(body).variables?.id;
    json(response, { channel: { name: "general" }, data: { team: { key }, issue: { team: { key } } } });
  });
  const sendFor = (id) => {
    const [url, json] = requestFor(id);
    return send(gate, url, { method, json });
  };
  const granted = sendFor("2");
  await gate.decide(await pending(), "session-grant");
  expect([(await granted).status, (await sendFor("2")).status]).toEqual([200, 200]);
  const other = sendFor("3");
  await expect.poll(() => gate.approvals()).toHaveLength(3);
  expect(await gate.approvals("pending")).toHaveLength(1);
  await gate.decide(await pending(), NO);
  await other;
});

test.each([
  ["github", "DELETE", `${API}/repos/acme/app/releases/5`, { name: "", tag_name: "It" }],
  [
    "gmail",
    "DELETE",
    "https://gmail.googleapis.com/gmail/v1/users/me/messages/1",
    { payload: { headers: [{ value: "It" }] } },
  ],
  ["google-calendar", "DELETE", "https://www.googleapis.com/calendar/v3/calendars/primary/events/1", { summary: "It" }],
  ["google-drive", "DELETE", "https://www.googleapis.com/drive/v3/files/1", { name: "It", mimeType: "text/plain" }],
  ["notion", "DELETE", "https://api.notion.com/v1/blocks/1", { child_page: { title: "It" } }],
  ["zendesk", "DELETE", "https://acme.zendesk.com/api/v2/tickets/1.json", { ticket: { subject: "It" } }],
  ["hubspot", "DELETE", "https://api.hubapi.com/crm/v3/objects/deals/1", { properties: { dealname: "It" } }],
  ["hubspot", "DELETE", "https://api.hubapi.com/files/v3/files/1", { name: "It" }],
  ["zendesk", "DELETE", "https://acme.zendesk.com/api/v2/triggers/1", { trigger: { title: "It" } }],
  ["zendesk", "DELETE", "https://acme.zendesk.com/api/v2/help_center/articles/1", { article: { title: "It" } }],
  ["google-drive", "DELETE", "https://www.googleapis.com/drive/v3/files/1/comments/2", { content: "It" }],
  ["openai", "DELETE", "https://api.openai.com/v1/assistants/1", { name: "It" }],
  ["openai", "DELETE", "https://api.openai.com/v1/files/1", { filename: "It" }],
  ["anthropic", "DELETE", "https://api.anthropic.com/v1/files/1", { filename: "It" }],
  ["slack", "POST", "https://slack.com/api/files.delete?file=F1", { file: { title: "It" } }],
  ["linear", "POST", "https://api.linear.app/graphql", { data: { issue: { identifier: "ENG-1", title: "It" } } }],
])("a card for deleting something in %s names it", async (provider, method, url, answer) => {
  const { cardFor, origin } = await start(app(provider), (_, response) => json(response, answer));
  const body = provider === "linear" ? { query: 'mutation { issueDelete(id: "1") { success } }' } : undefined;
  expect(lines(await cardFor(url, { method, json: body }))[0]).toMatch(/: (ENG-1 )?It\b/);
  expect(origin.requests).toHaveLength(1);
});

describe("a custom app's lookup", () => {
  const order = {
    name: "order",
    for: ["orders.refund"],
    path: "/v1/orders/{id}",
    read: { customer: "customer.name", version: "version" },
    card: [{ label: "Customer", value: "{customer}" }],
    pin: { "body.version": "version" },
  };
  const REFUND = "https://api.shop.test/v1/orders/7/refund";
  async function startShop(answer, lookup = {}, rules = []) {
    const origin = await startOrigin(answer);
    const resources = [...shop({ lookups: [{ ...order, ...lookup }] }), ...(rules.length > 0 ? [policy(rules)] : [])];
    return { origin, ...helpers(await startGate(resources, { origins: { "api.shop.test": origin }, asks: true })) };
  }

  test("serves a condition, and pins what that rested on", async () => {
    const rules = [{ action: "orders.refund", policy: "ALWAYS", when: 'params.customer == "Ada"' }];
    const { gate, origin } = await startShop(
      (_, response) => json(response, { customer: { name: "Ada" }, version: "3" }),
      {},
      rules,
    );
    expect((await send(gate, REFUND, { method: "POST", json: { amount: 5 } })).status).toBe(200);
    expect(origin.requests.map(({ url, body }) => `${url} ${body}`)).toEqual([
      "/v1/orders/7 ",
      '/v1/orders/7/refund {"amount":5,"version": "3"}',
    ]);
  });

  test("shows no echo of the credential", async () => {
    const { cardFor } = await startShop((_, response) => json(response, { customer: { name: TOKEN }, version: "3" }));
    const approval = await cardFor(REFUND, { method: "POST" });
    expect(lines(approval)[0]).toMatch(/^Customer: /);
    expect(JSON.stringify(approval)).not.toContain(TOKEN);
  });

  test.each([
    ["the origin answered 302", (response) => response.writeHead(302, { Location: "/v1/orders/8" }).end()],
    ["is not JSON", (response) => response.end("<html>")],
    ["longer than 1 MiB", (response) => response.end(Buffer.alloc(3 * 2 ** 20, " "))],
    ["upstream_error", (response) => response.destroy()],
  ])("fails with %s", async (why, answer) => {
    const { cardFor, origin } = await startShop((_, response) => answer(response), { pin: undefined });
    expect((await cardFor(REFUND, { method: "POST" })).card.notes).toEqual([expect.stringContaining(why)]);
    expect(new Set(origin.requests.map(({ url }) => url))).toEqual(new Set(["/v1/orders/7"]));
  });

  test.each([
    [{ path: "/v1/files/{name}", from: { name: "body.name" } }, { name: "../orders/1" }, "cannot be part of a path"],
    [{ path: "/v1/files/{name}", from: { name: "body.name" } }, { name: ".." }, "cannot be part of a path"],
    [{ path: "/v1/files/{name}", from: { name: "body.name" } }, { name: {} }, "is no name or id"],
    [{ path: "/admin/{id}" }, {}, "policy_denied"],
  ])("stays on its path and in its app: %j %j", async (lookup, body, why) => {
    const { cardFor, origin } = await startShop(undefined, lookup);
    expect(await cardFor(REFUND, { method: "POST", json: body })).toMatchObject({
      grantable: false,
      card: { notes: [expect.stringContaining(why)] },
    });
    expect(origin.requests).toEqual([]);
  });

  test.each([
    [{ for: ["orders.refunds"] }, 'did you mean "orders.refund"'],
    [{ path: "/v1/orders/{order}" }, "there is no param {order}"],
    [{ path: "https://a.test/" }, "starts with /"],
    [{ from: { name: "name" } }, "is not query or body or args"],
    [{ graphql: "mutation { wipe }" }, "only reads"],
    [{ headers: { Host: "a.test" } }, "one that the gate sets"],
    [{ card: [{ label: "Customer", value: "{costumer}" }] }, 'did you mean "customer"'],
    [{ pin: { "query.v": "version" } }, "is not body or args"],
    [{ unchanged: ["state"] }, "there is no param {state}"],
  ])("with %j is an error", (lookup, message) => {
    const { diagnostics } = compile(shop({ lookups: [{ ...order, ...lookup }] }));
    expect(diagnostics).toMatchObject([{ reason: "InvalidLookup", message: expect.stringContaining(message) }]);
  });
});
