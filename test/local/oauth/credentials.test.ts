import { once } from "node:events";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { watchConnections } from "../../../lib/credentials/connection-events.ts";
import { pruneCredentials } from "../../../lib/credentials/stored-credentials.ts";
import { basic, closed, openTls, send, start } from "../../support/client.ts";
import { policy, resource, sandbox, secret } from "../../support/gate.ts";
import { ADA, app, ORDER, SHOP, startWorld } from "./world.ts";

const OWN = "own_0123456789abcdef";
const ORG = "org_0123456789abcdef";
const auth = { headers: { Authorization: "Bearer {token}" } };
const credentials = { secretRef: { name: "shop" } };
const shared = (spec = {}, fields = { token: ORG }) => [secret("shop", fields), app({ auth, credentials, ...spec })];

describe("whose credential goes out", () => {
  test("a user's own replaces the organization's, for that user in that namespace only, and is scrubbed", async () => {
    const world = await startWorld([...shared(), app({ auth, perUser: true }, "team-b")]);
    const { gate, provider } = world;
    gate.sandboxes.put(sandbox({ user: "grace@example.com", addresses: ["127.0.0.2"] }));
    gate.sandboxes.put(sandbox({ namespace: "team-b", addresses: ["127.0.0.3"] }));
    expect(await world.view()).toMatchObject({ connected: false, credential: "organization" });

    expect(await world.put({ token: `\uFEFF${OWN}\r\n` })).toMatchObject({ status: 200, body: { credential: "user" } });
    expect((await world.get()).json()).toEqual({ authorization: `Bearer ${"*".repeat(OWN.length)}` });
    for (const from of ["127.0.0.2", "127.0.0.3"]) await world.get(ORDER, { from });
    expect((await world.disconnect()).status).toBe(204);
    await world.get();
    const sent = provider.apiCalls.map(({ headers }) => headers.authorization);
    expect(sent).toEqual([`Bearer ${OWN}`, `Bearer ${ORG}`, undefined, `Bearer ${ORG}`]);
  });

  test("the user's own and the organization's are both removed from an answer that got neither", async () => {
    const world = await startWorld([...shared(), policy([{ action: "*", policy: "ALWAYS" }])]);
    await world.put({ token: OWN });
    world.provider.routes["api.shop.test/log"] = (response) => response.end(`${OWN} ${ORG}`);
    const reply = await world.get("https://api.shop.test/log", { method: "TRACE" });
    expect(reply.text).toBe(`${OWN} ${ORG}`.replace(/\S/g, "*"));
  });

  test("the user's own is still removed after it has been replaced or disconnected", async () => {
    const world = await startWorld([...shared(), policy([{ action: "*", policy: "ALWAYS" }])]);
    const tokens = [OWN, "next_0123456789abcdef"];
    for (const token of tokens) {
      await world.put({ token });
      await world.get();
    }
    await world.disconnect();
    world.provider.routes["api.shop.test/log"] = (response) => response.end(tokens.join(" "));
    expect((await world.get("https://api.shop.test/log")).text).toBe(tokens.join(" ").replace(/\S/g, "*"));
  });

  test("under perUser the organization's token never goes out, though its other fields do", async () => {
    const headers = { ...auth.headers, "X-Account": "{account}" };
    const world = await startWorld(shared({ perUser: true, auth: { headers } }, { token: ORG, account: "acme" }));
    await world.get();
    expect(world.provider.lastAuthorization()).toBeUndefined();
    expect((await world.put({ account: "other" })).body.message).toBe("The field token is required.");
    await world.put({ token: OWN });
    await world.get();
    expect(world.provider.apiCalls[1].headers).toMatchObject({ authorization: `Bearer ${OWN}`, "x-account": "acme" });
  });

  test("a user cannot put another name beside the organization's token", async () => {
    const spec = { auth: { basic: { username: "{email}/token", password: "{token}" } } };
    const world = await startWorld(shared(spec, { email: "bot@example.com", token: ORG }));
    expect((await world.put({ email: "chief@example.com" })).status).toBe(400);
    await world.put({ email: ADA, token: OWN });
    await world.get();
    expect(world.provider.lastAuthorization()).toBe(basic(`${ADA}/token`, OWN));
  });

  test("a user completes a Secret that lacks a field", async () => {
    const headers = { Authorization: "Key {key}", "X-Member": "{token}" };
    const world = await startWorld(shared({ auth: { headers } }, { key: ORG }));
    expect((await world.get()).error).toBe("credential_error");
    expect((await world.put({ token: OWN, key: "x" })).body.message).toBe("The only fields are token.");
    await world.put({ token: OWN });
    await world.get();
    expect(world.provider.apiCalls[0].headers).toMatchObject({ authorization: `Key ${ORG}`, "x-member": OWN });
  });

  test("a default ASK is skipped only while the request would go out bare, app by app on one host", async () => {
    const other = resource("ExternalApp", "wiki", { urls: ["https://api.shop.test/wiki/*"], auth, perUser: true });
    const world = await startWorld([app({ auth, perUser: true }), other]);
    const post = (url) => world.get(url, { method: "POST" });
    expect((await post(ORDER)).json()).toEqual({ authorization: null });
    await world.put({ token: OWN });
    expect((await post("https://api.shop.test/wiki/1")).json()).toEqual({ authorization: null });

    const parked = post(ORDER);
    const pending = async () => (await world.api("GET", "approvals?state=pending")).body.items;
    await expect.poll(pending).toHaveLength(1);
    // What was approved as the user's must not use a credential that they have withdrawn since.
    await world.disconnect();
    await world.api("POST", `approvals/${(await pending())[0].id}/decision`, { decision: "APPROVED" });
    expect((await parked).json()).toEqual({ authorization: null });
  });

  test("DENY holds whether or not the user has connected", async () => {
    const world = await startWorld([app({ auth, perUser: true }), policy([{ action: "*", policy: "DENY" }])]);
    expect((await world.get()).error).toBe("policy_denied");
    await world.put({ token: OWN });
    expect((await world.get()).error).toBe("policy_denied");
  });
});

