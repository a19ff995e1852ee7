// What can go wrong, and how a run knows that it is over.
import { loadavg } from "node:os";
import { LEASES } from "../../lib/kube/objects.ts";
import { until } from "../support/rig/part.ts";
import { NAMESPACE } from "../support/rig/roles.ts";
import { now } from "./ledger.ts";
import { report, seconds } from "./world.ts";

async function leaderOf(rig) {
  const lease = await rig.client.get(LEASES, { namespace: NAMESPACE, name: "tidegate-operator" });
  return lease.spec.holderIdentity || rig.operators[0].id;
}

const PROCESS = { kill: "start", stop: "start", pause: "resume" };
const NETWORK = { drop: undefined, silence: undefined, blackHole: "heal" };

/** A fault is "HOW WHAT". These are over within seconds. */
export const QUICK = [
  ...["kill dataplane-0", "stop dataplane-1", "pause dataplane-0", "kill leader", "pause leader"],
  ...["kill nats", "pause nats", "drop nats", "kill postgres", "pause postgres", "drop postgres", "drop api-server"],
];
export const SLOW = [
  ...["kill dataplane-1", "stop leader", "kill api-server", "pause api-server", "pause etcd"],
  ...["nats", "postgres", "api-server"].flatMap((part) => [`silence ${part}`, `blackHole ${part}`]),
];

/** Proves that every process works again: it sees Kubernetes, and a new policy and credential reach every replica. */
function stepsOfRecovery(world): Record<string, () => Promise<unknown>> {
  const {
    rig,
    roles,
    tenants: [tenant],
  } = world;
  const [sandbox] = tenant.patient;
  const isWell = async (role) => (await role.isReady()) && now() - role.unreadyAt > 1000 && role.reportedReady;
  const isWatching = async (role) => !/^tidegate_watch_stale_seconds\S+ (?!0$)/m.test(await world.metricsOf(role));
  const answers = async (via) => (await world.api(tenant, "GET", "grants", undefined, via)).status === 200;
  const hasDatabase = async (replica) =>
    (await world.send(sandbox, replica, "granted", { session: "none" })).error === "no_active_session";
  const passes = async (needs) =>
    (await Promise.all(rig.dataplanes.map((replica) => world.send(sandbox, replica, "policy", { needs })))).every(
      ({ passed }) => passed,
    );
  const untilEach = async (parts, what, holds) => {
    for (const part of parts) await until(`${part.id}'s ${what}`, () => holds(part));
  };
  return {
    readiness: () => untilEach(roles, "readiness", isWell),
    watches: () => untilEach(roles, "watches", isWatching),
    database: () => untilEach(rig.dataplanes, "database", hasDatabase),
    API: () => untilEach(rig.operators, "API", answers),
    "a new policy": () => until("a new policy", () => world.change("policy", tenant, passes)),
    "a new credential": () => until("a new credential", () => world.change("own", tenant, sandbox)),
    metrics: world.glance,
  };
}

/** Ends the faults, waits until everything works, and says where the time went. */
async function recover(world, name, restart) {
  const [from, times] = [now(), []];
  for (const [step, run] of Object.entries({ restart, ...stepsOfRecovery(world) })) {
    const begun = now();
    await run();
    times.push(`${step} ${seconds(now() - begun)}`);
  }
  // On a crowded machine every step is slow, with or without a fault.
  report(`${name}: recovered in ${seconds(now() - from)} at load ${loadavg()[0].toFixed(0)} (${times.join(", ")})`);
}

/** Brings the faults about, runs `meanwhile`, ends them, and waits for the recovery. */
export async function during(world, faults, meanwhile) {
  const { rig, ledger } = world;
  const leader = await leaderOf(rig);
  const steps = faults.map((fault) => fault.replace("leader", leader).split(" "));
  const from = now();
  const upset = (replica) => ledger.upsets[ledger.upsets.push({ replica, from, to: Infinity, unready: false }) - 1];
  const hit = rig.dataplanes.filter(({ id }) => steps.some(([, part]) => part === id));
  const upsets = new Map(hit.map(({ id }) => [id, upset(id)]));
  await Promise.all(steps.map(([how, part]) => (how in PROCESS ? rig.part(part) : rig.relays[part])[how]()));
  try {
    return await meanwhile();
  } finally {
    const mend = ([how, part]) =>
      how in PROCESS ? rig.part(part)[PROCESS[how]]() : rig.relays[part][NETWORK[how]]?.();
    await recover(world, faults.join(" and "), () => Promise.all(steps.map(mend)));
    for (const { id, unreadyAt } of rig.dataplanes) {
      const unready = unreadyAt > from;
      if (unready || upsets.has(id)) Object.assign(upsets.get(id) ?? upset(id), { to: now(), unready });
    }
  }
}
