// Every route against every kind of caller. The routes come from the server, so a new one fails here until it has a row.
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { AuditWriter } from "../../../lib/audit/audit-writer.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { action, createWorld } from "../approvals/suite/world.ts";
import { byLink, byOidc, call } from "./people.ts";

const backend = pgliteBackend();

/** It is in all that is Ada's, and in no request of another caller. */
const HERS = "adas-own";
const N = "/v1/namespaces/{namespace}";

/**
 * `permission` is what RBAC is asked for. `neighbour` is the answer to another user of the namespace, 403 unless given.
 * `shows` routes answer a permitted caller with something of Ada's. The others answer `status`, or else 200.
 */
const ROUTES = {
  "GET /v1/me": { open: true },
  "GET /v1/namespaces": { open: true },
  "GET /v1/events": { open: true, shows: true },
  "GET /v1/audit": { permission: "list audit", everywhere: true, shows: true },
  "POST /v1/links": { open: true, tokensOnly: true },
  [`GET ${N}/approvals`]: { permission: "list approvals", neighbour: 200, shows: true },
  [`GET ${N}/approvals/{id}`]: { permission: "get approvals", neighbour: 404, shows: true },
  [`GET ${N}/approvals/{id}/body`]: { permission: "get approvals", neighbour: 404, shows: true },
  [`POST ${N}/approvals/{id}/decision`]: {
    permission: "create approvals/decision",
    neighbour: 404,
    shows: true,
    body: { decision: "APPROVED" },
  },
  [`GET ${N}/approvals/{id}/session-grant`]: { permission: "list approvals", neighbour: 404, shows: /orders.refund/ },
  [`POST ${N}/approvals/{id}/session-grant`]: {
    permission: "create approvals/session-grant",
    neighbour: 404,
    shows: true,
  },
  [`GET ${N}/events`]: { permission: "watch approvals", neighbour: 200, shows: true },
  [`GET ${N}/grants`]: { permission: "list grants", neighbour: 200, shows: true },
  [`DELETE ${N}/grants/{id}`]: { permission: "delete grants", neighbour: 404, status: 204 },
  [`PUT ${N}/sessions/{id}`]: { permission: "update sessions", body: { user: "bob" } },
  [`DELETE ${N}/sessions/{id}`]: { permission: "delete sessions", status: 204 },
  [`POST ${N}/users/{user}/links`]: { permission: "create users/links" },
  [`GET ${N}/users/{user}/apps`]: { permission: "list users/apps", neighbour: 403 },
  [`PUT ${N}/users/{user}/credentials/{kind}/{name}`]: {
    permission: "update users/credentials",
    neighbour: 403,
    body: { fields: {} },
    status: 404,
  },
  [`DELETE ${N}/users/{user}/credentials/{kind}/{name}`]: {
    permission: "delete users/credentials",
    neighbour: 403,
    status: 202,
  },
  [`POST ${N}/users/{user}/connect/{kind}/{name}`]: { permission: "create users/connect", neighbour: 403, status: 404 },
  [`POST ${N}/users/{user}/connect/callback`]: {
    permission: "create users/connect",
    neighbour: 403,
    body: { state: "x" },
    status: 400,
  },
  [`DELETE ${N}/users/{user}`]: { permission: "delete users", status: 202 },
  [`GET ${N}/stops`]: { permission: "list stops", neighbour: 200 },
  [`POST ${N}/stop`]: { permission: "stop sandboxes", body: { user: "zed" } },
  [`POST ${N}/resume`]: { permission: "resume sandboxes", body: { user: "zed" } },
  [`GET ${N}/targets`]: { permission: "list targets" },
  [`POST ${N}/explanations`]: {
    permission: "create explanations",
    body: { request: { method: "GET", url: "https://api.shop.test/" } },
    status: 404,
  },
  [`GET ${N}/suggestions`]: { permission: "list audit" },
  [`GET ${N}/audit`]: { permission: "list audit", neighbour: 200, shows: true },
  [`GET ${N}/audit/counts`]: {
    permission: "list audit",
    neighbour: 200,
    query: "?since=2020-01-01T00:00:00Z&seconds=60",
    shows: /"refused":1/,
  },
  [`GET ${N}/audit/tokens`]: { permission: "list audit", neighbour: 200 },
  [`GET ${N}/usage`]: { permission: "list usage", shows: true },
  [`GET ${N}/sandboxes/{id}`]: { permission: "get sandboxes", status: 404 },
  [`GET ${N}/sandboxes/{id}/inject`]: { permission: "get sandboxes/inject", status: 404 },
  [`PUT ${N}/sandboxes/{id}/inject`]: { permission: "update sandboxes/inject", body: {}, status: 404 },
  [`PATCH ${N}/sandboxes/{id}/inject`]: { permission: "patch sandboxes/inject", body: {}, status: 404 },
  [`DELETE ${N}/sandboxes/{id}/inject`]: { permission: "delete sandboxes/inject", status: 202 },
};

