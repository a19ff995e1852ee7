// A gate with its store and API, two origins that echo, and two sandboxes under one `intercept: Inject` rule.
import { EventEmitter } from "node:events";
import { onTestFinished } from "vitest";
import { localSandboxes } from "../../../cli/local/sandboxes.ts";
import { createLog } from "../../../lib/log.ts";
import { joinReplicas } from "../../../lib/replicas/join.ts";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";
import { startApi } from "../../../operator/api/server.ts";
import { send } from "../../support/client.ts";
import { egress, sandbox, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

export const VALUE = "sk-4eC39HqLyjWDarjtT1zdp7dc";
export const KEY = { value: VALUE, hosts: ["a.test"], header: "X-Key", placeholder: "@KEY@" };
export const WITH_KEY = { headers: { "X-Key": "@KEY@" } };
export const keyring = new Keyring(generateKey());

export const startEcho = (options) =>
  startOrigin(
    ({ url, headers }, response) => response.writeHead(200, { "X-Echo": `${headers["x-key"]}` }).end(url),
    options,
  );

export async function startPlatform([{ db, bus }], spec = {}) {
  const [a, b] = [await startEcho(), await startEcho()];
  const entryChanges = new EventEmitter();
  const gate = await startGate([egress({ allow: [{ host: "*", intercept: "Inject" }], ...spec })], {
    origins: { "a.test": a, "b.test": b },
    entriesOf: (owner) => member.entriesOf(owner),
    entryChanges,
    audit: (record, namespaceUid) => member.audit(record, namespaceUid),
  });
  gate.sandboxes.put(sandbox({ id: "other", addresses: ["127.0.0.2"] }));
  const store = { db, bus, keyring, log: createLog({ write: (line) => gate.lines.push(JSON.parse(line)) }) };
  const member = await joinReplicas(store, "one", gate.sandboxes);
  member.entryChanges.on("change", (ids) => entryChanges.emit("change", ids));
  const namespaces = ["team-a", "team-b"].map((name) => ({ name, uid: gate.uidOf(name), labels: {} }));
  const asked = [];
  const server = await startApi({
    listen: { host: "127.0.0.1", port: 0 },
    store,
    authenticate: async (name) => ({ name, groups: [], may: async (permission) => asked.push(permission) > 0 }),
    namespaces: () => namespaces,
    sandboxes: localSandboxes(gate.sandboxes, () => ({ namespaces, cluster: gate.configuration.cluster })),
  });
  onTestFinished(async () => void (await Promise.all([server.close(), member.leave()])));

  async function api(method, path, body, namespace = "team-a") {
    const response = await fetch(`http://127.0.0.1:${server.address.port}/v1/namespaces/${namespace}/${path}`, {
      method,
      headers: { authorization: "Bearer platform", "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: text && JSON.parse(text) };
  }
  return {
    ...{ a, b, gate, store, member, api, asked },
    put: (entries) => api("PUT", "sandboxes/agent/inject", entries),
    patch: (entries) => api("PATCH", "sandboxes/agent/inject", entries),
    shown: async () => (await api("GET", "sandboxes/agent/inject")).body,
    /** What a.test gets for the placeholder. */
    async keySeen(options) {
      await send(gate, "https://a.test/", { ...WITH_KEY, ...options });
      return a.requests.at(-1).headers["x-key"];
    },
  };
}
