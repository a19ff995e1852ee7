import type { Kube } from "./kube.ts";
import type { Collection, KubeObject } from "./objects.ts";
import { reasonOf } from "./retry.ts";
import { Watch, type WatchOptions } from "./watch.ts";

export interface InformerOptions<T> extends WatchOptions {
  /** Keeps what is needed of an object, to save memory. */
  trim?: (object: T) => T;
  /** The most JSON that is kept of one namespace. An object past it counts as absent, until it changes or is listed. */
  namespaceBytes?: number;
}

/** `object` is the new state, or the last one if the cache no longer has it. `previous` is set only for an update. */
export type Listener<T> = (object: T, previous: T | undefined) => void;

/** One namespace's objects. */
interface Shelf<T> {
  objects: Map<string, T>;
  bytes: number;
  hasOverflowed?: boolean;
}

/** A cache of one collection, kept current by a watch that starts at once. */
export class Informer<T extends KubeObject> {
  /** Resolves once the first list is in the cache and the listeners have seen it. */
  readonly synced: Promise<void>;
  readonly #kube: Kube;
  readonly #collection: Collection;
  readonly #options: InformerOptions<T>;
  readonly #watch: Watch<T>;
  readonly #listeners: Listener<T>[] = [];
  readonly #shelves = new Map<string, Shelf<T>>();

  constructor(kube: Kube, collection: Collection, options: InformerOptions<T> = {}) {
    this.#kube = kube;
    this.#collection = collection;
    this.#options = options;
    this.#watch = new Watch<T>(kube, collection, options, {
      list: (pages) => this.#replace(pages),
      change: (object, deleted) => (deleted ? this.#remove(object) : this.#put(this.#trim(object))),
    });
    this.synced = this.#watch.synced;
  }

  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  get(name: string, namespace = this.#options.namespace ?? ""): T | undefined {
    return this.#shelves.get(namespace)?.objects.get(name);
  }

  in(namespace: string): T[] {
    return [...(this.#shelves.get(namespace)?.objects.values() ?? [])];
  }

  all(): T[] {
    return [...this.#shelves.values()].flatMap(({ objects }) => [...objects.values()]);
  }

  /** For how long the cache may have been missing changes; 0 while the watch works. */
  deadMs(): number {
    return this.#watch.deadMs();
  }

  async #replace(pages: AsyncIterable<T[]>): Promise<void> {
    const listed = new Map<string, Shelf<T>>();
    for await (const page of pages) for (const object of page) this.#shelve(listed, this.#trim(object));
    for (const object of this.all()) {
      const { namespace = "", name, uid } = object.metadata;
      if (listed.get(namespace)?.objects.get(name)?.metadata.uid !== uid) this.#remove(object);
    }
    for (const { objects } of listed.values()) for (const object of objects.values()) this.#put(object);
  }

  #trim(object: T): T {
    Reflect.deleteProperty(object.metadata, "managedFields");
    delete object.metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
    return this.#options.trim?.(object) ?? object;
  }

  #sizeOf(object: T | undefined): number {
    return object && this.#options.namespaceBytes ? JSON.stringify(object).length : 0;
  }

  /** Says whether there was room. */
  #shelve(shelves: Map<string, Shelf<T>>, object: T): boolean {
    const { namespace = "", name } = object.metadata;
    const { namespaceBytes: limit = Infinity } = this.#options;
    const shelf = shelves.get(namespace) ?? { objects: new Map<string, T>(), bytes: 0 };
    const bytes = shelf.bytes + this.#sizeOf(object) - this.#sizeOf(shelf.objects.get(name));
    shelves.set(namespace, shelf);
    if (bytes > limit) {
      const line = { event: "object_ignored", resource: this.#collection.plural, namespace, name };
      if (!shelf.hasOverflowed) this.#kube.log.warn(line, `The namespace has more than ${limit / 1024} KiB of these.`);
      shelf.hasOverflowed = true;
      return false;
    }
    shelf.objects.set(name, object);
    shelf.bytes = bytes;
    return true;
  }

  #put(object: T): void {
    const { namespace = "", name, resourceVersion } = object.metadata;
    const previous = this.get(name, namespace);
    if (previous && previous.metadata.resourceVersion === resourceVersion) return;
    if (this.#shelve(this.#shelves, object)) this.#tell(object, previous);
    else if (previous) this.#remove(previous);
  }

  #remove({ metadata: { namespace = "", name } }: T): void {
    const shelf = this.#shelves.get(namespace);
    const last = shelf?.objects.get(name);
    if (!shelf) return;
    shelf.objects.delete(name);
    shelf.bytes -= this.#sizeOf(last);
    if (shelf.objects.size === 0) this.#shelves.delete(namespace);
    if (last) this.#tell(last, undefined);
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
