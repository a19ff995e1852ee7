// A cluster that grows: each namespace has 50 sandboxes and 5 apps.
import type { Manifest } from "../../test/support/rig/kubernetes.ts";
import { until } from "../../test/support/rig/part.ts";
import type { RigSandbox } from "../../test/support/rig/tenants.ts";
import { createInspector, type Inspector } from "../inspector.ts";
import type { Origin } from "../origin.ts";
import { runtimeAt } from "../peers.ts";
import {
  BEARER,
  type Cluster,
  CREDENTIALS,
  type DataPlane,
  EGRESS,
  githubIn,
  resource,
  startCluster,
  startDataPlane,
} from "../tidegate.ts";

export const SANDBOXES_PER_NAMESPACE = 50;
export const APPS_PER_NAMESPACE = 5;

export interface World extends Cluster {
  origin: Origin;
  /** Neighbours are in different namespaces, so any stretch of them is spread evenly. */
  sandboxes: RigSandbox[];
  /** For the API, by namespace. */
  tokens: Map<string, string>;
  inspectors: Record<"operator" | "dataplane", Inspector>;
}

/** Does the work for each item, 16 at a time. */
export async function inParallel<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: 16 }, worker));
  return results;
}

export const range = (length: number): number[] => [...Array(length).keys()];

export function policyIn(namespace: string, pulls: "ALWAYS" | "DENY" = "ALWAYS"): Manifest {
  const rules = [
    { action: "github.refs.read", policy: "DENY" },
    { action: "github.pulls.read", policy: pulls },
  ];
  return resource("GatedActionPolicy", namespace, "github", {
    targetRef: { kind: "ExternalApp", name: "github" },
    rules,
  });
}

function otherAppsIn(namespace: string): Manifest[] {
  const actions = [{ id: "orders.read", default: "ALWAYS", match: [{ methods: ["GET"], path: "/v1/orders/{id}" }] }];
  const shop = { urls: [`https://${namespace}.shop.test/v1/*`], auth: BEARER, actions };
  const specs = [...["slack", "linear", "notion"].map((provider) => ({ provider })), { provider: "custom", ...shop }];
  return specs.map((spec) => resource("ExternalApp", namespace, spec.provider, { ...spec, credentials: CREDENTIALS }));
}

export async function createWorld(origin: Origin): Promise<World> {
  const inspectors = { operator: createInspector(), dataplane: createInspector() };
  const cluster = await startCluster({ nodeFlags: [inspectors.operator.flag] });
  await cluster.rig.apply(EGRESS);
  return { ...cluster, origin, sandboxes: [], tokens: new Map(), inspectors };
}

/** With a size of 1, there is one sandbox and one app. */
export async function grow({ rig, sandboxes, tokens }: World, size: number): Promise<void> {
  const namespaces = range(Math.ceil(size / SANDBOXES_PER_NAMESPACE)).map((index) => `team-${index}`);
  const added = namespaces.filter((namespace) => !tokens.has(namespace));
  await inParallel(added, async (namespace) => {
    tokens.set(namespace, await rig.addTenant(namespace));
    await rig.apply(...githubIn(namespace), policyIn(namespace), ...(size > 1 ? otherAppsIn(namespace) : []));
  });
  const names = range(Math.min(size, SANDBOXES_PER_NAMESPACE)).map((index) => `agent-${index}`);
  const pods = names.flatMap((name) => added.map((namespace) => ({ namespace, name, user: `${name}@example.com` })));
  sandboxes.push(...(await inParallel(pods, (pod) => rig.addSandbox(pod))));
  sandboxes.sort((a, b) => a.name.localeCompare(b.name));
}

export async function gauge({ role }: DataPlane, series: string): Promise<number> {
  const lines = (await (await fetch(`${role.health}/metrics`)).text()).split("\n");
  return Number(lines.find((line) => line.startsWith(`tidegate_${series} `))?.split(" ")[1]);
}

/** Starts a data plane on Node 24, and resolves once it knows every sandbox and serves every namespace. */
export async function serve(world: World): Promise<DataPlane & { startSeconds: number }> {
  const started = performance.now();
  const nodeFlags = [world.inspectors.dataplane.flag];
  const plane = await startDataPlane(world, world.origin, runtimeAt(process.execPath), { nodeFlags });
  const startSeconds = (performance.now() - started) / 1000;
  await until("the sandboxes", async () => (await gauge(plane, "sandboxes")) === world.sandboxes.length);
  await inParallel([...world.tokens.keys()], (namespace) => world.rig.serve(policyIn(namespace)));
  return { ...plane, startSeconds };
}
