import { sql } from "kysely";
import { Agent, request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { ownHosts } from "../../../cli/console-options.ts";
import { localSandboxes } from "../../../cli/local/sandboxes.ts";
import { compileCluster } from "../../../lib/policy/compile/cluster.ts";
import { matchEgress } from "../../../lib/policy/match/egress.ts";
import { SandboxIndex } from "../../../lib/sandbox/sandbox-index.ts";
import { identityFrom, mergeClaims } from "../../../lib/sign-in/oidc.ts";
import { exceptSandboxes, kubeRights } from "../../../operator/api/kube-callers.ts";
import { startApi } from "../../../operator/api/server.ts";
import { egress } from "../../support/gate.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { action, createWorld } from "../approvals/suite/world.ts";
import { byLink, byOidc, call, post, useLink } from "./people.ts";

const backend = pgliteBackend();
const newLink = async (w) => (await w.api("POST", "users/lin/links")).body.url as string;
const me = (w, headers) => call(w, headers, "GET", "me");
const decide = (w, headers, id, route = "decision") =>
  call(
    w,
    headers,
    "POST",
    `namespaces/team-a/approvals/${id}/${route}`,
    route === "decision" ? { decision: "APPROVED" } : {},
  );
const visible = async (w, headers) =>
  (await call(w, headers, "GET", "namespaces/team-a/approvals")).body.items?.map(({ id }) => id);

test("a link survives previews, signs in once, and is stored only as a digest", async () => {
  const w = await createWorld(backend());
  const url = await newLink(w);
  const link = new URL(url).hash.slice(1);
  expect((await fetch(url, { headers: { accept: "text/html" } })).status).toBe(200);
  expect(await (await post(`${w.url}/auth/link/preview`, { link })).json()).toEqual({
    name: "lin",
    namespace: "team-a",
  });
  expect(JSON.stringify([await w.store.db.selectFrom("sign_ins").selectAll().execute(), w.logged])).not.toContain(link);

  const tries = await Promise.allSettled([1, 2, 3, 4].map(() => useLink(url)));
  const [won, ...others] = tries.filter(({ status }) => status === "fulfilled");
  expect(others).toEqual([]);
  expect((await me(w, won.value)).body).toEqual({
    name: "lin",
    groups: [],
    via: "link",
    namespaces: [{ name: "team-a", permissions: [] }],
  });
  await expect(useLink(url)).rejects.toThrow("has been used or has expired");
  await expect(useLink(`${w.url}/#${won.value.cookie.split("=")[1]}`)).rejects.toThrow("has been used");
});

test("a session works on every replica until it is signed out, replaced or old", async () => {
  const w = await createWorld(backend(), { consoleUrl: "https://gate.example.com" });
  const replica = await startApi({ ...w.apiOptions, store: w.stores[1], listen: { host: "127.0.0.1", port: 0 } });
  onTestFinished(replica.close);
  const other = { url: `http://127.0.0.1:${replica.address.port}` };
  const signIn = async (headers) => useLink((await newLink(w)).replace("https://gate.example.com", w.url), headers);

  const first = await signIn();
  expect(first.cookie).toMatch(/^__Host-/);
  expect((await me(other, first)).status).toBe(200);
  const second = await signIn(first);
  expect((await me(other, first)).status).toBe(401);
  const out = await fetch(`${other.url}/auth/session`, { method: "DELETE", headers: second });
  expect(out.headers.get("set-cookie")).toMatch(/Max-Age=0.*HttpOnly; Secure; SameSite=Strict/);
  expect((await me(w, second)).status).toBe(401);

  const [third, unused] = [await signIn(), await newLink(w)];
  await sql`update sign_ins set expires_at = now()`.execute(w.store.db);
  expect((await me(w, third)).status).toBe(401);
  await expect(useLink(unused.replace("https://gate.example.com", w.url))).rejects.toThrow("expired");
});

test("a token's link has the token's rights, for as long as the token is valid", async () => {
  const w = await createWorld(backend());
  const session = await useLink((await call(w, { authorization: "Bearer ada" }, "POST", "links")).body.url);
  expect((await me(w, session)).body.namespaces[1].permissions).toContain("list targets");
  w.callers.delete("ada");
  expect((await me(w, session)).status).toBe(401);
});

test("a link has neither the roles of its name, nor a later namespace of the same name", async () => {
  const w = await createWorld(backend(), { rights: async () => true });
  await w.park();
  const lin = await byLink(w, "lin");
  expect([await visible(w, lin), (await visible(w, await byOidc(w, "lin"))).length]).toEqual([[], 1]);
  w.tenants[0].uid = "another";
  expect((await call(w, lin, "GET", "namespaces/team-a/approvals")).status).toBe(403);
  for (const name of ["system:admin", "a%00b", "x".repeat(254)])
    expect((await w.api("POST", `users/${name}/links`)).status).toBe(400);
});

test("those whom a rule names see and decide it, and the sandbox's user only sees it", async () => {
  const w = await createWorld(backend());
  const named = [action({ approvers: [{ users: ["lin"], groups: ["finance"] }] })];
  await w.park({ fingerprint: "not theirs" });
  const [one, two] = [await w.park({ actions: named }), await w.park({ actions: named, fingerprint: "2" })];
  const [ada, kim, lin] = [await byLink(w, "ada"), await byOidc(w, "kim", ["finance"]), await byLink(w, "lin")];
  expect([await visible(w, kim), await visible(w, lin)]).toEqual(Array(2).fill([two.id, one.id]));
  expect((await decide(w, ada, one.id)).body.error).toBe("not_approver");
  expect((await decide(w, await byLink(w, "finance"), one.id)).status).toBe(404);
  expect((await decide(w, await byLink(w, "lin", "team-b"), one.id)).status).toBe(403);
  expect((await decide(w, kim, one.id)).body).toMatchObject({ state: "approved", decidedBy: "kim" });
  const { grant } = (await decide(w, lin, two.id, "session-grant")).body;
  expect((await call(w, kim, "DELETE", `namespaces/team-a/grants/${grant}`)).status).toBe(404);
  expect((await call(w, lin, "DELETE", `namespaces/team-a/grants/${grant}`)).status).toBe(204);
});

test("an approver of one action has no say in another, and no grant where none is allowed", async () => {
  const w = await createWorld(backend());
  const finance = action({ approvers: [{ groups: ["finance"] }], grantable: false });
  const only = await w.park({ actions: [finance] });
  const mixed = await w.park({ actions: [finance, action({ id: "orders.delete" })] });
  const ownerless = await w.park({ user: undefined });
  const kim = await byOidc(w, "kim", ["finance"]);
  expect(await visible(w, kim)).toEqual([only.id]);
  for (const { id } of [mixed, ownerless]) expect((await decide(w, kim, id)).status).toBe(404);
  expect((await decide(w, kim, only.id, "session-grant")).body.error).toBe("not_grantable");
  expect((await decide(w, await byOidc(w, "ada", ["finance"]), mixed.id)).status).toBe(200);
});

test("grants come in pages, also when the last of a page is revoked", async () => {
  const w = await createWorld(backend());
  for (const id of "abc") await w.grant((await w.park({ actions: [action({ id })] })).id);
  const first = (await w.api("GET", "grants?limit=2")).body;
  await w.api("DELETE", `grants/${first.items[1].id}`);
  const second = (await w.api("GET", `grants?limit=2&cursor=${first.next}`)).body;
  expect([[...first.items, ...second.items].flatMap(({ actions }) => actions), second.next]).toEqual([
    ["c", "b", "a"],
    null,
  ]);
});

test("a page may load nothing from elsewhere, another site may not sign in, and a foreign name is not served", async () => {
  const w = await createWorld(backend());
  const policy = (await fetch(w.url)).headers.get("content-security-policy");
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|data:/);
  const url = await newLink(w);
  await expect(useLink(url, { "sec-fetch-site": "cross-site" })).rejects.toThrow("own pages");
  await expect(useLink(url, { "content-type": "text/plain" })).rejects.toThrow("as JSON");
  const status = async (host, path) => {
    const { statusCode, body } = await request(w.url + path, { headers: { host, authorization: "Bearer ada" } });
    await body.dump();
    return statusCode;
  };
  for (const path of ["/", "/v1/me", "/auth/methods"]) {
    for (const host of ["rebound.test:8090", "127.0.0.1.rebound.test", "localhost.rebound.test"])
      expect(await status(host, path)).toBe(421);
    for (const host of ["localhost:8090", "[::1]:8090"]) expect(await status(host, path)).toBe(200);
  }
});

