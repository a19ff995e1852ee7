// Two replicas of the gate, their store and the API, with callers whose rights are lists of "NAMESPACE VERB RESOURCE".
import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { explainLive } from "../../../cli/explain/live.ts";
import { localSandboxes } from "../../../cli/local/sandboxes.ts";
import { localBus } from "../../../lib/bus/local-bus.ts";
import { joinReplicas } from "../../../lib/replicas/join.ts";
import { StopCache } from "../../../lib/stops/stop-cache.ts";
import { follow } from "../../../lib/store/revisions.ts";
import { startApi } from "../../../operator/api/server.ts";
import { send } from "../../support/client.ts";
import { sandbox, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

export const ORDER = "https://api.shop.test/v1/orders/1";

export const RIGHTS = {
  platform: ["* * *"],
  tenant: ["team-a * *"],
  auditor: ["* list audit"],
  approver: ["team-a list approvals", "team-b list approvals", "team-b list audit"],
};

export const callerOf = (name, rights = RIGHTS[name] ?? []) => ({
  name,
  groups: [],
  may: async ({ namespace, verb, resource }) =>
    rights.some((right) => right.split(" ").every((word, at) => [`*`, [namespace, verb, resource][at]].includes(word))),
});

/** The sandboxes are `agent` (ada's, in the pod `pod-0`), `second` (ada's), `bobs`, and `agent` in team-b. */
export async function startWorld(resources = shop(), { origins, ...options } = {}) {
  const origin = await startOrigin();
  const shared = { asks: true, origins: { "api.shop.test": origin, "a.test": origin, ...origins } };
  const stops = new StopCache(() => gate.store);
  const audit = (record, uid) => member.audit(record, uid);
  const gate = await startGate(resources, { ...shared, stops, audit });
  const { store } = gate;
  const member = await joinReplicas(store, randomUUID(), gate.sandboxes);
  const unfollow = await follow(store, randomUUID(), [stops]);
  gate.sandbox.name = "pod-0";
  const sandboxes = [
    gate.sandbox,
    sandbox({ id: "second", addresses: ["127.0.0.2"] }),
    sandbox({ id: "bobs", user: "bob", addresses: ["127.0.0.3"] }),
    sandbox({ namespace: "team-b", addresses: ["127.0.0.4"] }),
  ];
  for (const any of sandboxes) gate.sandboxes.put(any);
  const namespaces = ["team-a", "team-b"].map((name) => ({ name, uid: gate.uidOf(name), labels: {} }));
  const known = localSandboxes(gate.sandboxes, () => ({ namespaces, cluster: gate.configuration.cluster }));
  const server = await startApi({
    listen: { host: "127.0.0.1", port: 0 },
    store,
    authenticate: async (name) => callerOf(name),
    explain: explainLive,
    namespaces: () => namespaces,
    configOf: (tenant) => gate.configuration.policySet(tenant.name)?.config,
    sandboxes: { ...known, ...options },
  });
  onTestFinished(async () => void (await Promise.all([server.close(), member.leave(), unfollow()])));
  const url = `http://127.0.0.1:${server.address.port}`;

  async function api(method, path, body, as = "tenant") {
    const response = await fetch(path.startsWith("/") ? url + path : `${url}/v1/namespaces/team-a/${path}`, {
      method,
      headers: { authorization: `Bearer ${as}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    return { status: response.status, ...(response.status !== 204 && (await response.json())) };
  }

  return {
    ...{ gate, store, origin, api, url, namespaces },
    stop: (body, as) => api("POST", "stop", body, as),
    resume: (body, as) => api("POST", "resume", body, as),
    stops: async () => (await api("GET", "stops")).items,
    audit: async (query = "") => (await api("GET", `audit?${query}`)).items,
    /** Which of the four sandboxes are refused. */
    stopped: (at = gate) =>
      Promise.all(
        sandboxes.map(
          async ({ addresses: [from] }) => (await send(at, "https://a.test/", { from })).error === "stopped",
        ),
      ),
    /** A replica that starts now, and gets no wake-ups. */
    async deafReplica() {
      const deaf = { ...store, bus: localBus() };
      const cache = new StopCache(() => deaf);
      onTestFinished(await follow(deaf, randomUUID(), [cache]));
      const other = await startGate(resources, { ...shared, stops: cache, twin: { ...gate, store: deaf } });
      for (const any of sandboxes) other.sandboxes.put(any);
      return other;
    },
  };
}
