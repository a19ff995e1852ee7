import { type Call, KubeError, KubeTimeout } from "./client.ts";
import type { Kube } from "./kube.ts";
import { type Collection, type KubeObject, pathOf } from "./objects.ts";
import { backoffMs, pause, reasonOf } from "./retry.ts";

export interface InformerOptions<T> {
  namespace?: string;
  name?: string;
  labelSelector?: string;
  /** Keeps what is needed of an object, to save memory. */
  trim?: (object: T) => T;
  /** How long the server is asked to keep each watch open. Its end is the proof that it was alive. */
  watchSeconds?: number;
}

/** `object` is the new state, or the last one if the cache no longer has it. `previous` is set only for an update. */
export type Listener<T> = (object: T, previous: T | undefined) => void;

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

/** A cache of one collection, kept current by one list-and-watch loop that starts at once. */
export class Informer<T extends KubeObject> {
  /** Resolves once the first list is in the cache and the listeners have seen it. */
  readonly synced: Promise<void>;
  readonly #kube: Kube;
  readonly #collection: Collection;
  readonly #options: InformerOptions<T>;
  readonly #listeners: Listener<T>[] = [];
  readonly #namespaces = new Map<string, Map<string, T>>();
  #version: string | undefined;
  #heardAt = performance.now();
  #deadSince: number | undefined;

  constructor(kube: Kube, collection: Collection, options: InformerOptions<T> = {}) {
    this.#kube = kube;
    this.#collection = collection;
    this.#options = options;
    const watch = { resource: collection.plural, deadMs: () => this.deadMs() };
    kube.watches.add(watch);
    this.synced = new Promise((resolve) => void this.#run(resolve).then(() => kube.watches.delete(watch)));
  }

  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  get(name: string, namespace = this.#options.namespace ?? ""): T | undefined {
    return this.#namespaces.get(namespace)?.get(name);
  }

  in(namespace: string): T[] {
    return [...(this.#namespaces.get(namespace)?.values() ?? [])];
  }

  all(): T[] {
    return [...this.#namespaces.values()].flatMap((objects) => [...objects.values()]);
  }

  /** For how long the cache may have been missing changes; 0 while the watch works. */
  deadMs(): number {
    return this.#deadSince === undefined ? 0 : performance.now() - this.#deadSince;
  }

  async #run(onSynced: () => void): Promise<void> {
    const { log, signal } = this.#kube;
    for (let failures = 0; !signal.aborted; ) {
      try {
        if (this.#version === undefined) await this.#list();
        onSynced();
        await this.#watch();
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        // 410: the server has forgotten our version. 504: it has not reached it, as after a restore of etcd.
        const expired = error instanceof KubeError && [410, 504].includes(error.status);
        if (expired) this.#version = undefined;
        this.#deadSince ??= error instanceof KubeTimeout ? this.#heardAt : performance.now();
        const line = { event: "watch_failed", resource: this.#collection.plural, reason: reasonOf(error) };
        log[expired ? "debug" : "warn"](line);
        await pause(backoffMs(failures++), signal);
      }
    }
  }

  async #list(): Promise<void> {
    const listed: T[] = [];
    let page: { items: T[]; metadata: { resourceVersion: string; continue?: string } } | undefined;
    do {
      page = await this.#kube.client.call(this.#call({ limit: "250", continue: page?.metadata.continue }, 60_000));
      listed.push(...(page?.items ?? []).map((object) => this.#trim(object)));
    } while (page?.metadata.continue);

    const uids = new Set(listed.map(({ metadata }) => metadata.uid));
    for (const object of this.all()) if (!uids.has(object.metadata.uid)) this.#remove(object);
    for (const object of listed) this.#put(object);
    this.#heard(page?.metadata.resourceVersion);
  }

  async #watch(): Promise<void> {
    const { watchSeconds = 30 } = this.#options;
    // After a failure, a short watch shows soon that the server is back, even if nothing has changed.
    const seconds = this.#deadSince === undefined ? watchSeconds : 1;
    const query = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: `${seconds}` };
    const call = this.#call({ ...query, resourceVersion: this.#version }, (seconds + Math.min(watchSeconds, 5)) * 1000);
    const started = performance.now();
    let rest = "";
    for await (const chunk of (await this.#kube.client.open(call)).setEncoding("utf8")) {
      const lines = (chunk as string).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      for (const line of lines) this.#take(line);
    }
    if (performance.now() - started < 500) throw new Error("The Kubernetes API server ended the watch at once.");
    this.#heard(this.#version);
  }

  #take(line: string): void {
    const event = parseEvent<T>(line);
    if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
    if (event.type === "DELETED") this.#remove(event.object);
    else if (event.type !== "BOOKMARK") this.#put(this.#trim(event.object));
    this.#heard(event.object.metadata.resourceVersion);
  }

  #call(query: Record<string, string | undefined>, timeoutMs: number): Call {
    const { namespace, name, labelSelector } = this.#options;
    const fieldSelector = name && `metadata.name=${name}`;
    const path = pathOf(this.#collection, { namespace });
    return { path, query: { ...query, labelSelector, fieldSelector }, timeoutMs, signal: this.#kube.signal };
  }

  #heard(version: string | undefined): void {
    this.#version = version;
    this.#heardAt = performance.now();
    this.#deadSince = undefined;
  }

  #trim(object: T): T {
    Reflect.deleteProperty(object.metadata, "managedFields");
    delete object.metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
    return this.#options.trim?.(object) ?? object;
  }

  #put(object: T): void {
    const { namespace = "", name, resourceVersion } = object.metadata;
    const objects = this.#namespaces.get(namespace) ?? new Map<string, T>();
    const previous = objects.get(name);
    if (previous && previous.metadata.resourceVersion === resourceVersion) return;
    this.#namespaces.set(namespace, objects.set(name, object));
    this.#tell(object, previous);
  }

  #remove({ metadata: { namespace = "", name } }: T): void {
    const objects = this.#namespaces.get(namespace);
    const last = objects?.get(name);
    if (!objects || !last) return;
    objects.delete(name);
    if (objects.size === 0) this.#namespaces.delete(namespace);
    this.#tell(last, undefined);
  }

  #tell(object: T, previous: T | undefined): void {
    for (const listener of this.#listeners) {
      try {
        listener(object, previous);
      } catch (error) {
        const { namespace, name } = object.metadata;
        const resource = this.#collection.plural;
        this.#kube.log.error({ event: "change_failed", resource, namespace, name, reason: reasonOf(error) });
      }
    }
  }
}

function parseEvent<T>(line: string): WatchEvent<T> {
  try {
    return JSON.parse(line);
  } catch {
    // The parser's own message quotes the text, which may be a Secret's. Watching on would meet the same line again.
    throw new KubeError(410, "a watch event is not JSON");
  }
}
