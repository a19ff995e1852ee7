// Leader election on a Lease, by client-go's rules: a write succeeds only on the version that was read, and a lease
// has run out when it has not changed for its duration by our own clock, so clocks need not agree.
import { once, setMaxListeners } from "node:events";
import type { V1LeaseSpec } from "@kubernetes/client-node";
import { startLoop } from "../async/loop.ts";
import { type Call, ignoring } from "./client.ts";
import type { Kube } from "./kube.ts";
import { type KubeObject, LEASES, pathOf } from "./objects.ts";
import { reasonOf } from "./retry.ts";

interface Lease extends KubeObject {
  /** The library's times are Dates, which lack the digits that the API server wants. */
  spec?: Omit<V1LeaseSpec, "acquireTime" | "renewTime"> & { acquireTime?: string; renewTime?: string };
}

export interface ElectionOptions {
  namespace: string;
  name: string;
  identity: string;
  /** Starts the leader's work, which must stop when the signal aborts. It may be called again later. */
  lead(signal: AbortSignal): void;
  leaseSeconds?: number;
}

export class Election {
  /** Resolves after `kube.signal` has aborted and the lease has been handed back. */
  readonly ended: Promise<void>;
  readonly #kube: Kube;
  readonly #options: ElectionOptions;
  readonly #leaseMs: number;
  #seen: { version?: string; at: number } = { at: 0 };
  #term: AbortController | undefined;
  #termEnd: NodeJS.Timeout | undefined;
  #failing: { since: number; reason: string } | undefined;

  constructor(kube: Kube, options: ElectionOptions) {
    this.#kube = kube;
    this.#options = options;
    this.#leaseMs = (options.leaseSeconds ?? 15) * 1000;
    this.ended = this.#run();
  }

  /** Why this replica has been unable to take part for longer than a lease lasts. */
  failure(): string | undefined {
    if (!this.#failing || performance.now() - this.#failing.since < this.#leaseMs) return undefined;
    return `Leader election is failing. ${this.#failing.reason}`;
  }

  async #run(): Promise<void> {
    const { log, signal } = this.#kube;
    const failed = (error: Error): void => log.warn({ event: "election_failed", reason: reasonOf(error) });
    const loop = startLoop(() => this.#campaign(), { everyMs: this.#leaseMs / 8, atOnce: true, signal, failed });
    if (!signal.aborted) await once(signal, "abort");
    await loop.stop();
    this.#stepDown();
    await this.#release().catch(failed);
  }

  async #campaign(): Promise<void> {
    const started = performance.now();
    try {
      if (await this.#claim()) this.#leadFrom(started);
      this.#failing = undefined;
    } catch (error) {
      this.#failing = { since: this.#failing?.since ?? started, reason: reasonOf(error) };
      throw error;
    }
  }

  /** Takes or renews the lease, and says whether that worked. */
  async #claim(): Promise<boolean> {
    const { namespace, name, identity } = this.#options;
    const lease = await this.#read();
    const { holderIdentity, leaseDurationSeconds = 0, acquireTime, leaseTransitions = -1 } = lease?.spec ?? {};
    const version = lease?.metadata.resourceVersion;
    if (version !== this.#seen.version) this.#seen = { version, at: performance.now() };
    const ours = holderIdentity === identity;
    if (holderIdentity && !ours) {
      this.#stepDown();
      if (performance.now() - this.#seen.at < leaseDurationSeconds * 1000) return false;
    }
    // The API server refuses a time that does not have six fractional digits.
    const now = new Date().toISOString().replace("Z", "000Z");
    return this.#write({
      metadata: lease?.metadata ?? { namespace, name },
      spec: {
        holderIdentity: identity,
        leaseDurationSeconds: this.#leaseMs / 1000,
        acquireTime: ours ? acquireTime : now,
        renewTime: now,
        leaseTransitions: leaseTransitions + (ours ? 0 : 1),
      },
    });
  }

  async #release(): Promise<void> {
    const lease = await this.#read();
    if (lease?.spec?.holderIdentity !== this.#options.identity) return;
    await this.#write({ ...lease, spec: { ...lease.spec, holderIdentity: "" } });
  }

  #read(): Promise<Lease | undefined> {
    return this.#call({ path: pathOf(LEASES, this.#options) }).catch(ignoring(404));
  }

  async #write(lease: Lease): Promise<boolean> {
    const call: Call = lease.metadata.resourceVersion
      ? { method: "PUT", path: pathOf(LEASES, this.#options) }
      : { method: "POST", path: pathOf(LEASES, { namespace: this.#options.namespace }) };
    return (await this.#call({ ...call, body: lease }).catch(ignoring(409))) !== undefined;
  }

  #call(call: Call): Promise<Lease> {
    return this.#kube.client.call({ ...call, timeoutMs: this.#leaseMs / 4 });
  }

  /** A leader that cannot renew stops a third of a lease before anyone else may start. */
  #leadFrom(renewedAt: number): void {
    const leftMs = renewedAt + (this.#leaseMs * 2) / 3 - performance.now();
    // The process was frozen between its write and the answer, so another may lead by now.
    if (leftMs <= 0) return;
    clearTimeout(this.#termEnd);
    this.#termEnd = setTimeout(() => this.#stepDown(), leftMs);
    if (this.#term) return;
    this.#term = new AbortController();
    setMaxListeners(0, this.#term.signal);
    this.#kube.log.info({ event: "leading", identity: this.#options.identity });
    this.#options.lead(this.#term.signal);
  }

  #stepDown(): void {
    clearTimeout(this.#termEnd);
    if (this.#term) this.#kube.log.info({ event: "stopped_leading", identity: this.#options.identity });
    this.#term?.abort();
    this.#term = undefined;
  }
}
