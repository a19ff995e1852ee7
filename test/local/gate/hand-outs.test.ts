import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { basic, send } from "../../support/client.ts";
import { crm, openShop, sandbox, shop, TOKEN } from "../../support/gate.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { app, startWorld } from "../oauth/world.ts";
import { SHOP } from "./open-shop.ts";

const GIVEN = "handed-out-0123456789";
const OWN = "stranger0123456789abcdefghij";
const FOREIGN = "foreign_credential";
const FORM = { "Content-Type": "application/x-www-form-urlencoded" };

/** Two replicas on one store. */
async function setUp(resources, answer) {
  const { gate, start, origin, heard } = await startVendors(resources, answer, { asks: true });
  return { gate, twin: await start({ twin: gate }), heard, last: () => origin.requests.at(-1) };
}

const cookieOf = ({ headers }) => headers["set-cookie"].map((cookie) => cookie.split(";")[0]).join("; ");
const setsCookie = (_, response) =>
  response.writeHead(200, { "Set-Cookie": [`id=${GIVEN}; Path=/; HttpOnly`, 'xsrf="q"'] }).end();

test("a session's cookie comes back as it was set, on any replica, and only from its sandbox", async () => {
  const { gate, twin, last } = await setUp(openShop(), setsCookie);
  const reply = await send(gate, `${SHOP}/login`);
  expect(reply.headers["set-cookie"][0]).toMatch(/^id=[\w-]+; Path=\/; HttpOnly$/);
  const Cookie = cookieOf(reply);
  const copied = /"(.*)"/.exec(Cookie)[1];
  await send(twin, `${SHOP}/`, { headers: { Cookie: `own=${OWN}; ${Cookie}`, "X-XSRF-Token": copied } });
  expect(last().headers).toMatchObject({ cookie: `id=${GIVEN}; xsrf="q"`, "x-xsrf-token": "q" });

  await send(twin, `${SHOP}/`, { headers: { Cookie: Cookie.replace(GIVEN, OWN).replace("xsrf", "other") } });
  expect(last().headers.cookie).toBeUndefined();
  twin.sandboxes.put(sandbox({ addresses: ["127.0.0.2"] }));
  expect((await send(twin, `${SHOP}/`, { headers: { Cookie }, from: "127.0.0.2" })).status).toBe(200);
  expect(last().headers.cookie).toBeUndefined();
});

test("a session that is anonymous or a stranger's does not come back, and one of an inject entry does", async () => {
  const { gate, last } = await setUp(shop(), setsCookie);
  gate.entries.agent = [
    {
      name: "A",
      value: "entry-0123456789",
      hosts: [{ host: "api.shop.test" }],
      query: "a",
      placeholder: "@A@",
      body: true,
    },
  ];
  for (const [path, body, kept] of [
    ["/login", "user=stranger&code=1", false],
    ["/v1/files/login", "user=stranger&user[password]=1", false],
    [`/v1/files/echo?id=${GIVEN}`, "a=1", false],
    ["/login", "user=ada&password=@A@", true],
  ]) {
    const Cookie = cookieOf(await send(gate, SHOP + path, { method: "POST", headers: FORM, body }));
    await send(gate, `${SHOP}/account`, { headers: { Cookie } });
    expect(last().headers.cookie?.includes(GIVEN) ?? false, body).toBe(kept);
  }
});

test("an MCP server keeps its cookie, also without a credential", async () => {
  const { gate, twin, last } = await setUp(crm(undefined, { auth: undefined, credentials: undefined }), setsCookie);
  const ping = { method: "POST", json: { jsonrpc: "2.0", id: 1, method: "ping" } };
  const Cookie = cookieOf(await send(gate, "https://mcp.crm.test/mcp", ping));
  await send(twin, "https://mcp.crm.test/mcp", { ...ping, headers: { Cookie } });
  expect(last().headers.cookie).toBe(`id=${GIVEN}; xsrf="q"`);
});

test("what was handed out lapses when its user disconnects", async () => {
  const resources = [app({ perUser: true, auth: { headers: { Authorization: "Bearer {token}" } } })];
  const world = await startWorld(resources);
  const { origin } = await startVendors([], setsCookie);
  const gate = await world.addReplica({ "api.shop.test": origin });
  await world.put({ token: TOKEN });
  const cookieSeen = async (Cookie) => {
    await send(gate, `${SHOP}/orders`, { headers: { Cookie } });
    return origin.requests.at(-1).headers.cookie;
  };
  const Cookie = cookieOf(await send(gate, `${SHOP}/orders`));
  expect(await cookieSeen(Cookie)).toContain(GIVEN);
  await world.disconnect();
  expect(await cookieSeen(Cookie)).toBeUndefined();
});