describe("binding", () => {
  test("an app that gains a host reads as disconnected, and is connected again when it loses it", async () => {
    const world = await startWorld([app({ auth, perUser: true })]);
    await world.put({ token: OWN });
    world.gate.apply([app({ auth, perUser: true, urls: ["https://api.shop.test/*", "https://other.test/*"] })]);
    expect((await world.get("https://other.test/x")).json()).toEqual({ authorization: null });
    expect(await world.view()).toMatchObject({ connected: false, credential: null });
    world.gate.apply([app({ auth, perUser: true, urls: ["https://api.shop.test/v1/*"] })]);
    await world.get();
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${OWN}`);
  });

  test("a credential copied into another user's row is refused, and not replaced by the organization's", async () => {
    const world = await startWorld(shared());
    await world.put({ token: OWN });
    await world.put({ token: "grace_0123456789" }, SHOP, "grace@example.com");
    const rows = sql`namespace_uid = ${world.gate.uidOf()} and user_name`;
    await sql`update user_credentials set credential =
      (select credential from user_credentials where ${rows} <> ${ADA}) where ${rows} = ${ADA}`.execute(world.store.db);
    const reply = await send(await world.addReplica(), ORDER);
    expect(reply.json()).toMatchObject({ error: "credential_error", message: expect.stringContaining("decrypt") });
    expect(world.provider.apiCalls).toEqual([]);
  });
});

describe("the API", () => {
  test("bad input is refused with its cause, quotes no value and keeps what was stored", async () => {
    const plain = resource("ExternalApp", "plain", { urls: ["https://other.test/*"] });
    const server = resource("MCPServer", "crm", { url: "https://mcp.crm.test/mcp", auth, perUser: true, users: ["x"] });
    const world = await startWorld([...shared(), plain, server]);
    await world.put({ token: OWN });
    for (const [fields, target, status, message] of [
      [{}, SHOP, 400, "token is required"],
      [{ [OWN]: "" }, SHOP, 400, "only fields are token"],
      [{ token: "" }, SHOP, 400, "is empty"],
      [{ token: `${OWN}\r\nX-Evil: 1` }, SHOP, 400, "line break"],
      [{ token: "\ud800" }, SHOP, 400, "surrogate"],
      [{ token: 7 }, SHOP, 400, "must be a string"],
      [{ token: OWN.repeat(1000) }, SHOP, 400, "at most 16384"],
      [{ token: OWN }, "App/shop", 400, "one of ExternalApp, MCPServer"],
      [{ token: OWN }, "ExternalApp/none", 404, "no enabled ExternalApp none"],
      [{ token: OWN }, "MCPServer/crm", 404, "no enabled MCPServer crm"],
      [{ token: OWN }, "ExternalApp/plain", 409, "takes no credential"],
    ]) {
      const answer = await world.put(fields, target);
      expect(answer).toMatchObject({ status, body: { message: expect.stringContaining(message) } });
      expect(answer.body.message).not.toContain(OWN);
    }
    expect((await world.put({ token: OWN }, SHOP, "a%00b")).status).toBe(400);
    expect((await world.begin()).body.message).toContain("has no oauth");
    await world.get();
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${OWN}`);
  });

  test("the member view has origins and field names, and no path, template or value", async () => {
    const urls = ["https://api.shop.test:443/v1/*", "https://api.shop.test/v2/*", "https://other.test:8443/*"];
    const hidden = resource("MCPServer", "crm", { url: "https://mcp.crm.test/mcp", users: ["grace@example.com"] });
    const world = await startWorld([...shared({ urls, displayName: "Shop" }), hidden]);
    await world.put({ token: OWN });
    expect((await world.api("GET", `users/${ADA}/apps`)).body.items).toEqual([
      {
        ...{
          kind: "ExternalApp",
          name: "shop",
          displayName: "Shop",
          provider: null,
          ended: null,
          trouble: null,
          unavailable: null,
        },
        serviceUrls: ["https://api.shop.test", "https://other.test:8443"],
        ...{
          connected: true,
          connectedAt: expect.any(String),
          credential: "user",
          grantedScopes: null,
          wantedScopes: [],
        },
        ...{ dormant: false, connect: "fields", fields: [{ name: "token", required: true }] },
      },
    ]);
  });

  test("a credential that no longer fits its app is shown as dormant, so that its user can erase it", async () => {
    const world = await startWorld(shared());
    await world.put({ token: OWN });
    world.gate.apply(shared({ urls: ["https://other.test/*"] }));
    expect(await world.view()).toMatchObject({ connected: false, dormant: true });
    await world.disconnect();
    expect(await world.view()).toMatchObject({ connected: false, dormant: false });
  });

  test("a person hears of their own connections only, and an empty filter hides none", async () => {
    const world = await startWorld(shared());
    const look = await watchConnections(world.store.db, { user: "", session: "" });
    await world.put({ token: OWN });
    const uid = world.gate.uidOf();
    await world.put({ token: OWN }, SHOP, "grace@example.com");
    const heard = await look([{ uid, only: { name: ADA, groups: [] } }], [{ uid, name: "team-a" }]);
    expect(heard).toMatchObject([{ user: ADA, connected: true }]);
  });

  test("events tell of a user's connects and disconnects", async () => {
    const world = await startWorld(shared());
    await world.put({ token: OWN });
    const stream = await fetch(`${world.url}/v1/namespaces/team-a/events?user=${ADA}`, { headers: world.headers });
    const chunks = [];
    const sink = new WritableStream({ write: (chunk) => void chunks.push(chunk) });
    stream.body.pipeTo(sink).catch(() => {});
    const events = () =>
      [...`${Buffer.concat(chunks)}`.matchAll(/event: connection\ndata: (.*)\n/g)].map(([, data]) => JSON.parse(data));
    const event = { namespace: "team-a", user: ADA, target: { kind: "ExternalApp", name: "shop" } };
    await world.put({ token: OWN }, SHOP, "grace@example.com");
    await world.disconnect();
    await expect.poll(events).toMatchObject([{ ...event, connected: false }]);
    await world.disconnect();
    await world.put({ token: OWN });
    await expect.poll(events).toMatchObject([{ connected: false }, { ...event, connected: true }]);
  });

  test("erasing a user takes their credentials, sessions and links, and in time their name", async () => {
    const world = await startWorld(shared());
    const { db } = world.store;
    for (const user of [ADA, "grace@example.com"]) {
      await world.put({ token: OWN }, SHOP, user);
      await world.api("PUT", `sessions/${user[0]}`, { user });
      await world.api("POST", `users/${user}/links`);
    }
    expect((await world.api("DELETE", `users/${ADA}`)).status).toBe(204);
    await world.get();
    expect(world.provider.lastAuthorization()).toBe(`Bearer ${ORG}`);
    await sql`update user_credentials set changed_at = now() - interval '1 hour'`.execute(db);
    await pruneCredentials(db);
    for (const table of ["user_credentials", "sessions", "sign_ins"]) {
      const rows = await db
        .selectFrom(table)
        .select("user_name")
        .where("namespace_uid", "=", world.gate.uidOf())
        .execute();
      expect(rows).toEqual([{ user_name: "grace@example.com" }]);
    }
  });

  test("a disconnect closes the WebSocket that the credential opened", async () => {
    const world = await startWorld(shared());
    const sockets = new WebSocketServer({ noServer: true });
    world.provider.origin.server.on("upgrade", (...parts) => sockets.handleUpgrade(...parts, () => {}));
    await world.put({ token: OWN });
    const key = { "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version": "13" };
    const headers = { Connection: "Upgrade", Upgrade: "websocket", ...key };
    const { request } = start(await openTls(world.gate, "api.shop.test"), {
      path: "/live",
      host: "api.shop.test",
      headers,
    });
    const [, socket] = await once(request.end(), "upgrade");
    await world.disconnect();
    await closed(socket.on("error", () => {}).resume());
    expect(socket.destroyed).toBe(true);
  });
});
