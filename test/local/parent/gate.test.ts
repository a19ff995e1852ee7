// The gate behind a parent that alone knows the origins' names.
import { expect, test } from "vitest";
import { createDialer } from "../../../dataplane/relay/dial.ts";
import { platformFetch } from "../../../lib/oauth/provider-fetch.ts";
import { OidcProvider } from "../../../lib/sign-in/oidc.ts";
import { deliver } from "../../../operator/notifications/deliver.ts";
import { readUntil, send, tunnel } from "../../support/client.ts";
import { compile, egress, openShop, secret, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin, startRawOrigin } from "../../support/origin.ts";
import { PARENT_AUTHORIZATION, PARENT_PASSWORD, parentAt, startGateBehind, startParent } from "../../support/parent.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";

const PUBLIC = "93.184.216.34";
const listing = (...rules) => egress({ allow: [...rules, { host: "*" }] });
const TOKEN_OF_PARENT = PARENT_AUTHORIZATION.slice("Basic ".length, -4);
const holdsLogin = (value) => [PARENT_PASSWORD, TOKEN_OF_PARENT].some((part) => JSON.stringify(value).includes(part));
const lastRecord = async (gate, count = 1) => {
  await expect.poll(() => gate.records().length).toBeGreaterThanOrEqual(count);
  return gate.records().at(-1);
};

test.each([false, true])("every kind of traffic takes the parent, which speaks TLS: %s", async (tls) => {
  const [origin, plain] = [echoing(await startOrigin()), echoing(await startOrigin(undefined, { protocol: "http" }))];
  const banner = await startRawOrigin((socket) => socket.end("SSH-2.0\r\n"));
  const origins = { "api.shop.test:443": origin, "a.test:443": origin, "a.test:80": plain, "git.test:22": banner };
  const parent = await startParent(origins, { tls });
  const resources = [...openShop(), listing({ host: "a.test" }, { host: "git.test", tcp: true, ports: [22] })];
  const gate = await startGateBehind(parent.url, resources);

  for (const h2 of [false, true]) expect((await send(gate, "https://api.shop.test/", { h2 })).text).toBe("ok");
  expect(origin.requests.map(({ httpVersion, headers }) => [httpVersion, headers.authorization])).toEqual([
    ["1.1", `Bearer ${TOKEN}`],
    ["2.0", `Bearer ${TOKEN}`],
  ]);
  expect(await send(gate, "https://a.test/")).toMatchObject({ text: "ok", signer: "origin" });
  expect((await send(gate, "http://a.test/one?q", { method: "POST", body: "x" })).text).toBe("ok");
  expect(await (await openWebSocket(gate, "http://a.test/")).echoes()).toBe(true);
  expect(await (await openWebSocket(gate, "https://api.shop.test/")).echoes()).toBe(true);
  expect(await readUntil((await tunnel(gate, "git.test:22")).socket, /\n/)).toBe("SSH-2.0\r\n");
  // As the sidecar and undici send plain HTTP.
  const { socket } = await tunnel(gate, "a.test:80");
  socket.write("GET /two HTTP/1.1\r\nHost: a.test\r\n\r\n");
  expect(await readUntil(socket, /ok$/)).toMatch(/^HTTP\/1.1 200/);

  expect([...new Set(parent.asked)]).toEqual([
    ...["CONNECT api.shop.test:443", "CONNECT a.test:443", "POST http://a.test/one?q"],
    ...["CONNECT a.test:80", "CONNECT git.test:22", "GET http://a.test/two"],
  ]);
  await lastRecord(gate, 5);
  expect([gate.direct, [...new Set(gate.records().map(({ via }) => via))]]).toEqual([[], ["parent"]]);
  const heard = [origin, plain].flatMap(({ requests, peers }) => [...requests, ...peers.map(({ request }) => request)]);
  expect(holdsLogin([gate.lines, heard.map(({ headers }) => headers)])).toBe(false);
});

