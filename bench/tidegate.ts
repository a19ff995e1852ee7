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
import { GITHUB, HOSTS, TOKEN } from "./calls.ts";
import type { Load } from "./load.ts";
import type { Engine, Records } from "./measure.ts";
import type { Origin } from "./origin.ts";
import type { Runtime } from "./peers.ts";
import { cpuMicros, ON_PROXY_CORE } from "./processes.ts";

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
export const egressTo = (hosts: string[]): Manifest =>
  resource("EgressPolicy", undefined, "default", {
    // Long enough to park thousands on a slow machine.
    approvals: { timeoutSeconds: 900 },
    namespaceSelector: {},
    allow: [{ host: "*" }],
    internal: hosts.map((host) => ({ host, port: 443 })),
  });
export const EGRESS = egressTo(HOSTS);

export const CREDENTIALS = { secretRef: { name: "token" } };
export const BEARER = { headers: { Authorization: "Bearer {access_token}" } };

export function githubIn(namespace: string): Manifest[] {
  const metadata = { namespace, name: "token", labels: { [LABELS.credential]: "true" } };
  return [
    { apiVersion: "v1", kind: "Secret", metadata, stringData: { access_token: TOKEN } },
    resource("ExternalApp", namespace, "github", { provider: "github", credentials: CREDENTIALS }),
  ];
}

/** Everything but a data plane. */
export async function startCluster(operator?: RoleOptions): Promise<Cluster> {
  const rig = await startRig({ dataplanes: 0, fsync: true, operator });
  const database = new pg.Client(rig.databaseUrl);
  await database.on("error", () => {}).connect();
  const { pid } = (await database.query("select pg_backend_pid() as pid")).rows[0];
  return { rig, database, databaseMicros: () => cpuMicros(rig.part("postgres").pid as number, pid) };
}

async function countAllowed(log: string, start: number, { host, word }: Records): Promise<number> {
  let count = 0;
  for await (const line of createInterface(createReadStream(log, { start }))) {
    if (/"event":"(audit_dropped|gate_failed)"/.test(line)) throw new Error(`The data plane logged ${line}`);
    if (line.includes('"event":"egress_allow"') && line.includes(`${host}"`) && line.includes(`"${word}"`)) count++;
  }
  return count;
}

const ALLOWED_SINCE = `
  select count(*) from audit
  where id >= $1 and record->>'event' = 'egress_allow' and record->>'host' like '%' || $2 and record ? $3`;

/** A run counts only if each of its requests has a log line and an audit row. A splice has a line, and shares a row. */
function watchRecords({ database }: Cluster, log: string, records: Records): (load: Load) => Promise<void> {
  const [offset, firstId] = [statSync(log).size, firstIdAt(new Date())];
  return async ({ requests, splices }) => {
    const [wantedRows, wantedLines] = splices ? [0, splices] : [requests, requests];
    let [rows, lines] = [0, 0];
    const complete = async (): Promise<boolean> => {
      rows = Number((await database.query(ALLOWED_SINCE, [firstId, records.host, records.word])).rows[0].count);
      if (rows >= wantedRows) lines = await countAllowed(log, offset, records);
      return lines >= wantedLines;
    };
    // The comparison below has the better message.
    await until("the records", complete, 20_000).catch(async () => {
      lines = await countAllowed(log, offset, records);
    });
    if (rows !== wantedRows || lines !== wantedLines)
      throw new Error(`${requests} requests left ${lines} log lines and ${rows} audit rows with "${records.word}".`);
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
    watchRecords: (records = { host: GITHUB, word: "injected" }) => watchRecords(cluster, role.log, records),
  };
}
