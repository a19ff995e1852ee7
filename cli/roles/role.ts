// The life of a cluster role: health first, then start, serve until SIGTERM, and stop.

import { once, setMaxListeners } from "node:events";
import { createServer } from "node:http";
import { natsBus } from "../../lib/bus/nats-bus.ts";
import type { Parent } from "../../lib/destination/parent.ts";
import { KubeClient } from "../../lib/kube/client.ts";
import { authorityIn, CA_SECRET, type Followed, followSecret, KEY_SECRET } from "../../lib/kube/key-secrets.ts";
import { type Kube, staleness } from "../../lib/kube/kube.ts";
import { createLog } from "../../lib/log.ts";
import { measureAuthority, measureReadiness, measureWatches } from "../../lib/metrics/gauges.ts";
import { Metrics } from "../../lib/metrics/metrics.ts";
import type { Roots } from "../../lib/pki/roots.ts";
import { watchExpiry } from "../../lib/pki/upkeep.ts";
import { tendKeys } from "../../lib/store/key-rotation.ts";
import { openPostgres } from "../../lib/store/postgres.ts";
import type { Store } from "../../lib/store/store.ts";
import { readCa, readUpstreamCa } from "../local/trust.ts";
import { parentOf } from "../parent-proxy.ts";
import { signalled } from "../signals.ts";
import type { RoleOptions } from "./options.ts";
import { outlast } from "./outlast.ts";

export interface Starting extends Pick<Store, "db" | "bus"> {
  kube: Kube;
  metrics: Metrics;
  upstreamCa: string[];
  parent?: Parent;
  /** Says in the log and in /readyz what the start is waiting for. A function is called again after an outage. */
  waitFor<T>(what: string, step: Promise<T> | (() => Promise<T>)): Promise<T>;
}

export interface Running {
  /** Why the replica should get no new traffic, other than a dead watch. */
  unready?(): string | undefined;
  /** Runs while the watches and the store are still open. */
  stop(): Promise<void>;
}

export async function runRole(options: RoleOptions, start: (starting: Starting) => Promise<Running>): Promise<never> {
  const metrics = new Metrics(options).withProcess();
  const { registry } = metrics;
  const log = metrics.counting(createLog());
  const upstreamCa = options.upstreamCa ? readUpstreamCa(options.upstreamCa) : [];
  const parent = parentOf(options, { env: process.env, readCa });
  let unready = (): string | undefined => "Starting.";
  measureReadiness(metrics, () => unready() === undefined);
  const health = createServer(async ({ url }, response) => {
    const fault = url === "/readyz" ? unready() : undefined;
    if (url === "/metrics") response.setHeader("content-type", registry.contentType).end(await registry.metrics());
    else if (url !== "/readyz" && url !== "/healthz") response.writeHead(404).end();
    else response.writeHead(fault ? 503 : 200, { "content-type": "text/plain" }).end(`${fault ?? "ok"}\n`);
  });
  await once(health.listen(options.healthListen), "listening");

  function waitFor<T>(what: string, step: Promise<T> | (() => Promise<T>)): Promise<T> {
    unready = () => `Waiting for ${what}.`;
    log.info({ event: "waiting", for: what });
    return typeof step === "function" ? outlast(log, what, step) : step;
  }

  const terminated = signalled("SIGTERM", "SIGINT");
  // The watches end with the process: a draining replica still needs to see changes.
  const kube: Kube = { client: new KubeClient(), log, signal: new AbortController().signal, watches: new Set() };
  setMaxListeners(0, kube.signal);
  measureWatches(metrics, kube);
  const starting = async (): Promise<Running & Pick<Store, "bus">> => {
    const db = await waitFor("PostgreSQL", () => openPostgres(options.databaseUrl, log));
    const bus = await natsBus(options.natsUrl.trim(), log);
    return { ...(await start({ kube, metrics, db, bus, upstreamCa, parent, waitFor })), bus };
  };

  const running = await Promise.race([starting(), terminated]);
  if (running) {
    unready = () => staleness(kube) ?? running.unready?.();
    log.info({ event: "ready" });
    await terminated;
    unready = () => "Stopping.";
    log.info({ event: "stopping" });
    await running.stop();
    await running.bus.close();
  }
  log.info({ event: "stopped" });
  process.exit(0);
}

/** The CA in use, with a warning in the log when it nears its end. */
export async function followAuthority(
  { kube, metrics, waitFor }: Starting,
  namespace: string,
): Promise<Followed<Roots>> {
  const following = followSecret(kube, { namespace, name: CA_SECRET }, authorityIn);
  const authority = await waitFor(`the Secret ${CA_SECRET}`, following);
  measureAuthority(metrics, () => authority.current);
  let stopWarning = watchExpiry(authority.current.newest.authority, kube.log);
  authority.onChange(kube.signal, () => {
    stopWarning();
    stopWarning = watchExpiry(authority.current.newest.authority, kube.log);
  });
  return authority;
}

/** Takes part in the rotation that a change to the key's Secret begins. Resolves to the function that stops that. */
export async function followKeys(kube: Kube, namespace: string, store: Store): Promise<() => Promise<void>> {
  await followSecret(kube, { namespace, name: KEY_SECRET }, ({ key = "" }) => void store.keyring.load(key));
  return tendKeys(store);
}
