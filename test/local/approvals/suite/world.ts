import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { expect, onTestFinished } from "vitest";
import { Approvals } from "../../../../lib/approvals/approvals.ts";
import type { ApprovalRequest, AskedAction } from "../../../../lib/approvals/request.ts";
import type { Bus } from "../../../../lib/bus/bus.ts";
import { localBus } from "../../../../lib/bus/local-bus.ts";
import { createLog } from "../../../../lib/log.ts";
import type { Database } from "../../../../lib/store/database.ts";
import { generateKey, Keyring } from "../../../../lib/store/keyring.ts";
import type { Caller } from "../../../../operator/api/caller.ts";
import { startApi } from "../../../../operator/api/server.ts";

/** What each of three processes (the API and two replicas) has of one database and one bus. */
export type Backend = { db: Database; bus: Bus }[];
export type World = Awaited<ReturnType<typeof createWorld>>;

const keyring = new Keyring(generateKey());

export function action(overrides: Partial<AskedAction> = {}): AskedAction {
  const id = overrides.id ?? "orders.refund";
  return { id, policy: "ASK", rule: "shop#1", approvers: [], grantable: true, scope: id, ...overrides };
}

/** Two new tenants, an API and two replicas. With `deaf`, no wake-up gets from one to another. */
export async function createWorld(backend: Backend, { deaf = false, ...options } = {}) {
  const logged: Record<string, unknown>[] = [];
  const log = createLog({ write: (line) => void logged.push(JSON.parse(line)) });
  const stores = backend.map(({ db, bus }) => ({ db, bus: deaf ? localBus() : bus, keyring, log }));
  const [store] = stores;
  const replicas = stores.slice(1).map((store) => new Approvals(store));
  const tenants = ["team-a", "team-b"].map((name) => ({ name, uid: randomUUID() as string, labels: {} }));
  const callers = new Map<string, Caller>();
  const addCaller = (name: string, groups: string[] = [], may: Caller["may"] = async () => true) =>
    callers.set(name, { name, groups, may });
  addCaller("ada");
  const apiOptions = {
    store,
    authenticate: async (token: string) => callers.get(token),
    namespaces: () => tenants,
    sandboxes: {
      within: async () => [],
      find: async () => [],
      worksFor: async () => false,
      sendsFrom: () => false,
      cluster: () => ({ egressPolicies: [] }),
    },
    configOf: (tenant) => ({ ...tenant, targets: [] }),
    ...options,
  };
  const server = await startApi({ listen: { host: "127.0.0.1", port: 0 }, ...apiOptions });
  const url = `http://127.0.0.1:${server.address.port}`;
  onTestFinished(async () => {
    await Promise.all(replicas.map((replica) => replica.close()));
    await server.close();
  });

  async function api(method: string, path: string, body?: unknown, { as = "ada", namespace = "team-a" } = {}) {
    const response = await fetch(`${url}/v1/namespaces/${namespace}/${path}`, {
      method,
      headers: { authorization: `Bearer ${as}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  }

  const sandboxUid = randomUUID();
  const question = (overrides: Partial<ApprovalRequest> = {}): ApprovalRequest => ({
    namespace: "team-a",
    namespaceUid: tenants[0].uid,
    sandbox: "agent",
    sandboxUid,
    user: "ada",
    target: { kind: "ExternalApp", name: "shop", displayName: "Shop" },
    actions: [action()],
    request: { method: "POST", url: "https://api.shop.test/v1/orders/7/refund?note=private", headers: [] },
    card: async () => ({ sections: [], notes: [], omitted: 0 }),
    released: (report) => report({ state: "sent", status: 200 }),
    fingerprint: "refund-7",
    calls: [],
    timeoutSeconds: 180,
    ...overrides,
  });

  function ask(overrides: Partial<ApprovalRequest> = {}, replica = 0) {
    const client = new AbortController();
    const answer = replicas[replica].ask(question(overrides), client.signal);
    answer.catch(() => {});
    return { answer, leave: () => client.abort() };
  }

  const pending = async (namespace = "team-a") =>
    (await api("GET", "approvals?state=pending&limit=200", undefined, { namespace })).body.items;

  /** Asks, and returns once the request has a pending approval of its own. */
  async function park(overrides: Partial<ApprovalRequest> = {}, replica = 0) {
    const ids = async () => (await pending(overrides.namespace)).map(({ id }) => id);
    const before = await ids();
    const asked = ask(overrides, replica);
    const added = async () => (await ids()).filter((id) => !before.includes(id));
    await expect.poll(added).toHaveLength(1);
    return { ...asked, id: (await added())[0] as string };
  }

  const row = (id: string) =>
    store.db.selectFrom("approvals").selectAll().where("id", "=", id).executeTakeFirstOrThrow();

  return {
    ...{ store, stores, replicas, tenants, callers, addCaller, logged, url, server, apiOptions },
    ...{ api, question, ask, park, pending, row },
    get: async (id: string) => (await api("GET", `approvals/${id}`)).body,
    approve: (id: string, as = "ada") => api("POST", `approvals/${id}/decision`, { decision: "APPROVED" }, { as }),
    reject: (id: string, reason?: string) => api("POST", `approvals/${id}/decision`, { decision: "REJECTED", reason }),
    grant: (id: string, as = "ada") => api("POST", `approvals/${id}/session-grant`, undefined, { as }),
    decisionsLogged: (id: string) => logged.filter((line) => line.event === "approval_decided" && line.approval === id),
    /** Waits until this many MCP calls have joined an approval. */
    joined: (id: string, count: number) => expect.poll(async () => (await row(id)).calls).toHaveLength(count),
    /** Moves one of a row's times into the past. */
    age: (table: string, id: string, column: string, interval: string) =>
      sql`update ${sql.table(table)} set ${sql.ref(column)} = ${sql.ref(column)} - ${interval}::text::interval
        where id = ${id}`.execute(store.db),
  };
}
