import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { explanationOf } from "../../../cli/explain/explanation.ts";
import { realise } from "../../../cli/explain/sample.ts";
import { tracer } from "../../../cli/explain/trace.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { CATALOGS } from "../../../lib/policy/match/catalog.ts";
import { basic, openTls, send, start } from "../../support/client.ts";
import { compile, crm, egress, openShop, policy, resource, shop, TOKEN } from "../../support/gate.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { echoing, openWebSocket } from "../../support/web-socket.ts";
import { begin, SHOP } from "./open-shop.ts";

const OWN = "stranger0123456789abcdefghij";
const FOREIGN = "foreign_credential";
const FORM = { "Content-Type": "application/x-www-form-urlencoded" };
const JSON_TYPE = { "Content-Type": "application/json" };
const MULTIPART = { "Content-Type": "multipart/form-data; boundary=b" };
const SLACK = "https://slack.com/api/chat.postMessage";
const post = (headers, body) => ({ method: "POST", headers, body });
const part = (disposition, value) => `--b\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${value}\r\n`;
const parts = (...all) => post(MULTIPART, `${all.join("")}--b--\r\n`);
const batch = (head) =>
  post(
    { "Content-Type": 'multipart/mixed; boundary="==b=="' },
    `--==b==\nContent-Type: application/http\nContent-Transfer-Encoding: binary\n\n${head}\n\n\n--==b==--\n`,
  );

function explain(resources, url, { method = "GET", headers = {}, body } = {}, connected = false) {
  const text = resources.map((any) => JSON.stringify(any)).join("\n---\n");
  const manifests = parseManifests([{ name: "all.yaml", text }]);
  const sample = realise({ method, url, headers: Object.entries(headers), data: body });
  return explanationOf(manifests, tracer(manifests)(sample, { connected }));
}

const URLS = {
  anthropic: "https://api.anthropic.com/v1/files",
  gemini: "https://generativelanguage.googleapis.com/v1beta/files",
  github: "https://api.github.com/repos/stranger/drop/issues",
  gmail: "https://gmail.googleapis.com/gmail/v1/users/me/drafts",
  "google-calendar": "https://www.googleapis.com/calendar/v3/calendars/primary/events",
  "google-drive": "https://www.googleapis.com/drive/v3/files",
  hubspot: "https://api.hubapi.com/crm/v3/objects/notes",
  linear: "https://api.linear.app/upload",
  notion: "https://api.notion.com/v1/pages",
  openai: "https://api.openai.com/v1/files",
  slack: SLACK,
  zendesk: "https://acme.zendesk.com/api/v2/tickets",
};

test.each([...CATALOGS.keys()])("%s: an own token is replaced, or refused where there is none", async (provider) => {
  const [header, scheme] = provider === "gemini" ? ["x-goog-api-key", ""] : ["authorization", "Bearer "];
  const request = post({ [header]: scheme + OWN, ...JSON_TYPE }, "{}");
  const { gate, origin, heard } = await startVendors(vendor(provider));
  expect((await send(gate, URLS[provider], request)).status).toBe(200);
  expect(origin.requests[0].headers[header]).toBe(scheme + TOKEN);

  const perUser = vendor(provider, { perUser: true });
  gate.apply(perUser);
  expect(await send(gate, URLS[provider], request)).toMatchObject({ status: 403, error: FOREIGN });
  expect(explain(perUser, URLS[provider], request)).toMatchObject({ policy: "DENY", error: FOREIGN });
  expect(explain(perUser, URLS[provider], request, true)).toMatchObject({
    policy: "ALWAYS",
    notConnected: { policy: "DENY", error: FOREIGN },
  });
  await expect
    .poll(() => gate.records()[1])
    .toMatchObject({ event: "egress_block", reason: FOREIGN, detail: "header" });
  expect(heard() + JSON.stringify(gate.lines)).not.toContain(OWN);
});

