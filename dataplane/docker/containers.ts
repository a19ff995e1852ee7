// Keeps a SandboxIndex in step with a Docker engine's labelled containers.
import { once } from "node:events";
import type { Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import type Docker from "dockerode";
import { backoffMs, pause, reasonOf } from "../../lib/kube/retry.ts";
import type { Log } from "../../lib/log.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { addressesOf, type ContainerSettings, type Misfit, sandboxIn } from "./container.ts";
import { findForgeable, isLabelled } from "./forgers.ts";

const ANSWER_MS = 10_000;
/** A stream can die without a sign, so none is trusted for longer. */
const STREAM_MS = 30_000;

export interface ContainersOptions extends ContainerSettings {
  docker: Docker;
  sandboxes: SandboxIndex;
  log: Log;
  signal: AbortSignal;
}

interface Known {
  /** Changes when the container gets another address or, as it does at a restart, another interface. */
  attachment: string;
  addresses: string[];
  outcome: Sandbox | Misfit;
}

const attachmentOf = (networks: Record<string, { EndpointID: string }> = {}): string =>
  `${Object.values(networks)
    .map(({ EndpointID }) => EndpointID)
    .sort()}`;

function unlessGone(error: { statusCode?: number }): undefined {
  if (error.statusCode !== 404) throw error;
}

/** An event only says that it is time to list again, so one that is lost or late can leave nothing wrong behind. */
export class Containers {
  readonly #options: ContainersOptions;
  readonly #known = new Map<string, Known>();
  /** A container's capabilities never change. */
  readonly #configs = new Map<string, Docker.HostConfig | undefined>();
  #forgeable = new Map<string, string>();
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<void> | undefined;
  #listening = false;

  constructor(options: ContainersOptions) {
    this.#options = options;
  }

  /** Resolves after the first list, or rejects if the engine cannot be reached. Follows it until the signal aborts. */
  start(): Promise<void> {
    return new Promise((resolve, reject) => void this.#run(resolve, reject));
  }

  /** Resolves once the index holds a list that was asked for after this call. Callers share lists. */
  refresh(): Promise<void> {
    this.#next ??= this.#running.then(() => {
      this.#next = undefined;
      return this.#list();
    });
    this.#running = this.#next.catch(() => {});
    return this.#next;
  }

  faultAt(address: string): string | undefined {
    const [id = "", known] = [...this.#known].find(([, { addresses }]) => addresses.includes(address)) ?? [];
    return known && "fault" in known.outcome ? known.outcome.fault : this.#forgeable.get(id);
  }

  async #run(onSynced: () => void, onUnreachable: (error: unknown) => void): Promise<void> {
    const { log, signal } = this.#options;
    let synced = false;
    for (let failures = 0; !signal.aborted; ) {
      try {
        await this.#follow(() => {
          synced = true;
          onSynced();
        });
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (!synced) return onUnreachable(error);
        this.#listening = false;
        for (const [id, { outcome }] of this.#known) this.#publish(id, outcome);
        log.warn({ event: "watch_failed", resource: "containers" }, `Lost Docker's events: ${reasonOf(error)}`);
        await pause(backoffMs(failures++), signal);
      }
    }
  }

  /** Returns when the stream's time is up, and throws if it ends before. */
  async #follow(onSynced: () => void): Promise<void> {
    const { docker, signal } = this.#options;
    const over = new AbortController();
    const stop = (): void => over.abort();
    const timer = setTimeout(stop, STREAM_MS);
    signal.addEventListener("abort", stop);
    try {
      const filters = {
        type: ["container" as const, "network" as const],
        event: ["start", "die", "connect", "disconnect"],
      };
      const events = (await docker.getEvents({ filters, abortSignal: over.signal })) as Readable;
      await new Promise<void>((resolve, reject) => {
        over.signal.addEventListener("abort", () => resolve());
        const lost = (): void => reject(new Error("The engine ended the stream."));
        events.on("error", lost).on("close", lost);
        events.on("data", () => this.refresh().catch(reject));
        this.#listening = true;
        this.refresh().then(onSynced, reject);
      });
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
      stop();
    }
  }

  async #list(): Promise<void> {
    const { docker, sandboxes } = this.#options;
    const abortSignal = AbortSignal.timeout(ANSWER_MS);
    const running = await docker.listContainers({ abortSignal });
    const listed = running.filter(isLabelled);
    const attachments = new Map(listed.map(({ Id, NetworkSettings }) => [Id, attachmentOf(NetworkSettings?.Networks)]));
    const drop = (id: string, keeping?: Known["outcome"]): void => {
      const { outcome } = this.#known.get(id) ?? {};
      this.#known.delete(id);
      if (outcome && "uid" in outcome && outcome.uid !== (keeping as Sandbox)?.uid) sandboxes.remove(outcome.uid);
    };
    // First, so that an address is free before another container has it.
    for (const id of this.#known.keys()) if (!attachments.has(id)) drop(id);

    const changed = [...attachments].filter(([id, attachment]) => this.#known.get(id)?.attachment !== attachment);
    const inspecting = Promise.all(changed.map(async ([id]) => [id, await this.#inspect(id)] as const));
    // dockerode takes no signal when it inspects an image.
    const late = once(abortSignal, "abort").then(() => Promise.reject(abortSignal.reason));
    const finding = findForgeable(running, (id) => this.#configOf(id));
    const [inspected, forgeable] = await Promise.race([Promise.all([inspecting, finding]), late]);
    const ids = new Set(running.map(({ Id }) => Id));
    for (const id of this.#configs.keys()) if (!ids.has(id)) this.#configs.delete(id);
    for (const [id, why] of forgeable) if (!this.#forgeable.has(id)) this.#report(id, why);
    this.#forgeable = forgeable;
    for (const [id, known] of inspected) {
      drop(id, known?.outcome);
      if (known) this.#known.set(id, known);
      if (known && "fault" in known.outcome) this.#report(id, known.outcome.fault);
    }
    for (const [id, { outcome }] of this.#known) this.#publish(id, outcome);
  }

  #report(id: string, fault: string): void {
    const container = id.slice(0, 12);
    this.#options.log.error({ event: "container_ignored", container }, `${container} is not served: ${fault}.`);
  }

  async #configOf(id: string): Promise<Docker.HostConfig | undefined> {
    if (!this.#configs.has(id))
      this.#configs.set(id, (await this.#options.docker.getContainer(id).inspect().catch(unlessGone))?.HostConfig);
    return this.#configs.get(id);
  }

  async #inspect(id: string): Promise<Known | undefined> {
    const { docker } = this.#options;
    const container = await docker.getContainer(id).inspect().catch(unlessGone);
    if (!container?.State.Running || container.State.Restarting) return undefined;
    const image = await docker.getImage(container.Image).inspect().catch(unlessGone);
    return {
      attachment: attachmentOf(container.NetworkSettings.Networks),
      addresses: addressesOf(container),
      outcome: sandboxIn(container, image?.Config?.Labels ?? {}, this.#options),
    };
  }

  /**
   * While no events arrive, any container may have taken any address, and no NetworkPolicy keeps strangers away.
   * So a sandbox then keeps its connections, but its address opens no new one. The same holds beside a forger.
   */
  #publish(id: string, outcome: Known["outcome"]): void {
    if ("fault" in outcome) return;
    const { sandboxes } = this.#options;
    const sandbox = this.#listening && !this.#forgeable.has(id) ? outcome : { ...outcome, addresses: [] };
    if (!isDeepStrictEqual(sandboxes.get(sandbox.uid), sandbox)) sandboxes.put(sandbox);
  }
}
