// What a sandbox sees of the entries that its platform writes through the API.
import { sql } from "kysely";
import { expect, test } from "vitest";
import { dial, openTls, readUntil, send, start } from "../../support/client.ts";
import { compile, egress } from "../../support/gate.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { KEY, startEcho, startPlatform, VALUE, WITH_KEY } from "./platform.ts";

const backend = pgliteBackend();

test("a sandbox without entries sees each origin's own certificate, and negotiates HTTP/2", async () => {
  const { gate, a, b } = await startPlatform(backend());
  for (const host of ["a.test", "b.test"])
    expect(await send(gate, `https://${host}/`, { h2: true })).toMatchObject({ status: 200, signer: "origin" });
  expect([...a.requests, ...b.requests].map(({ httpVersion }) => httpVersion)).toEqual(["2.0", "2.0"]);
});

test("an entry intercepts only its host, and fills only its placeholder", async () => {
  const { gate, a, b, put } = await startPlatform(backend());
  expect((await put({ key: KEY })).status).toBe(200);
  for (const headers of [{ "X-Key": "@KEY@" }, { "X-Key": "mine" }, {}])
    expect((await send(gate, "https://a.test/", { headers })).signer).toBe("gate");
  expect((await send(gate, "https://b.test/", WITH_KEY)).signer).toBe("origin");
  const keys = [...a.requests, ...b.requests].map(({ headers }) => headers["x-key"]);
  expect(keys).toEqual([VALUE, "mine", undefined, "@KEY@"]);
});

test("an entry ends the splices that would carry its placeholder, and no others", async () => {
  const { gate, put, keySeen } = await startPlatform(backend());
  async function use(socket, host) {
    const { request, whole } = start(socket, { host, path: "/" });
    request.end();
    return (await whole()).status;
  }
  const [stale, other] = [await openTls(gate, "a.test"), await openTls(gate, "b.test")];
  stale.on("error", () => {});
  expect([await use(stale, "a.test"), await use(other, "b.test")]).toEqual([200, 200]);
  await put({ key: KEY });
  await expect.poll(() => stale.destroyed).toBe(true);
  expect([await keySeen(), await use(other, "b.test")]).toEqual([VALUE, 200]);
});

test("two sandboxes under one policy each see their own behaviour at the same time", async () => {
  const { gate, a, put } = await startPlatform(backend());
  await put({ key: KEY });
  const replies = await Promise.all(
    ["127.0.0.1", "127.0.0.2"].map((from) => send(gate, `https://a.test/${from}`, { ...WITH_KEY, from })),
  );
  expect(replies.map(({ signer }) => signer)).toEqual(["gate", "origin"]);
  const keys = Object.fromEntries(a.requests.map(({ url, headers }) => [url, headers["x-key"]]));
  expect(keys).toEqual({ "/127.0.0.1": VALUE, "/127.0.0.2": "@KEY@" });
});

test("a query entry replaces only its placeholder, and every other byte stays", async () => {
  const { gate, a, put } = await startPlatform(backend());
  await put({ serp: { value: VALUE, hosts: ["a.test"], query: "api_key", placeholder: "@SERP@" } });
  const targets = ["/s?z=%7e+1&api_key=@SERP@&api_key=other&a&q=@SERP@", "/s?api_key=other", "/s?q=1"];
  for (const target of targets) await send(gate, `https://a.test${target}`);
  expect(a.requests.map(({ url }) => url)).toEqual(targets.with(0, targets[0].replace("@SERP@", VALUE)));
});

test("a 10 KiB JSON body gets the value and a right length, and a 1 MiB body arrives unchanged", async () => {
  const { gate, a, put } = await startPlatform(backend());
  await put({ key: { ...KEY, body: true } });
  for (const [size, key] of [
    [10 * 1024, VALUE],
    [1024 * 1024, "@KEY@"],
  ]) {
    const padding = "x".repeat(size);
    await send(gate, "https://a.test/", { method: "POST", json: { key: "@KEY@", padding } });
    const { body, headers } = a.requests.at(-1);
    expect([`${body}`, headers["content-length"]]).toEqual([JSON.stringify({ key, padding }), `${body.length}`]);
  }
});