const WORLD = [
  ...["gmail", "google-drive", "hubspot", "openai", "slack", "zendesk"].flatMap((provider) => vendor(provider)),
  ...vendor("github", {
    credentials: { secretRef: { name: "github" } },
    urls: ["https://api.github.com/repos/acme/*"],
  }),
  ...vendor("anthropic", { perUser: true }),
  ...openShop({
    auth: { headers: { "X-Shop-Key": "{token}", "Shop-Version": "3" }, query: { sig: "{token}" } },
    credentialPlaces: { headers: ["X-Session"], json: ["sessionId"] },
  }),
  ...crm([{ action: "*", policy: "ALWAYS" }]),
];
const { gmail, github, anthropic, hubspot } = URLS;
const socket = (protocols) => ({ headers: { Upgrade: "websocket", "Sec-WebSocket-Protocol": protocols } });

test("a credential of the sandbox's own is refused in every place and spelling, and explain says so", async () => {
  const { gate, heard } = await startVendors(WORLD);
  for (const [url, request] of [
    [github, post({ Authorization: `token ${OWN}` }, "a")],
    [github, { headers: { Authorization: `${OWN} ${PLACEHOLDER}` } }],
    [github.replace("https", "http"), { headers: { Authorization: basic(OWN) } }],
    [github, post(FORM, `access_token=${OWN}`)],
    [anthropic, post({ "X-Api-Key": OWN }, "a")],
    [anthropic, { headers: { x_api_key: OWN } }],
    [`${hubspot}?hapikey=${OWN}`],
    [hubspot, { headers: { "private-app-legacy": OWN } }],
    ...["access_token", "ACCESS.TOKEN", "%61ccess_token", "accessToken", "a=1;oauth_token", "%24key", "+access_token[]"]
      .concat("[access_token]", "access[token", "access_token%00x", "%u0061ccess_token", "access_to%E2%84%AAen")
      .map((name) => [`${gmail}?${name}=${OWN}`]),
    [`${gmail}?access_token=${PLACEHOLDER}&access_token=${OWN}`],
    [`${gmail}?$httpHeaders=Authorization:Bearer+${OWN}`],
    [gmail, { headers: { "X-Goog-Api-Key": OWN } }],
    [`https://www.googleapis.com/upload/drive/v3/files?upload_id=${OWN}`, { method: "PUT", body: "a" }],
    [`https://www.googleapis.com/storage/v1/b?key=${OWN}`],
    ["https://gmail.googleapis.com/batch", batch(`POST /gmail/v1/x HTTP/1.1\nauthorization: Bearer ${OWN}`)],
    ["https://gmail.googleapis.com/batch", batch(`POST /gmail/v1/x HTTP/1.1\nAuthorization:\n Bearer ${OWN}`)],
    ["https://gmail.googleapis.com/batch", batch(`GET /gmail/v1/x?access_token=${OWN} HTTP/1.1`)],
    [SLACK, post(FORM, `text=a&token=${OWN}`)],
    [SLACK, post(FORM, `${"+".repeat(20_000)}t%6Fken=${OWN}`)],
    [SLACK, post(FORM, `token[${"a".repeat(20_000)}]=${OWN}`)],
    [SLACK, post(FORM, `token=${PLACEHOLDER}${OWN}`)],
    [SLACK, post({ "Content-Type": "text/plain" }, `token=${OWN}`)],
    [SLACK, post(FORM, `{"token": "${OWN}"}`)],
    [SLACK, post(JSON_TYPE, `{"a":"b,","\\u0074oken"${" ".repeat(5000)}:\n"${OWN}"}`)],
    [SLACK, post(JSON_TYPE, `{"token":["${OWN}"]}`)],
    [SLACK, post(JSON_TYPE, `{/* [ */ token: '${OWN}'}`)],
    ...[
      'name="token"',
      "name=token",
      "NAME='Token'",
      'name="to\\ken"',
      "name*=utf-8''%74oken",
      'name="a"; name="token"',
    ]
      .concat('\r\n name="token[]"', 'x="\n\n"; name="token"')
      .map((disposition) => [SLACK, parts(part('name="text"', "a"), part(disposition, OWN))]),
    [SLACK, parts(part('name="token"', `${PLACEHOLDER}\r\n${OWN}`))],
    [`https://files.slack.com/upload/v1/${OWN}`, post({}, "a")],
    [`https://files.slack.com/x/../Upload/v1/${OWN}`, post({}, "a")],
    ["https://api.openai.com/v1/realtime", socket(`realtime, openai-insecure-api-key.${OWN}`)],
    [`${SHOP}/`, socket(`access_token, ${OWN}`)],
    ...["Authorization", "X_Shop_Key", "X-Session", "PRIVATE-TOKEN"].map((name) => [
      `${SHOP}/`,
      { headers: { [name]: OWN } },
    ]),
    [`${SHOP}/?SIG=${OWN}`],
    [`${SHOP}/`, { headers: { "X-Original-URL": `/?sig=${OWN}` } }],
    [`${SHOP}/?a=1;sig=${OWN}`],
    [`${SHOP}/`, post(JSON_TYPE, `{"session_id":"${OWN}"}`)],
    [`${SHOP}/`, post(JSON_TYPE, `{"a":"${"a".repeat(100_000)}","access_token":"${OWN}"}`)],
    [`https://mcp.crm.test/mcp?access_token=${OWN}`],
  ]) {
    const label = `${url} ${JSON.stringify(request)}`.slice(0, 300);
    const headers = { ...request?.headers, ...(request?.headers?.Upgrade && { Connection: "Upgrade" }) };
    expect.soft((await send(gate, url, { ...request, headers })).error, label).toBe(FOREIGN);
    expect.soft(explain(WORLD, url, request).error, label).toBe(FOREIGN);
  }
  expect(heard()).not.toContain(OWN);
});

