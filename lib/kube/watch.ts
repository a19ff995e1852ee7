import { type Call, KubeError, KubeTimeout } from "./client.ts";
import type { Kube } from "./kube.ts";
import { type Collection, type KubeObject, pathOf } from "./objects.ts";
import { backoffMs, pause, reasonOf } from "./retry.ts";

export interface WatchOptions {
  namespace?: string;
  name?: string;
  labelSelector?: string;
  metadataOnly?: boolean;
  /** How long the server is asked to keep each watch open. Its end is the proof that it was alive. */
  watchSeconds?: number;
}

export interface Watcher<T> {
  /** Takes in all that exists, at the start and whenever changes may have been missed. The pages can fail midway. */
  list(pages: AsyncIterable<T[]>): Promise<void>;
  change(object: T, deleted: boolean): void;
}

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

class EndedAtOnce extends Error {}

/**
 * 410: the server has forgotten our version. 504: it has not reached it. And a server that was away may be back with a
 * restored etcd, where a watch from our version says nothing until the count has caught up.
 */
function needsList(error: unknown): boolean {
  return error instanceof KubeError ? [410, 504].includes(error.status) : !(error instanceof EndedAtOnce);
}

/** One list-and-watch loop, which starts at once and keeps no object. */
export class Watch<T extends KubeObject> {
  /** Resolves once the watcher has taken in the first list. */
  readonly synced: Promise<void>;
  readonly #kube: Kube;
  readonly #collection: Collection;
  readonly #options: WatchOptions;
  readonly #watcher: Watcher<T>;
  #version: string | undefined;
  #heardAt = performance.now();
  #deadSince: number | undefined;

  constructor(kube: Kube, collection: Collection, options: WatchOptions, watcher: Watcher<T>) {
    this.#kube = kube;
    this.#collection = collection;
    this.#options = options;
    this.#watcher = watcher;
    const watch = { resource: collection.plural, deadMs: () => this.deadMs() };
    kube.watches.add(watch);
    this.synced = new Promise((resolve) => void this.#run(resolve).then(() => kube.watches.delete(watch)));
  }

  /** For how long changes may have been missed; 0 while the watch works. */
  deadMs(): number {
    return this.#deadSince === undefined ? 0 : performance.now() - this.#deadSince;
  }

  async #run(onSynced: () => void): Promise<void> {
    const { log, signal } = this.#kube;
    for (let failures = 0; !signal.aborted; ) {
      let watchedFrom = Infinity;
      try {
        if (this.#version === undefined) await this.#watcher.list(this.#pages());
        onSynced();
        watchedFrom = performance.now();
        await this.#watch();
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (needsList(error)) this.#version = undefined;
        // Where a load balancer cuts every watch before its end, each cut is a first failure.
        if (performance.now() - watchedFrom > 5000) failures = 0;
        this.#deadSince ??= error instanceof KubeTimeout ? this.#heardAt : performance.now();
        const line = { event: "watch_failed", resource: this.#collection.plural, reason: reasonOf(error) };
        log[error instanceof KubeError && error.status === 410 ? "debug" : "warn"](line);
        await pause(backoffMs(failures++), signal);
      }
    }
  }

  /** With no version in the query, even a server whose own cache lags answers with what etcd holds now. */
  async *#pages(): AsyncGenerator<T[]> {
    let version: string | undefined;
    for await (const { items, metadata } of this.#kube.client.pages<T>(this.#call({}, 60_000))) {
      version = metadata.resourceVersion;
      yield items;
    }
    this.#heard(version);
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
    if (performance.now() - started < 500) throw new EndedAtOnce("The Kubernetes API server ended the watch at once.");
    this.#heard(this.#version);
  }

  #take(line: string): void {
    const event = parseEvent<T>(line);
    if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
    if (event.type !== "BOOKMARK") this.#watcher.change(event.object, event.type === "DELETED");
    this.#heard(event.object.metadata.resourceVersion);
  }

  #call(query: Record<string, string | undefined>, timeoutMs: number): Call {
    const { namespace, name, labelSelector, metadataOnly } = this.#options;
    const fieldSelector = name && `metadata.name=${name}`;
    const path = pathOf(this.#collection, { namespace });
    const { signal } = this.#kube;
    return { path, query: { ...query, labelSelector, fieldSelector }, metadataOnly, timeoutMs, signal };
  }

  #heard(version: string | undefined): void {
    this.#version = version;
    this.#heardAt = performance.now();
    this.#deadSince = undefined;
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