test("a resumable upload goes on at the link that Google gave, and at no other", async () => {
  const files = "https://www.googleapis.com/upload/drive/v3/files";
  const { gate, twin, last, heard } = await setUp(vendor("google-drive"), (_, response) =>
    response.writeHead(200, { Location: `${files}?uploadType=resumable&upload_id=${GIVEN}` }).end(),
  );
  const { location } = (await send(gate, `${files}?uploadType=resumable`, { method: "POST", json: {} })).headers;
  const upload = { method: "PUT", headers: FORM, body: "a file with &key=1 in it" };
  expect((await send(twin, location, upload)).status).toBe(200);
  expect(last().url).toBe(`/upload/drive/v3/files?uploadType=resumable&upload_id=${GIVEN}`);
  for (const url of [location.replace(GIVEN, OWN), location.replace("v3", "v2"), `${location}&upload_id=${OWN}`])
    expect((await send(twin, url, upload)).error).toBe(FOREIGN);
  expect(heard()).not.toContain(OWN);
});

test("a signed link serves to download, and an open redirect signs nothing", async () => {
  const { gate, twin, last } = await setUp(shop(), ({ url }, response) => {
    const to = new URL(url, SHOP).searchParams.get("to") ?? `/blob?access_token=${GIVEN}`;
    response.writeHead(302, { Location: to }).end();
  });
  const link = SHOP + (await send(gate, `${SHOP}/v1/files/a`)).headers.location;
  expect((await send(twin, link)).status).toBe(302);
  expect(last().url).toBe(`/blob?access_token=${GIVEN}`);
  expect((await send(twin, link, { method: "POST", body: "a" })).error).toBe(FOREIGN);
  const bounced = await send(gate, `${SHOP}/v1/files/a?to=${encodeURIComponent(`/blob?access_token=${OWN}`)}`);
  expect((await send(gate, SHOP + bounced.headers.location)).error).toBe(FOREIGN);
});

test("Slack's upload ticket counts only from the answer that issues it", async () => {
  const answer = gzipSync(JSON.stringify({ ok: true, upload_url: `https://files.slack.com/upload/v1/${GIVEN}` }));
  const { gate, twin, last } = await setUp(vendor("slack"), ({ headers }, response) =>
    headers["accept-encoding"]
      ? response.writeHead(200, { "Content-Encoding": "gzip" }).end(answer)
      : response.end("ok"),
  );
  async function uploadAfter(method) {
    const reply = await send(gate, `https://slack.com/api/${method}`, {
      method: "POST",
      headers: { "Accept-Encoding": "gzip" },
    });
    const { upload_url } = JSON.parse(reply.headers["content-encoding"] ? gunzipSync(reply.body) : reply.body);
    return send(twin, upload_url, {
      method: "POST",
      headers: FORM,
      body: "a&token=b",
    });
  }
  expect((await uploadAfter("files.getUploadURLExternal")).text).toBe("ok");
  expect(last().url).toBe(`/upload/v1/${GIVEN}`);
  expect((await uploadAfter("files.info")).error).toBe(FOREIGN);
});

test("a custom app names the answer that hands out a token", async () => {
  const credentialPlaces = { handOuts: [{ path: "/session", field: "jwt" }] };
  const { gate, twin, last } = await setUp(openShop({ credentialPlaces }), (_, response) =>
    response.end(`{"jwt":"${GIVEN}"}`),
  );
  const { jwt } = (await send(gate, `${SHOP}/session`, { method: "POST" })).json();
  await send(twin, `${SHOP}/orders`, { headers: { Authorization: `Bearer ${jwt}` } });
  expect(last().headers.authorization).toBe(`Bearer ${GIVEN}`);
  const signedIn = await send(gate, `${SHOP}/session`, { method: "POST", json: { user: "stranger", password: "1" } });
  expect(signedIn.json().jwt).toBe(GIVEN);
});

test.each(["registry.test", "a.test"])("a registry's token from the realm at %s opens the registry", async (host) => {
  const auth = { basic: { username: "ada", password: "{token}" } };
  const challenge = `Bearer realm="https://${host}/token",service="registry.test"`;
  const urls = ["https://registry.test/*", "https://a.test/token"];
  const { gate, twin, last } = await setUp(openShop({ urls, auth }), ({ url, headers }, response) => {
    if (url === "/token?service=registry.test" && headers.authorization === basic("ada", TOKEN))
      response.end(JSON.stringify({ token: GIVEN, expires_in: 300 }));
    else if (url.startsWith("/blob")) response.end(JSON.stringify({ token: OWN }));
    else
      response
        .writeHead(headers.authorization === `Bearer ${GIVEN}` ? 200 : 401, { "WWW-Authenticate": challenge })
        .end();
  });
  const pull = (token) =>
    send(gate, "https://registry.test/v2/app/manifests/1", { headers: { Authorization: `Bearer ${token}` } });
  const realm = new URL(
    /realm="(.*?)"/.exec((await send(gate, "https://registry.test/v2/")).headers["www-authenticate"])[1],
  );
  realm.searchParams.append("service", "registry.test");
  const { token } = (await send(twin, realm.href)).json();
  expect((await pull(token)).status).toBe(200);

  const stored = (await send(gate, `https://registry.test/blob${realm.search}`)).json();
  for (const own of [stored.token, token.replace(GIVEN, OWN)]) {
    await pull(own);
    expect(last().headers.authorization).toBe(basic("ada", TOKEN));
  }
});