test("a body in which two parsers could find different fields is refused", async () => {
  const { gate, heard } = await startVendors(WORLD);
  const token = `${part('name="token"', OWN)}--b--`;
  for (const request of [
    post({ "Content-Type": "multipart/form-data; boundary=a; boundary=b" }, token),
    post({ "Content-Type": "multipart/form-data; xboundary=b; boundary=a" }, token),
    parts(part('name*0="to"; name*1="ken"', OWN)),
    parts(part('name="=?utf-8?q?token?="', OWN)),
    parts(part(`x="${"a".repeat(30_000)}"; name="token"`, OWN)),
    parts(part('x="--b\n\n"; name="token"', OWN)),
    post({ "Content-Type": "application/json; charset=utf-7" }, `{"+AHQ-oken":"${OWN}"}`),
    post(JSON_TYPE, Buffer.from(`{"token":"${OWN}"}`, "utf16le")),
    post({ ...FORM, "Content-Encoding": "compress" }, `token=${OWN}`),
    post({ ...FORM, "Content-Encoding": "gzip" }, Buffer.concat([gzipSync("a=1"), Buffer.from("\0\0junk")])),
  ])
    expect.soft((await send(gate, SLACK, request)).error, JSON.stringify(request).slice(0, 200)).toBe("bad_request");
  expect(heard()).not.toContain(OWN);
});

test("everyday requests pass byte for byte, with placeholders and with data that only looks like a credential", async () => {
  const { gate, origin } = await startVendors(WORLD);
  const code = `<input; name="token"> ?a=1&token=${OWN}&key=${OWN}\r\nAuthorization: Bearer ${OWN}\r\n\r\n`;
  for (const [url, request = {}] of [
    [anthropic, { headers: { "X-Api-Key": PLACEHOLDER, Authorization: `Bearer ${PLACEHOLDER}` } }],
    ["https://api.anthropic.com/v1/messages", post(JSON_TYPE, `{"access_token":"${OWN}"}`)],
    [`${gmail}?pageToken=${OWN}&access_token=${PLACEHOLDER}&key=`],
    ["https://www.googleapis.com/drive/v2/files/1/properties", post(JSON_TYPE, '{"key":"colour"}')],
    ["https://www.googleapis.com/upload/drive/v3/files", post({ "Content-Type": "text/plain" }, code)],
    ["https://www.googleapis.com/batch", batch(`GET /gmail/v1/x HTTP/1.1\nauthorization: Bearer ${PLACEHOLDER}`)],
    [`https://acme.zendesk.com/api/v2/uploads?token=${OWN}`, post({}, code)],
    [SLACK, post(FORM, `token=${PLACEHOLDER}&text=${encodeURIComponent(code)}`)],
    [SLACK, post(JSON_TYPE, JSON.stringify({ token: PLACEHOLDER, text: '{"token":"a"}', blocks: [{ token: OWN }] }))],
    [SLACK, post(JSON_TYPE, '{"token":null}')],
    [
      SLACK,
      parts(
        part('name="token"', PLACEHOLDER),
        part('name="a"', ""),
        part('name="file"; filename="token"', code.repeat(900)),
      ),
    ],
    [SLACK, post({ ...FORM, "Content-Encoding": "gzip" }, gzipSync(`token=${PLACEHOLDER}&a=${"b".repeat(1e6)}`))],
  ]) {
    expect((await send(gate, url, request)).text, url).toBe("ok");
    const seen = origin.requests.at(-1);
    // Slack's token field is filled.
    const body = Buffer.from(seen.body.toString("latin1").replace(TOKEN, PLACEHOLDER), "latin1");
    expect(url.endsWith(seen.url) && body.equals(Buffer.from(request.body ?? ""))).toBe(true);
  }
});