test("a sandbox's address is refused, whatever token it holds", async () => {
  const index = new SandboxIndex();
  index.put({ uid: "1", addresses: ["127.0.0.2"] });
  index.put({ uid: "2", addresses: "any" });
  const w = await createWorld(backend(), { sandboxes: localSandboxes(index, () => ({})) });
  async function from(localAddress) {
    const dispatcher = new Agent({ localAddress });
    onTestFinished(() => dispatcher.destroy());
    return (await request(`${w.url}/v1/me`, { dispatcher, headers: { authorization: "Bearer ada" } })).statusCode;
  }
  expect([await from("127.0.0.2"), await from("127.0.0.3"), await from("127.0.0.1")]).toEqual([403, 200, 200]);
});

test("no EgressPolicy reaches the API by one of its names, not even as an internal entry", () => {
  const hosts = ownHosts({ consoleUrl: "https://gate.example.com:8443", apiHost: ["Tidegate-API.tidegate.svc."] });
  const spec = { allow: [{ host: "*" }], internal: [{ host: "tidegate-api.tidegate.svc", port: 8090 }], priority: 0 };
  const { config } = compileCluster({
    policies: [egress(spec)],
    secrets: new Map(),
    internalCidrs: [],
    ownHosts: hosts,
  });
  const reason = (host) => matchEgress(config.egressPolicies[0], { host, port: 8090 }).reason;
  expect(["tidegate-api.tidegate.svc", "gate.example.com", "example.com"].map(reason)).toEqual([
    "host_denied",
    "host_denied",
    undefined,
  ]);
});

