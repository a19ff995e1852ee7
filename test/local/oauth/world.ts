// The real API and data plane on one store, with a stand-in provider behind every host name.
import { randomUUID } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { Approvals } from "../../../lib/approvals/approvals.ts";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { createLog } from "../../../lib/log.ts";
import { UserTokens } from "../../../lib/oauth/refresh.ts";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { openPglite } from "../../../lib/store/pglite.ts";
import { follow } from "../../../lib/store/revisions.ts";
import { startApi } from "../../../operator/api/server.ts";
import { adminToken } from "../../../operator/api/token-callers.ts";
import { send } from "../../support/client.ts";
import { resource, secret, startGate } from "../../support/gate.ts";
import { originDialer } from "../../support/origin.ts";
import { HOSTS, startProvider } from "./provider.ts";

export const ADA = "ada@example.com";
export const SHOP = "ExternalApp/shop";
export const CLIENT = { client_id: "tidegate-client", client_secret: "client-secret_0123456789" };
export const ORDER = "https://api.shop.test/v1/orders/1";
export const ENDPOINTS = { authorizeUrl: "https://auth.shop.test/authorize", tokenUrl: "https://auth.shop.test/token" };

export const app = (spec = {}, namespace = "team-a") =>
  resource(
    "ExternalApp",
    "shop",
    {
      urls: ["https://api.shop.test/*"],
      actions: [{ id: "read", default: "ALWAYS", match: [{ methods: ["GET"], path: "/{path...}" }] }],
      ...spec,
    },
    namespace,
  );

export const oauthShop = (oauth = {}, spec = {}, namespace = "team-a") => [
  secret("client", CLIENT, namespace),
  app(
    { oauth: { clientSecretRef: { name: "client" }, ...ENDPOINTS, scopes: ["orders"], ...oauth }, ...spec },
    namespace,
  ),
];

const token = randomUUID();

/** A file's tests share the database and the API. Each has namespaces of its own, and points `options` at its gate. */
async function startDesk() {
  const store = {
    db: await openPglite(),
    keyring: new Keyring(generateKey()),
    bus: localBus(),
    log: createLog({ write() {} }),
  };
  const served = () => desk.configuration.namespaces().map((name) => desk.configuration.policySet(name).config);
  const options = {
    listen: { host: "127.0.0.1", port: 0 },
    store,
    authenticate: adminToken(token, []),
    namespaces: served,
    configOf: ({ uid }) => served().find((config) => config.uid === uid),
    sandboxes: { cluster: () => desk.configuration.cluster, sendsFrom: () => false },
    outbound: {
      dialer: originDialer,
      resolve: (name) => Promise.reject(Object.assign(new Error(name), { code: "ENOTFOUND" })),
    },
  };
  const desk = { store, options, server: await startApi(options) };
  return desk;
}

/** One for each worker, which ends it. */
let shared: Awaited<ReturnType<typeof startDesk>> | undefined;

export async function startWorld(resources, { provider: settings, api: { consoleUrl } = {} } = {}) {
  shared ??= await startDesk();
  const { store, options, server } = shared;
  const provider = await startProvider(settings);
  const origins = Object.fromEntries(HOSTS.map((host) => [host, provider]));

  /** A `twin` makes it a second replica. */
  async function startReplica(twin, behind = origins) {
    const users = new UserTokens(store);
    const approvals = new Approvals(store);
    const stop = await follow(store, randomUUID(), [users.cache]);
    onTestFinished(async () => void (await Promise.all([stop(), users.close(), approvals.close()])));
    return startGate(resources, { origins: behind, users, approvals, store: () => store, twin });
  }

  const gate = await startReplica();
  shared.configuration = gate.configuration;
  options.consoleUrl = consoleUrl;
  options.outbound.connectTo = HOSTS.map((host) => ({ host, toHost: "127.0.0.1", toPort: provider.port }));

  const url = `http://127.0.0.1:${server.address.port}`;
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  async function api(method, path, body, namespace = "team-a") {
    const response = await fetch(`${url}/v1/namespaces/${namespace}/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  }
  const world = {
    ...{ gate, store, provider, api, url, headers, options },
    addReplica: (behind) => startReplica(gate, behind),
    get: (target = ORDER, options = {}) => send(gate, target, options),
    put: (fields, target = SHOP, user = ADA) => api("PUT", `users/${user}/credentials/${target}`, { fields }),
    disconnect: (target = SHOP) => api("DELETE", `users/${ADA}/credentials/${target}`),
    view: async (user = ADA) => (await api("GET", `users/${user}/apps`)).body.items[0],
    begin: (target = SHOP, body = {}) => api("POST", `users/${ADA}/connect/${target}`, body),
    finish: (callback, user = ADA, namespace = "team-a") =>
      api("POST", `users/${user}/connect/callback`, callback, namespace),
    async consent(target = SHOP, body = {}) {
      const begun = await world.begin(target, body);
      expect(begun).toMatchObject({ status: 200 });
      world.asked = new URL(begun.body.authorizeUrl);
      return provider.consent(world.asked);
    },
    async connect(target = SHOP, more = {}) {
      expect(await world.finish({ ...(await world.consent(target)), ...more })).toMatchObject({ status: 200 });
      return provider.latest;
    },
  };
  return world;
}

export const refusal = (status, message) => ({ status, body: { message: expect.stringContaining(message) } });