test("a response header that echoes the value arrives as the placeholder", async () => {
  const { gate, put } = await startPlatform(backend());
  await put({ key: KEY });
  expect((await send(gate, "https://a.test/", WITH_KEY)).headers["x-echo"]).toBe("@KEY@");
});

test("the value is in no answer, log line or table, and the audit and usage name the entry", async () => {
  const { gate, store, api, put, shown, keySeen } = await startPlatform(backend());
  const written = await put({ key: KEY });
  expect(await keySeen()).toBe(VALUE);
  const items = async (path) => (await api("GET", path)).body.items;
  await expect.poll(() => items("audit")).toMatchObject([{ host: "a.test", status: 200, injected: ["claim:key"] }]);
  expect(await items("usage")).toEqual([
    { name: "claim:key", lastUsedAt: expect.any(String), sandbox: "agent", user: "ada@example.com", host: "a.test" },
  ]);

  const { rows: tables } = await sql`select tablename from pg_tables where schemaname = 'public'`.execute(store.db);
  const dump = ({ tablename }) => sql`select whole::text from ${sql.table(tablename)} whole`.execute(store.db);
  const rows = (await Promise.all(tables.map(dump))).flatMap((result) => result.rows);
  const everything = JSON.stringify([written, await shown(), gate.lines, await items("audit"), rows]);
  expect(JSON.stringify(rows)).toContain(gate.uidOf());
  expect(everything).not.toContain(VALUE);
  expect(everything).not.toContain(Buffer.from(VALUE).toString("hex"));
});

test("without the CA, a rule that must intercept does not load, and an entry is refused", async () => {
  const always = egress({ trustCA: false, allow: [{ host: "*", intercept: "Always" }] });
  expect(() => compile([always])).toThrow("with trustCA: false nothing may intercept");
  const { put } = await startPlatform(backend(), { trustCA: false });
  expect(await put({ key: KEY })).toMatchObject({ status: 400, body: { message: expect.stringContaining("trustCA") } });
});

test("SOCKS5 and later requests in an intercepted tunnel follow the entries", async () => {
  const { gate, a, put } = await startPlatform(backend(), { socks5: true });
  async function socksReply() {
    const socket = await dial(gate.socksPort);
    socket.write(Buffer.from("\x05\x01\x00\x05\x01\x00\x03\x06a.test\x01\xbb", "latin1"));
    return (await readUntil(socket, /^.{12}/s)).charCodeAt(3);
  }
  expect(await socksReply()).toBe(0);
  await put({ key: KEY });
  expect(await socksReply()).toBe(2);

  const socket = await openTls(gate, "a.test");
  for (const entries of [{ key: { ...KEY, value: "the-rotated-value" } }, {}]) {
    await put(entries);
    const { request, whole } = start(socket, { host: "a.test", path: "/", ...WITH_KEY });
    request.end();
    await whole();
  }
  expect(a.requests.map(({ headers }) => headers["x-key"])).toEqual(["the-rotated-value", "@KEY@"]);
});

test("the platform's own API token is an entry on an internal host, and goes to no other port there", async () => {
  const [platform, neighbour] = [await startEcho({ protocol: "http" }), await startEcho({ protocol: "http" })];
  const internal = [{ host: "127.0.0.1", port: platform.port }];
  const { gate, put } = await startPlatform(backend(), { allow: [], internal });
  const entry = { value: `Bearer ${VALUE}`, hosts: [`127.0.0.1:${platform.port}`], header: "Authorization" };
  expect((await put({ platform: entry })).status).toBe(200);
  for (const from of ["127.0.0.1", "127.0.0.2"]) await send(gate, `http://127.0.0.1:${platform.port}/me`, { from });
  expect(platform.requests.map(({ headers }) => headers.authorization)).toEqual([entry.value, undefined]);
  expect((await send(gate, `http://127.0.0.1:${neighbour.port}/`)).error).toBe("destination_blocked");
  expect(neighbour.connections).toBe(0);
});