test("a name of the sandbox's choice that the parent resolves to an internal server gets nothing through", async () => {
  const inner = await startOrigin();
  const parent = await startParent({ "rebound.test:443": inner, "rebound.test:80": inner, "b.test:443": inner });
  const gate = await startGateBehind(parent.url, [listing()]);
  const refused = await send(gate, "https://rebound.test/");
  expect([refused.signer, refused.text]).toEqual(["gate", expect.stringContaining("ERR_TLS_CERT_ALTNAME_INVALID")]);
  expect((await send(gate, "http://rebound.test/")).error).toBe("destination_blocked");
  expect((await lastRecord(gate, 2)).detail).toBe("unchecked_name");

  for (const spec of [
    { allow: [{ host: "*", intercept: "Never" }] },
    { allow: [{ host: "*.test", tcp: true, ports: [443] }] },
  ]) {
    gate.apply([egress(spec)]);
    expect((await tunnel(gate, "rebound.test:443")).text).toContain("only the parent proxy can resolve");
  }
  expect([inner.requests, parent.asked]).toEqual([[], ["CONNECT rebound.test:443"]]);

  gate.apply([listing()]);
  expect(await send(gate, "https://b.test/")).toMatchObject({ text: "ok", signer: "gate" });
  const guarded = await startGateBehind(parent.url, [listing()], { parent: { guarded: true } });
  expect(await send(guarded, "https://b.test/")).toMatchObject({ text: "ok", signer: "origin" });
});

test("where no certificate is verified, the parent gets the checked address, so a second answer cannot count", async () => {
  const [origin, plain] = [await startOrigin(), await startOrigin(undefined, { protocol: "http" })];
  const parent = await startParent({ [`${PUBLIC}:443`]: origin, [`${PUBLIC}:80`]: plain });
  const resources = [egress({ allow: [{ host: "*", intercept: "Never" }] })];
  const gate = await startGateBehind(parent.url, resources, { dns: { "a.test": [PUBLIC] } });
  expect(await send(gate, "https://a.test/")).toMatchObject({ text: "ok", signer: "origin" });
  expect((await send(gate, "http://a.test/")).text).toBe("ok");
  expect(parent.asked).toEqual([`CONNECT ${PUBLIC}:443`, `CONNECT ${PUBLIC}:80`]);
  expect(plain.requests[0].raw.map(([name]) => name)).toEqual(["Host", "Connection"]);
});

test("a DNS that fails is asked once for many requests, and with little patience", async () => {
  const parent = await startParent({ "a.test:443": await startOrigin() });
  const asked = [];
  async function lookUp(name, _sandboxUid, patienceMs) {
    asked.push([name, patienceMs]);
    throw Object.assign(new Error(name), { code: "EAI_AGAIN" });
  }
  const gate = await startGateBehind(parent.url, [listing()], { resolve: undefined, lookUp });
  for (const h2 of [false, true]) expect((await send(gate, "https://a.test/", { h2 })).text).toBe("ok");
  expect(asked).toEqual([["a.test", 2000]]);
});

test("internal destinations never go to the parent, whether they are permitted or not", async () => {
  const inner = await startOrigin(undefined, { protocol: "http" });
  const parent = await startParent({});
  const resources = [egress({ allow: [{ host: "*" }], internal: [{ host: "a.test", port: inner.port }] })];
  const dns = { "a.test": ["127.0.0.1"], "b.test": ["127.0.0.1"] };
  const gate = await startGateBehind(parent.url, resources, { dns, parent: { guarded: true } });
  const statuses = [];
  for (const host of ["a.test", "b.test", "127.0.0.1", "wiki", "db.team-b.svc"])
    statuses.push((await send(gate, `http://${host}:${inner.port}/`)).status);
  expect([statuses, parent.asked, gate.direct]).toEqual([[200, 403, 403, 502, 502], [], ["127.0.0.1"]]);
  expect(gate.records()[0].via).toBeUndefined();
});

test("the parent's refusals become the gate's, with none of its words", async () => {
  const parent = await startParent({
    "api.shop.test:443": 403,
    "a.test:443": 502,
    "b.test:443": 302,
    "a.test:80": 407,
  });
  const resources = [...openShop(), listing({ host: "a.test" })];
  const gate = await startGateBehind(parent.url, resources);
  const outcomes = [];
  for (const url of ["https://api.shop.test/", "https://a.test/", "https://b.test/", "http://a.test/"]) {
    const reply = await send(gate, url);
    expect([holdsLogin(reply.text), reply.text]).toEqual([false, expect.stringContaining("Nothing was sent")]);
    outcomes.push([reply.status, reply.error, (await lastRecord(gate, outcomes.length + 1)).detail]);
  }
  expect(outcomes).toEqual([
    [403, "destination_blocked", "parent_denied"],
    [502, "upstream_error", "parent_failed"],
    [403, "destination_blocked", "parent_denied"],
    [502, "upstream_error", "parent_login"],
  ]);
});