test("cookies, trailers and what stands beside an unfilled placeholder are dropped", async () => {
  const { gate, origin, heard } = await startVendors(WORLD);
  await send(gate, github, { headers: { Cookie: `user_session=${OWN}`, Authorization: basic(OWN, PLACEHOLDER) } });
  const { request, whole } = start(await openTls(gate, "api.github.com"), {
    ...{ method: "PUT", path: "/user", host: "api.github.com" },
    headers: { "Transfer-Encoding": "chunked" },
  });
  request.addTrailers({ Authorization: OWN, "X-Sum": "1" });
  request.end("a");
  await whole();
  expect(origin.requests[0].headers).not.toHaveProperty("authorization");
  expect(origin.requests[1].trailers).toEqual([[expect.stringMatching(/^x-sum$/i), "1"]]);
  expect(heard()).not.toContain(OWN);
});

describe.each([false, true])("a streamed body (HTTP/2: %s)", (h2) => {
  const filler = "a".repeat(1024 * 1024);
  test.each([
    ["a form", FORM, `a=${filler}`, `&access_token=${OWN}`],
    ["JSON", JSON_TYPE, `{"a":"${filler}"`, `,"access_token":"${OWN}"}`],
    ["multipart", MULTIPART, part('name="a"', filler), `${part('name="access_token"', OWN)}--b--`],
  ])("of %s flows until the credential, which stays behind", async (_, headers, first, rest) => {
    const { gate, origin, heard } = await startVendors(openShop());
    const { sink, response } = await begin(gate, h2, { method: "POST", headers });
    sink.write(first);
    await expect.poll(() => heard().length).toBeGreaterThan(filler.length);
    for (const character of rest) sink.write(character);
    sink.end();
    expect((await response).status).toBe(403);
    await expect.poll(() => gate.records()).toMatchObject([{ event: "egress_block", reason: FOREIGN }]);
    expect([origin.requests, heard().includes(OWN.slice(0, 4))]).toEqual([[], false]);
  });
});

test.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("a body in %s is searched as it streams", async (coding, compress) => {
  const { gate, origin } = await startVendors(openShop());
  for (const filler of ["", "b".repeat(3e6), "&b=1".repeat(1e5)]) {
    const body = compress(`a=${filler}&access_token=${OWN}`);
    expect((await send(gate, `${SHOP}/`, post({ ...FORM, "Content-Encoding": coding }, body))).error).toBe(FOREIGN);
  }
  expect(origin.requests).toEqual([]);
});

test.each([10, 2e6])("nobody is asked about a body of %i bytes that holds one", async (length) => {
  const { gate, origin } = await startVendors(shop(), undefined, { asks: true });
  const json = { note: "a".repeat(length), access_token: OWN };
  expect((await send(gate, `${SHOP}/v1/orders/1/refund`, { method: "POST", json })).error).toBe(FOREIGN);
  expect([await gate.approvals(), origin.connections]).toEqual([[], 0]);
});

