// Our side: `tidegate dataplane` with a real API server, operator, PostgreSQL and NATS, and no setting changed.
import { createReadStream, statSync } from "node:fs";
import { createInterface } from "node:readline";
import { createSecureContext } from "node:tls";
import pg from "pg";
import { GROUP, LABELS } from "../crds/names.ts";
import { firstIdAt } from "../lib/audit/rows.ts";
import type { Manifest } from "../test/support/rig/kubernetes.ts";
import { until } from "../test/support/rig/part.ts";
import { type Rig, startRig } from "../test/support/rig/rig.ts";
import type { Role, RoleOptions } from "../test/support/rig/roles.ts";
import type { Engine } from "./measure.ts";
import type { Origin } from "./origin.ts";
import type { Runtime } from "./peers.ts";
import { cpuMicros, ON_PROXY_CORE } from "./processes.ts";
import { BUDGETED, HOSTS, MCP, TOKEN } from "./works.ts";

export interface Cluster {
  rig: Rig;
  database: pg.Client;
  /** PostgreSQL's CPU time so far, without what this benchmark's own questions cost. */
  databaseMicros(): number;
}

export type DataPlane = Engine & { role: Role };

export function resource(kind: string, namespace: string | undefined, name: string, spec: object): Manifest {
  return { apiVersion: `${GROUP}/v1alpha1`, kind, metadata: { namespace, name }, spec };
}

/** The chart's default rule, and an exception for the origin's loopback address. */
export const EGRESS = resource("EgressPolicy", undefined, "default", {
  // Long enough to park thousands on a slow machine.
  approvals: { timeoutSeconds: 900 },
  namespaceSelector: {},
  allow: [{ host: "*" }],
  internal: HOSTS.map((host) => ({ host, port: 443 })),
});

export const CREDENTIALS = { secretRef: { name: "token" } };
export const BEARER = { headers: { Authorization: "Bearer {access_token}" } };

export function githubIn(namespace: string): Manifest[] {
  const metadata = { namespace, name: "token", labels: { [LABELS.credential]: "true" } };
  return [
    { apiVersion: "v1", kind: "Secret", metadata, stringData: { access_token: TOKEN } },
    resource("ExternalApp", namespace, "github", { provider: "github", credentials: CREDENTIALS }),
  ];
}

export function mcpServerIn(namespace: string): Manifest[] {
  const rules = [{ action: "add_note", policy: "ALWAYS" }];
  return [
    resource("MCPServer", namespace, "crm", { url: `https://${MCP}/mcp`, credentials: CREDENTIALS, auth: BEARER }),
    resource("GatedActionPolicy", namespace, "crm", { targetRef: { kind: "MCPServer", name: "crm" }, rules }),
  ];
}

/** With the Secret of `githubIn`. No run uses the budget up. */
export function budgetIn(namespace: string): Manifest[] {
  const [name, urls] = ["budgeted", [`https://${BUDGETED}/*`]];
  const rules = [{ action: "*", policy: "ALWAYS", rateLimit: { requests: 1e9, perSeconds: 86_400 } }];
  return [
    resource("ExternalApp", namespace, name, { provider: "github", urls, credentials: CREDENTIALS }),
    resource("GatedActionPolicy", namespace, name, { targetRef: { kind: "ExternalApp", name }, rules }),
  ];
}

/**
 * Gives what puts conditions on the whole sandbox, or takes them away. One is in the EgressPolicy and one in a rule of
 * the request's action. The action is named too, so each request also asks whether it has been recorded.
 */
export function historyIn({ rig }: Cluster, namespace: string): (wanted: boolean) => Promise<void> {
  const allow = [
    { host: "*", when: '!did("crm.export_*")' },
    { host: "*", policy: "ASK" },
  ];
  const rules = [
    { action: "github.pulls.read", policy: "ASK", when: 'did("crm.export_*")' },
    { action: "github.issues.create", policy: "DENY", when: 'did("github.*.read")' },
  ];
  const targetRef = { kind: "ExternalApp", name: "github" };
  const policy = resource("GatedActionPolicy", namespace, "history", { targetRef, rules });
  const idle = { ...policy, spec: { targetRef, rules: [{ action: "github.issues.create", policy: "ASK" }] } };
  const egress = { ...EGRESS, spec: { ...(EGRESS.spec as object), allow } };
  let inForce = false;
  return async (wanted) => {
    if (wanted === inForce) return;
    inForce = wanted;
    // Nothing says when a removal is served, so the conditions go first.
    await rig.serve(...(wanted ? [egress, policy] : [EGRESS, idle]));
    if (!wanted) await rig.remove(policy);
  };
}

/** Everything but a data plane. */
export async function startCluster(operator?: RoleOptions): Promise<Cluster> {
  const rig = await startRig({ dataplanes: 0, fsync: true, operator });
  const database = new pg.Client(rig.databaseUrl);
  await database.on("error", () => {}).connect();
  const { pid } = (await database.query("select pg_backend_pid() as pid")).rows[0];
  return { rig, database, databaseMicros: () => cpuMicros(rig.part("postgres").pid as number, pid) };
}

async function countAllowed(log: string, start: number): Promise<number> {
  let count = 0;
  for await (const line of createInterface(createReadStream(log, { start }))) {
    if (/"event":"(audit_dropped|gate_failed)"/.test(line)) throw new Error(`The data plane logged ${line}`);
    if (line.includes('"event":"egress_allow"') && line.includes('"injected":[')) count++;
  }
  return count;
}

const ALLOWED_SINCE = "select count(*) from audit where id >= $1 and record->>'event' = 'egress_allow'";

/** A run counts only if each of its requests has a log line and an audit row. */
function watchRecords({ database }: Cluster, log: string): (requests: number) => Promise<void> {
  const [offset, firstId] = [statSync(log).size, firstIdAt(new Date())];
  return async (requests) => {
    let [rows, lines] = [0, 0];
    const complete = async (): Promise<boolean> => {
      rows = Number((await database.query(ALLOWED_SINCE, [firstId])).rows[0].count);
      if (rows >= requests) lines = await countAllowed(log, offset);
      return lines >= requests;
    };
    // The comparison below has the better message.
    await until("the records", complete, 20_000).catch(async () => {
      lines = await countAllowed(log, offset);
    });
    if (rows !== requests || lines !== requests)
      throw new Error(`${requests} requests left ${lines} log lines and ${rows} audit rows.`);
  };
}

export async function startDataPlane(
  cluster: Cluster,
  origin: Origin,
  node: Runtime,
  options: RoleOptions = {},
): Promise<DataPlane> {
  const args = [`--upstream-ca=${origin.ca}`];
  const role = await cluster.rig.add("dataplane", { node: node.path, prefix: ON_PROXY_CORE, args, ...options });
  return {
    name: "Tidegate",
    version: "",
    node: node.major,
    role,
    pid: role.pid as number,
    host: role.host,
    port: role.port,
    trust: createSecureContext({ ca: await cluster.rig.gateCa() }),
    databaseMicros: cluster.databaseMicros,
    watchRecords: () => watchRecords(cluster, role.log),
  };
}
