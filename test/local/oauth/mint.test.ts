import { generateKeyPairSync } from "node:crypto";
import { jwtVerify } from "jose";
import { afterEach, expect, test, vi } from "vitest";
import { send } from "../../support/client.ts";
import { policy, resource, sandbox, secret, startGate } from "../../support/gate.ts";
import { HOSTS, json, startProvider } from "./provider.ts";

const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const pem = (type) => privateKey.export({ type, format: "pem" });
const ORDER = "https://api.shop.test/orders";

const minting = (mint, fields, spec = { urls: ["https://api.shop.test/*"] }, namespace = "team-a") => [
  secret("key", fields, namespace),
  resource("ExternalApp", "shop", { credentials: { secretRef: { name: "key" }, mint }, ...spec }, namespace),
  { ...policy([{ action: "*", policy: "ALWAYS" }]), metadata: { name: "shop", namespace } },
];
const CLIENT = { client_id: "robot", client_secret: "robot-secret" };
const clientCredentials = {
  tokenUrl: "https://auth.shop.test/token",
  scopes: ["a", "b"],
  tokenParameters: { audience: "shop" },
};

async function start(resources, options) {
  const provider = await startProvider();
  const gate = await startGate(resources, {
    origins: Object.fromEntries(HOSTS.map((host) => [host, provider])),
    ...options,
  });
  return { provider, gate };
}

const later = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000);
afterEach(() => vi.useRealTimers());

test("client credentials are minted once for many requests, kept over a reload, scrubbed, and not shared by tenants", async () => {
  const resources = ["team-a", "team-b"].flatMap((name) => minting({ clientCredentials }, CLIENT, undefined, name));
  const { provider, gate } = await start(resources);
  const replies = await Promise.all([1, 2, 3, 4, 5].map(() => send(gate, ORDER)));
  gate.apply(resources);
  for (const reply of [...replies, await send(gate, ORDER)]) expect(reply.json().authorization).toMatch(/^Bearer \*+$/);
  expect(provider.tokenCalls.map(({ parameters }) => parameters)).toEqual([
    { grant_type: "client_credentials", scope: "a b", audience: "shop", ...CLIENT },
  ]);
  expect(provider.lastAuthorization()).toBe(`Bearer ${provider.latest.access_token}`);
  gate.sandboxes.put(sandbox({ namespace: "team-b", addresses: ["127.0.0.2"] }));
  await send(gate, ORDER, { from: "127.0.0.2" });
  expect(provider.tokenCalls).toHaveLength(2);
});

test("a token that has been replaced, and is still good, is removed from later answers", async () => {
  const { provider, gate } = await start(minting({ clientCredentials }, CLIENT));
  await send(gate, ORDER);
  const first = provider.latest.access_token;
  later(3500);
  provider.routes["api.shop.test/log"] = (response) => response.end(first);
  expect((await send(gate, "https://api.shop.test/log")).text).toBe("*".repeat(first.length));
  expect(provider.latest.access_token).not.toBe(first);
});

test("a token is renewed before it expires, serves through an outage while it is good, and no longer", async () => {
  const { provider, gate } = await start(minting({ clientCredentials }, CLIENT));
  await send(gate, ORDER);
  later(3400);
  await send(gate, ORDER);
  expect(provider.tokenCalls).toHaveLength(1);
  later(100);
  provider.before = async (response) => Boolean(json(response, {}, 503));
  expect((await send(gate, ORDER)).status).toBe(200);
  expect(provider.tokenCalls).toHaveLength(2);
  later(100);
  expect((await send(gate, ORDER)).json()).toMatchObject({
    error: "credential_error",
    message: expect.stringContaining("503"),
  });
  provider.before = async () => false;
  expect((await send(gate, ORDER)).status).toBe(200);
});

test("a 401 from the origin gets the next request a new token, but not more than one a minute", async () => {
  const { provider, gate } = await start(minting({ clientCredentials }, CLIENT));
  provider.routes["api.shop.test/orders"] = (response) => json(response, {}, 401);
  for (const seconds of [0, 0, 61, 0]) {
    later(seconds);
    expect((await send(gate, ORDER)).status).toBe(401);
  }
  expect(provider.tokenCalls).toHaveLength(2);
});

test("a GitHub App's installation token comes from a JWT under its key", async () => {
  const githubApp = { repositories: ["site"], permissions: { contents: "read" } };
  const fields = { app_id: "42\n", installation_id: "7", private_key: pem("pkcs1").replaceAll("\n", "\r\n") };
  const { provider, gate } = await start(minting({ githubApp }, fields, { provider: "github" }));
  const asked = [];
  provider.routes["api.github.com/app/installations/7/access_tokens"] = (response, seen) => {
    asked.push(seen);
    json(response, { token: "ghs_0123456789", expires_at: new Date(Date.now() + 3600_000) }, 201);
  };
  for (const _ of [1, 2]) await send(gate, "https://api.github.com/repos/acme/site");
  expect(provider.lastAuthorization()).toBe("Bearer ghs_0123456789");
  expect(asked.map(({ body }) => JSON.parse(body))).toEqual([githubApp]);
  const { payload } = await jwtVerify(asked[0].headers.authorization.slice(7), publicKey, { issuer: "42" });
  expect(payload.exp - payload.iat).toBeLessThanOrEqual(600);
});

test("a Google service account signs for its subject and the provider's scopes", async () => {
  const file = { client_email: "bot@example.com", private_key: pem("pkcs8"), private_key_id: "k1" };
  const fields = { "acme-1234.json": `\uFEFF${JSON.stringify(file)}` };
  const mint = { googleServiceAccount: { subject: "ada@example.com" } };
  const { provider, gate } = await start(minting(mint, fields, { provider: "gmail" }));
  await send(gate, "https://gmail.googleapis.com/gmail/v1/users/me/labels");
  expect(provider.lastAuthorization()).toBe(`Bearer ${provider.latest.access_token}`);
  const [{ url, parameters }] = provider.tokenCalls;
  expect(parameters).toEqual({
    grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer",
    assertion: expect.any(String),
  });
  expect(await jwtVerify(parameters.assertion, publicKey, { audience: url })).toMatchObject({
    protectedHeader: { kid: "k1" },
    payload: { iss: "bot@example.com", sub: "ada@example.com", scope: "https://www.googleapis.com/auth/gmail.modify" },
  });
});

test("a denied request mints nothing", async () => {
  const [key, app] = minting({ clientCredentials }, CLIENT);
  const { provider, gate } = await start([key, app, policy([{ action: "*", policy: "DENY" }])]);
  expect((await send(gate, ORDER)).error).toBe("policy_denied");
  expect(provider.origin.connections).toBe(0);
});

test("nobody is asked unless a token can be minted, and one that lapses during the wait is renewed", async () => {
  const [key, app] = minting({ clientCredentials }, CLIENT);
  const { provider, gate } = await start([key, app], { asks: true });
  provider.before = async (response) => Boolean(json(response, {}, 503));
  expect((await send(gate, ORDER)).error).toBe("credential_error");
  expect(await gate.approvals()).toEqual([]);

  provider.before = async () => false;
  provider.expiresIn = 100;
  const reply = send(gate, ORDER);
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  const first = provider.latest.access_token;
  later(110);
  await gate.decide((await gate.approvals("pending"))[0], { decision: "APPROVED" });
  expect((await reply).status).toBe(200);
  expect(provider.latest.access_token).not.toBe(first);
  expect(provider.lastAuthorization()).toBe(`Bearer ${provider.latest.access_token}`);
});