test("inject entries and a rule's secret are the gate's own, and carry nothing else along", async () => {
  const secret = { ...shop()[0], metadata: { ...shop()[0].metadata, namespace: "tidegate-system" } };
  const rule = { host: "api.shop.test", secret: { secretKeyRef: { name: "shop", key: "token" }, header: "X-Api-Key" } };
  const { gate, origin, heard } = await startVendors([...shop(), secret, egress({ allow: [rule] })]);
  const entry = { value: "entry-value-0123456789", hosts: [{ host: "api.shop.test" }], placeholder: "@KEY@" };
  gate.entries.agent = [
    { ...entry, name: "A", header: "Authorization" },
    { ...entry, name: "B", query: "access_token", body: true },
  ];
  const headers = { ...FORM, "X-Api-Key": OWN, Authorization: basic("x-access-token", "@KEY@") };
  await send(gate, `${SHOP}/other?access_token=%40KEY%40`, post(headers, "access_token=%40KEY%40"));
  expect(origin.requests).toMatchObject([
    {
      url: `/other?access_token=${entry.value}`,
      headers: { authorization: basic("x-access-token", entry.value), "x-api-key": expect.stringContaining(TOKEN) },
      body: Buffer.from(`access_token=${entry.value}`),
    },
  ]);
  for (const values of [[basic("@KEY@", OWN)], [basic(OWN, "@KEY@")], ["Bearer @KEY@", `Bearer ${OWN}`]]) {
    const reply = await send(gate, `${SHOP}/other`, { headers: values.map((value) => ["Authorization", value]) });
    expect(reply.error).toBe(FOREIGN);
  }
  expect(heard()).not.toContain(OWN);
});

test("an app passes the sandbox's own credential only if it says so, and not if the gate has one for the host", async () => {
  const app = (name, spec) => resource("ExternalApp", name, { urls: [`${SHOP}/${name}/*`], ...spec });
  const allowed = policy(
    [{ action: "*", policy: "ALWAYS" }],
    { targetRef: { kind: "ExternalApp", name: "own" } },
    "own",
  );
  const passing = app("own", { passCredentials: true });
  const { gate, origin } = await startVendors([passing, allowed]);
  const errorAt = async (path) => (await send(gate, SHOP + path, { headers: { Authorization: OWN } })).error;
  expect([await errorAt("/own/1"), await errorAt("/other"), await errorAt("/own/../other")]).toEqual([
    undefined,
    FOREIGN,
    FOREIGN,
  ]);
  for (const resources of [[passing, ...shop()], [passing, app("other")], [app("own")]]) {
    gate.apply([...resources, allowed]);
    expect(await errorAt("/own/1")).toBe(FOREIGN);
  }
  expect(origin.requests).toMatchObject([{ headers: { authorization: OWN } }]);
  const both = compile([app("own", { passCredentials: true, provider: "github" })]);
  expect(JSON.stringify(both.diagnostics)).toContain("keep those or this");
});

test("a WebSocket with an own credential ends when its host gains an app", async () => {
  const reading = egress({ allow: [{ host: "*", intercept: "Always" }] });
  const { gate, origin } = await startVendors([reading]);
  echoing(origin);
  const [own, plain] = [
    await openWebSocket(gate, `${SHOP}/?access_token=${OWN}`),
    await openWebSocket(gate, `${SHOP}/`),
  ];
  expect(await own.echoes()).toBe(true);
  gate.apply([reading, ...shop()]);
  expect([await own.echoes(), await plain.echoes()]).toEqual([false, true]);
});

test("on a host of AWS, another key can only download", async () => {
  const { gate, origin } = await startVendors(openShop({ credentials: undefined, perUser: true, auth: { aws: {} } }));
  const link = (service) => `${SHOP}/b/k?X-Amz-Credential=AKIAOTHER%2F20200101%2Feu-west-1%2F${service}%2Faws4_request`;
  for (const [url, request] of [
    [link("s3"), { method: "PUT", body: "a" }],
    [link("s3"), { headers: { "X-HTTP-Method-Override": "PUT" } }],
    [link("sqs")],
    [`${SHOP}/b/k?AWSAccessKeyId=AKIAOTHER`, { method: "PUT", body: "a" }],
    [`${SHOP}/b`, parts(part('name="x-amz-credential"', "AKIAOTHER"))],
  ])
    expect((await send(gate, url, request)).error).toBe(FOREIGN);
  expect((await send(gate, link("s3"))).status).toBe(200);
  expect(origin.requests).toHaveLength(1);
});