/** Ada has a session, a grant, a pending approval and a record in team-a. Bob has a session there, and Eve in team-b. */
async function populated() {
  const rights = async ({ name }, { namespace }) => name === "eve" && namespace === "team-b";
  const w = await createWorld(backend(), { rights, keepAliveMs: 0 });
  await w.api("PUT", `sessions/${HERS}`, { user: "ada" });
  await w.api("PUT", "sessions/bobs", { user: "bob" });
  const body = { content: HERS, encoding: "utf8", bytes: HERS.length, sha256: "", truncated: false };
  const hers = { sessionTag: HERS, request: { method: "POST", url: "https://api.shop.test/", headers: [], body } };
  const { grant } = (await w.grant((await w.park({ ...hers, actions: [action({ id: "orders.ship" })] })).id)).body;
  const { id } = await w.park(hers);
  const writer = new AuditWriter(w.store);
  writer.audit({ event: "egress_block", user: "ada", sandbox: HERS, injected: ["app:shop"] }, w.tenants[0].uid);
  await writer.close();
  return { w, ids: { approvals: id, grants: grant, sessions: HERS, sandboxes: "agent" } };
}

async function send(w, ids, route: string, headers, namespace = "team-a") {
  const [method, template] = route.split(" ");
  const { query = "", body } = ROUTES[route];
  const path = template
    .replace("{namespace}", namespace)
    .replace("{user}", "ada")
    .replace(/(\w+)\/\{id\}/, (_, collection) => `${collection}/${ids[collection]}`)
    .replace("{kind}/{name}", "ExternalApp/shop");
  if (!path.endsWith("/events")) return call(w, headers, method, path.slice("/v1/".length) + query, body);
  // The first keep-alive follows the first approval, if there is one to show.
  const response = await fetch(w.url + path, { headers });
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes(": keep-alive")) break;
  }
  return { status: response.status, text };
}

test("the table has a row for each route of the server, and each route has a summary", async () => {
  const { url } = await createWorld(backend());
  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { summary }]) => [`${method.toUpperCase()} ${path}`, Boolean(summary)]),
  );
  expect(Object.fromEntries(routes)).toEqual(Object.fromEntries(Object.keys(ROUTES).map((route) => [route, true])));
});

test("each body that a route takes is described", async () => {
  const { paths } = await (await fetch(`${(await createWorld(backend())).url}/openapi.json`)).json();
  for (const [route, { body }] of Object.entries(ROUTES)) {
    const [method, path] = route.split(" ");
    if (body)
      expect(paths[path][method.toLowerCase()], route).toHaveProperty(["requestBody", "content", "application/json"]);
  }
});