test("an error page that cannot be told from the origin's loses the login, and no TRACE stops at the parent", async () => {
  const parent = await startParent({ "a.test:80": 500 });
  const gate = await startGateBehind(parent.url, [listing({ host: "a.test" })]);
  const reply = await send(gate, "http://a.test/", { method: "TRACE", headers: { "Max-Forwards": "0" } });
  expect([reply.status, holdsLogin(reply.text), reply.json()["max-forwards"]]).toEqual([500, false, undefined]);
  expect(reply.json()["proxy-authorization"]).toMatch(/^Basic Kioq/);
});

test("a parent that is wrong, untrusted or gone is named as the cause, also for doctor", async () => {
  const parent = await startParent({ "a.test:443": await startOrigin() }, { tls: true });
  const babbler = await startRawOrigin((socket) => socket.end("SSH-2.0\r\n\r\n"));
  const silent = await startRawOrigin((socket) => socket.end());
  async function outcome(url, options) {
    const gate = await startGateBehind(url, [listing({ host: "a.test" })], options);
    const { status } = await send(gate, "https://a.test/");
    const view = await send(gate, "http://tidegate.internal/", { headers: { accept: "application/json" } });
    expect(view.text).not.toContain(`${parent.port}`);
    return [status, gate.records().find(({ host }) => host === "a.test")?.detail, view.json().parentProxy.trouble];
  }
  const wrong = parent.url.replace("egress:", "stranger:");
  expect(await outcome(wrong)).toEqual([502, "parent_login", expect.stringContaining("status 407")]);
  expect(await outcome(parent.url, { roots: [] })).toEqual([502, "parent_untrusted", expect.any(String)]);
  const ca = [originAuthority.certificate];
  expect(await outcome(parent.url, { roots: [], parent: { ca } })).toEqual([200, undefined, undefined]);
  for (const { port } of [babbler, silent])
    expect(await outcome(`127.0.0.1:${port}`)).toEqual([502, "parent_failed", undefined]);
  parent.server.close();
  expect(await outcome(parent.url)).toEqual([502, "parent_unreachable", expect.stringContaining("ECONNREFUSED")]);
});

test("minting, notifications and single sign-on take the parent too", async () => {
  const token = JSON.stringify({ access_token: "minted-0123456789", token_type: "Bearer", expires_in: 3600 });
  const origin = await startOrigin((_, response) => response.setHeader("content-type", "application/json").end(token));
  const parent = await startParent({ "api.shop.test:443": origin, "a.test:443": origin, "b.test:443": 403 });
  const mint = { clientCredentials: { tokenUrl: "https://a.test/token" } };
  const [, ...app] = openShop({ credentials: { secretRef: { name: "key" }, mint }, auth: undefined });
  const gate = await startGateBehind(parent.url, [secret("key", { client_id: "a", client_secret: "b" }), ...app]);
  await send(gate, "https://api.shop.test/");
  expect(origin.requests.at(-1).headers.authorization).toBe("Bearer minted-0123456789");

  const settings = parentAt(parent.url);
  const dialer = createDialer([originAuthority.certificate], settings);
  const outbound = { dialer, resolve: async () => [], connectTo: [], parent: settings };
  const { cluster, namespaces } = compile([]);
  const notify = (url) =>
    deliver(
      { outbound, cluster: () => cluster, forbidden: () => [] },
      { kind: "webhook", tenant: namespaces[0], url, signingKeys: [] },
      "id",
      {},
    );
  expect(await notify("https://a.test/hook")).toBeUndefined();
  expect((await notify("https://b.test/hook")).why).toMatch(/at the parent proxy, because it does not allow that/);
  expect((await notify("http://a.test/hook")).why).toMatch(/plain HTTP/);

  const body = new URLSearchParams({ code: "7" });
  expect((await platformFetch(outbound)("https://a.test/oidc", { method: "POST", body })).status).toBe(200);
  expect(origin.requests.map(({ url }) => url)).toEqual(["/token", "/", "/hook", "/oidc"]);
  expect(`${origin.requests.at(-1).body}`).toBe("code=7");
  const provider = new OidcProvider({ issuer: "https://b.test", clientId: "gate" }, "", platformFetch(outbound));
  await expect(provider.begin()).rejects.toThrow("at the parent proxy");
  const local = await startOrigin(undefined, { protocol: "http" });
  expect(await (await platformFetch(outbound)(`http://127.0.0.1:${local.port}/`, {})).text()).toBe("ok");
});
