// Tidegate's real components as processes on loopback. It needs a build, and imports nothing of a test runner.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Agent, request } from "undici";
import { parse } from "yaml";
import { GROUP, PLURALS } from "../../../crds/names.ts";
import { CONFIG_MAPS, type KubeObject } from "../../../lib/kube/objects.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { TRUST_CONFIG_MAP, TRUST_FILES } from "../../../lib/sandbox/wiring.ts";
import { startNats } from "../nats.ts";
import { startPostgres } from "../postgres.ts";
import { collectionFor, type Manifest, SERVERS, startKubernetes } from "./kubernetes.ts";
import { type Part, until } from "./part.ts";
import { startRelay } from "./relay.ts";
import { createRole, NAMESPACE, type Role, type RoleOptions } from "./roles.ts";
import { tenantsIn } from "./tenants.ts";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

export interface RigOptions {
  /** How many of each start with the rig: one by default. */
  operators?: number;
  dataplanes?: number;
  operator?: RoleOptions;
  dataplane?: RoleOptions;
  /** Before the commands of etcd, the API server, PostgreSQL and NATS. */
  prefix?: string[];
  /** Whether PostgreSQL waits for the disk. A crash of the process alone loses nothing either way. */
  fsync?: boolean;
  /** Whether the roles reach the API server, PostgreSQL and NATS through `relays`, which run in this process. */
  relayed?: boolean;
}

export interface ApiCall {
  token: string;
  method?: string;
  /** After /v1/namespaces/. */
  path: string;
  body?: object;
  via?: Role;
  timeoutMs?: number;
}

interface Reconciled extends KubeObject {
  status?: { observedGeneration?: number; conditions?: { type: string; status: string }[] };
}

export async function startRig(options: RigOptions = {}) {
  const { prefix = [], fsync } = options;
  const folder = mkdtempSync(join(tmpdir(), "tidegate-rig-"));
  const authority = await loadAuthority(await createAuthority());
  const upstreamCa = join(folder, "origins.crt");
  writeFileSync(upstreamCa, authority.certificate);
  const [kubernetes, postgres, nats] = await Promise.all([
    startKubernetes(folder, authority, prefix),
    startPostgres({ host: SERVERS, fsync, prefix }),
    startNats({ host: SERVERS, prefix }),
  ]);
  const { client, apply } = kubernetes;
  for (const plural of Object.values(PLURALS))
    await apply(parse(readFileSync(join(ROOT, `charts/tidegate/crds/${plural}.yaml`), "utf8")));
  await apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
  for (const plural of Object.values(PLURALS))
    await until(plural, () => client.call({ path: `/apis/${GROUP}/v1alpha1/${plural}` }));

  const relays = {
    "api-server": await startRelay(kubernetes.url),
    postgres: await startRelay(postgres.url),
    nats: await startRelay(nats.url),
  };
  const reached = options.relayed ? relays : { "api-server": kubernetes, postgres, nats };
  const env = {
    KUBECONFIG: kubernetes.kubeconfig("roles.kubeconfig", reached["api-server"].url),
    TIDEGATE_DATABASE_URL: reached.postgres.url,
    TIDEGATE_NATS_URL: reached.nats.url,
  };
  const closing = new AbortController();
  const surroundings = { kubernetes, folder, dist: join(ROOT, "dist"), env, upstreamCa, signal: closing.signal };
  const roles = { operator: [] as Role[], dataplane: [] as Role[] };
  const made = { operator: 0, dataplane: 0 };
  const parts = (): Part[] => [...roles.dataplane, ...roles.operator, nats.part, postgres.part, ...kubernetes.parts];

  async function add(kind: keyof typeof roles, own?: RoleOptions): Promise<Role> {
    const index = made[kind]++;
    const role = await createRole(surroundings, kind, index, { ...options[kind], ...own });
    roles[kind].push(role);
    roles[kind].sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
    await role.start();
    return role;
  }

  /** The roots that a sandbox trusts. */
  async function gateCa(): Promise<string> {
    const place = { namespace: NAMESPACE, name: TRUST_CONFIG_MAP };
    const read = () => client.get<{ data: Record<string, string> }>(CONFIG_MAPS, place);
    return until("the CA", async () => (await read())?.data[TRUST_FILES.ca]);
  }

  /** Waits until every ready data plane serves Tidegate's resources among the objects. */
  async function served(...objects: Manifest[]): Promise<void> {
    for (const object of objects.filter(({ apiVersion }) => apiVersion.startsWith(GROUP))) {
      await until(`${object.kind} ${object.metadata.name} to be Ready`, async () => {
        const { metadata, status } = (await client.get<Reconciled>(collectionFor(object), object.metadata)) ?? {};
        const isReady = status?.conditions?.find(({ type }) => type === "Ready")?.status === "True";
        if (isReady && status?.observedGeneration === metadata?.generation) return true;
        throw new Error(JSON.stringify(status));
      });
    }
  }

  let agent: Promise<Agent> | undefined;
  const rig = {
    ...kubernetes,
    ...tenantsIn(kubernetes),
    folder,
    /** KUBECONFIG and the URLs, as the roles get them. */
    env,
    databaseUrl: postgres.url,
    natsUrl: nats.url,
    relays,
    operators: roles.operator,
    dataplanes: roles.dataplane,
    add,
    parts,
    /** etcd, api-server, postgres, nats, operator-0, dataplane-0 and so on. */
    part(id: string): Part {
      const found = parts().find((part) => part.id === id);
      if (!found) throw new Error(`The rig has no part ${id}.`);
      return found;
    },
    gateCa,
    /** The CA of `originLeaf`, which the roles trust. */
    originCa: authority.certificate,
    originLeaf: (hosts: string[]) => issueLeaf(authority, hosts),

    served,
    serve: (...objects: Manifest[]) => apply(...objects).then(() => served(...objects)),

    async api<T>({ token, method, path, body, via = roles.operator[0], timeoutMs = 30_000 }: ApiCall) {
      agent ??= gateCa().then((ca) => new Agent({ connect: { ca } }));
      const response = await request(`https://${via?.host}:${via?.port}/v1/namespaces/${path}`, {
        dispatcher: await agent,
        method: method ?? (body ? "POST" : "GET"),
        headers: { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) },
        body: body && JSON.stringify(body),
        signal: AbortSignal.timeout(timeoutMs),
      });
      const text = await response.body.text();
      return { status: response.statusCode, text, body: (text ? JSON.parse(text) : undefined) as T };
    },

    /** With `keep`, the logs stay in `folder`. */
    async stop({ keep = false } = {}): Promise<void> {
      closing.abort();
      await Promise.all([...roles.dataplane, ...roles.operator, ...kubernetes.parts].map((part) => part.kill()));
      for (const relay of Object.values(relays)) relay.close();
      await Promise.all([postgres.stop(), nats.stop(), agent?.then((open) => open.destroy())]);
      if (!keep) rmSync(folder, { recursive: true, force: true });
    },
  };

  const { operators = 1, dataplanes = 1 } = options;
  const kinds = [...Array(operators).fill("operator"), ...Array(dataplanes).fill("dataplane")];
  await Promise.all(kinds.map((kind) => add(kind))).catch(async (error) => {
    await rig.stop();
    throw error;
  });
  return rig;
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