test("nobody reads or changes what is not theirs", async () => {
  const { w, ids } = await populated();
  w.addCaller("no-role", [], async () => false);
  w.addCaller("other-tenant", [], async ({ namespace }) => namespace === "team-b");
  const ada = await byLink(w, "ada");
  const outside = ({ open }) => (open ? 200 : 403);
  const person = (expected) => (row) => (row.tokensOnly ? 403 : row.open ? 200 : expected(row));
  const neighbour = person(({ neighbour = 403 }) => neighbour);
  const callers = {
    nobody: [{}, () => 401],
    "an unknown token": [{ authorization: "Bearer stranger" }, () => 401],
    "Ada's cookie without her CSRF token": [{ cookie: ada.cookie }, () => 401],
    "Ada's CSRF token without her cookie": [{ "x-tidegate-csrf": ada["x-tidegate-csrf"] }, () => 401],
    "Ada's browser, on another site": [{ ...ada, "sec-fetch-site": "same-site" }, () => 403],
    "a service account without the role": [{ authorization: "Bearer no-role" }, outside],
    "another tenant's service account": [{ authorization: "Bearer other-tenant" }, outside],
    "another tenant's admin": [await byOidc(w, "eve"), person(outside)],
    "another tenant's link in Ada's name": [await byLink(w, "ada", "team-b"), person(outside)],
    "a stranger from the identity provider": [await byOidc(w, "zed", ["ada"]), person(outside)],
    "another user, by link": [await byLink(w, "bob"), neighbour],
    "another user, by the identity provider": [await byOidc(w, "bob"), neighbour],
  };
  const state = async () => [await w.get(ids.approvals), await w.api("GET", "grants")];
  const before = await state();
  for (const [name, [headers, expected]] of Object.entries(callers)) {
    const asked = Object.entries(ROUTES).map(async ([route, row]) => {
      const { status, text } = await send(w, ids, route, headers);
      const leaks = text.includes(HERS) || (row.shows instanceof RegExp && row.shows.test(text));
      expect.soft({ status, leaks }, `${route} as ${name}`).toEqual({ status: expected(row), leaks: false });
    });
    await Promise.all(asked);
  }
  // Nor does a right in one namespace reach another's rows by their ids.
  for (const route of Object.keys(ROUTES).filter((route) => /(approvals|grants)\/\{id/.test(route)))
    expect((await send(w, ids, route, callers["another tenant's admin"][0], "team-b")).status, route).toBe(404);
  expect(await state()).toEqual(before);
  expect(before[0].state).toBe("pending");
});

test("each route serves a caller with its one permission, and answers as it is described", async () => {
  const { w, ids } = await populated();
  const { paths } = await (await fetch(`${w.url}/openapi.json`)).json();
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  async function check(route: string) {
    const { permission = "watch approvals", status: expected = 200, shows, everywhere } = ROUTES[route];
    const namespace = everywhere ? "" : "team-a";
    const name = `${permission.replace(" ", "-")}@${namespace}`;
    w.addCaller(name, [], async (p) => p.namespace === namespace && `${p.verb} ${p.resource}` === permission);
    const { status, text, body } = await send(w, ids, route, { authorization: `Bearer ${name}` });
    expect(status, route).toBe(expected);
    if (shows) expect(text, route).toMatch(shows === true ? HERS : shows);

    const [method, path] = route.split(" ");
    const { responses } = paths[path][method.toLowerCase()];
    const { content } = responses[status] ?? responses[status < 300 ? "2XX" : "default"];
    if (body) expect(content, `${route} describes its answer`).toBeDefined();
    ajv.validate(content?.["application/json"]?.schema ?? {}, body);
    expect(ajv.errors, route).toBeNull();
  }
  // Each stage destroys what the ones before it need.
  const stages = [/^GET/, /session-grant$/, /decision$|grants/, /./];
  const stageOf = (route: string) => stages.find((stage) => stage.test(route));
  for (const stage of stages)
    await Promise.all(
      Object.keys(ROUTES)
        .filter((route) => stageOf(route) === stage)
        .map(check),
    );
});

test("Ada has what is hers with no role at all", async () => {
  const { w, ids } = await populated();
  const own = Object.entries(ROUTES).filter(([route, { neighbour }]) => neighbour && !route.endsWith("/decision"));
  const reads = own.filter(([route]) => route.startsWith("GET"));
  for (const [headers, routes] of [
    [await byOidc(w, "ada"), reads],
    [await byLink(w, "ada"), [...reads, ...own.filter((row) => !reads.includes(row))]],
  ])
    for (const [route, row] of routes) {
      const { status, text } = await send(w, ids, route, headers);
      expect(status, route).toBe(row.status ?? 200);
      if (row.shows) expect(text, route).toMatch(row.shows === true ? HERS : row.shows);
    }
  expect((await call(w, await byLink(w, "bob"), "GET", "namespaces/team-a/audit?user=ada")).status).toBe(403);
});