test("a service account that a sandbox runs as is no caller", async () => {
  const asked = [];
  const client = {
    async call({ path, query }) {
      asked.push([path, query.labelSelector]);
      return { items: query.fieldSelector === "spec.serviceAccountName=agent" ? [{}] : [] };
    },
  };
  const authenticate = exceptSandboxes(async (name) => ({ name }), client, "sandbox=true");
  await expect(authenticate("system:serviceaccount:team-a:agent")).rejects.toThrow("A sandbox runs as");
  for (const name of ["system:serviceaccount:team-a:platform", "ada"])
    expect(await authenticate(name)).toEqual({ name });
  expect(asked).toEqual(Array(2).fill(["/api/v1/namespaces/team-a/pods", "sandbox=true"]));
});

const CLAIMS = { userClaim: "email", groupsClaim: "groups" };

test.each([
  [{}, 'no "email" claim'],
  [{ email: "system:admin" }, "not a name"],
  [{ email: ["ada@example.com"] }, "not a name"],
  [{ email: "" }, "not a name"],
  [{ email: "ada@example.com", email_verified: false }, "has not verified"],
  [{ email: "ada@example.com", email_verified: "false" }, "has not verified"],
  [{ email: "ada@example.com" }, "has not verified"],
  [{ email: "ada@example.com", xms_edov: false }, "has not verified"],
  [{ email: "ada@example.com", xms_edov: true, email_verified: false }, "has not verified"],
  [mergeClaims({ email: "ada@example.com" }, { email: "eve@example.com", email_verified: true }), "has not verified"],
  [mergeClaims({ email_verified: true }, { email: "ada@example.com" }), "has not verified"],
])("the claims %j sign nobody in", (claims, message) => {
  expect(() => identityFrom(claims, CLAIMS)).toThrow(message);
});

test.each([
  { email: "ada@example.com", email_verified: "true" },
  { email: "ada@example.com", xms_edov: true },
  mergeClaims({ email: "ada@example.com" }, { email: "ada@example.com", email_verified: true }),
])("the claims %j sign Ada in", (claims) => {
  expect(identityFrom(claims, CLAIMS).name).toBe("ada@example.com");
});

test("no claim becomes one of Kubernetes' own names", async () => {
  const groups = (claim) =>
    identityFrom({ email: "ada@example.com", email_verified: true, groups: claim }, CLAIMS).groups;
  expect([groups(["system:masters", "finance", 7]), groups("finance"), groups(undefined)]).toEqual([
    ["finance"],
    ["finance"],
    [],
  ]);
  const reviews = [];
  const client = { create: async (_, { spec }) => ({ status: { allowed: reviews.push(spec) > 0 } }) };
  const permission = { namespace: "team-a", verb: "list", resource: "approvals" };
  expect(await kubeRights(client, "oidc:")({ name: "ada", groups: ["finance"] }, permission)).toBe(true);
  expect(await kubeRights(client, "system:")({ name: "ada", groups: ["masters"] }, permission)).toBe(false);
  expect(reviews).toMatchObject([{ user: "oidc:ada", groups: ["oidc:finance"] }]);
});
