// @kubernetes/client-node finds the server and the credentials. Requests go through node:https, because the
// library's own have no deadline and open a connection each.

import type { IncomingMessage } from "node:http";
import { Agent, type RequestOptions, request } from "node:https";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { checkServerIdentity } from "node:tls";
import type { KubeConfig } from "@kubernetes/client-node";
import { readUpTo } from "../async/read-up-to.ts";
import { unbracket } from "../endpoint.ts";
import { defaultConfig } from "./kubeconfig.ts";
import { type Collection, type KubeObject, type Place, pathOf } from "./objects.ts";

const TIMEOUT_MS = 15_000;
const PAGE_OBJECTS = 250;
/** More than the largest object that the API server stores, and parsed in tens of milliseconds. */
const PAGE_BYTES = 4 * 1024 * 1024;

/**
 * What `list` reads at most.
 * @limit operator :: A namespace's resources of one kind, or its credential Secrets :: {LIST_LIMIT.objects} objects,
 * {LIST_LIMIT.bytes} :: The namespace is closed with `ConfigurationTooLarge`, and gets no new sandbox. For
 * EgressPolicies and Tidegate's own Secrets, every sandbox is refused
 * @limit operator :: The watches are shared, so a flood of writes still costs the operator the time to read their
 * metadata. Bound that with a ResourceQuota and the API server's priority and fairness.
 */
export const LIST_LIMIT = { objects: 2000, bytes: 8 * 1024 * 1024 };

/** The API server answered, and not with success. */
export class KubeError extends Error {
  readonly status: number;

  constructor(status: number, detail: string) {
    const who = status === 401 ? "refused Tidegate's own token" : `answered ${status}`;
    super(`The Kubernetes API server ${who}: ${detail}`);
    this.status = status;
  }
}

/** The API server did not finish its answer in time. */
export class KubeTimeout extends Error {}

/** There is more than the caller is willing to hold. */
export class TooLarge extends Error {}

/** For `.catch`: turns the given statuses into undefined. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof KubeError && statuses.includes(error.status))) throw error;
  };
}

export interface Call {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  /** Text is JSON already. */
  body?: object | string;
  /** The media type of the body, after "application/". */
  type?: string;
  /** For a list or a watch: asks for each object's metadata alone. */
  metadataOnly?: boolean;
  /** For the whole answer, to its last byte. */
  timeoutMs?: number;
  /** For a pause in it. */
  silenceMs?: number;
  signal?: AbortSignal;
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
  bytes: number;
}

export class KubeClient {
  readonly #load: () => KubeConfig;
  // The timeout retires idle connections before the server or a load balancer does.
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 96, timeout: 30_000 });
  readonly #signal: AbortSignal | undefined;
  #config: KubeConfig;

  constructor(load: () => KubeConfig = defaultConfig, signal?: AbortSignal) {
    this.#load = load;
    this.#signal = signal;
    this.#config = load();
  }

  /** A client with connections of its own, whose calls all fail once the signal has aborted. */
  until(signal: AbortSignal): KubeClient {
    return new KubeClient(this.#load, signal);
  }

  /** The current context's. */
  namespace(): string {
    return this.#config.getContextObject(this.#config.currentContext)?.namespace ?? "default";
  }

  get<T>(collection: Collection, place: Place): Promise<T | undefined> {
    return this.call<T>({ path: pathOf(collection, place) }).catch(ignoring(404));
  }

  /** Tenants decide how much there is, so this rejects with TooLarge past LIST_LIMIT. */
  async list<T>(collection: Collection, namespace?: string, labelSelector?: string): Promise<T[]> {
    const items: T[] = [];
    let bytes = 0;
    for await (const page of this.pages<T>({ path: pathOf(collection, { namespace }), query: { labelSelector } })) {
      items.push(...page.items);
      bytes += page.bytes;
      if (items.length > LIST_LIMIT.objects || bytes > LIST_LIMIT.bytes) {
        const most = `${LIST_LIMIT.objects} objects or ${LIST_LIMIT.bytes / 2 ** 20} MiB`;
        throw new TooLarge(`it has more than ${most} of the kind ${collection.kind}`);
      }
    }
    return items;
  }

  /** The pages of one snapshot. They get shorter where objects are large. A 410 means that the snapshot has expired. */
  async *pages<T = KubeObject>(call: Call): AsyncGenerator<Page<T>> {
    let next: string | undefined;
    for (let limit = PAGE_OBJECTS, more = true; more; ) {
      const response = await this.open({ ...call, query: { ...call.query, limit: `${limit}`, continue: next } });
      const body = await readUpTo(response, limit > 1 ? PAGE_BYTES : Infinity);
      if (!body) {
        limit = Math.ceil(limit / 8);
        continue;
      }
      const { items, metadata } = parse<Page<T>>(body);
      // A list of metadata that is empty has null here.
      yield { items: items ?? [], metadata, bytes: body.length };
      if (body.length < PAGE_BYTES / 4) limit = Math.min(limit * 2, PAGE_OBJECTS);
      next = metadata.continue;
      more = Boolean(next);
    }
  }

  /** Fails with 409 if the object has changed since it was read. */
  replace<T extends KubeObject>(collection: Collection, object: T): Promise<T> {
    return this.call({ method: "PUT", path: pathOf(collection, object.metadata), body: typed(collection, object) });
  }

  create<T>(collection: Collection, object: { metadata?: Place } & Record<string, unknown>): Promise<T> {
    const path = pathOf(collection, { namespace: object.metadata?.namespace });
    return this.call({ method: "POST", path, body: typed(collection, object) });
  }

  /** Server-side apply. With a resourceVersion in the object, it fails with 409 if the object has changed since. */
  apply<T extends KubeObject>(collection: Collection, object: T, subresource?: "status"): Promise<KubeObject> {
    const path = pathOf(collection, object.metadata) + (subresource ? `/${subresource}` : "");
    const query = { fieldManager: "tidegate", force: "true" };
    return this.call({ method: "PATCH", path, query, type: "apply-patch+yaml", body: typed(collection, object) });
  }

  /** With a resourceVersion, it fails with 409 if the object has changed since. */
  async delete(collection: Collection, place: Place & { resourceVersion?: string }): Promise<void> {
    const body = { preconditions: { resourceVersion: place.resourceVersion } };
    await this.call({ method: "DELETE", path: pathOf(collection, place), body }).catch(ignoring(404));
  }

  async call<T>(call: Call): Promise<T> {
    return parse(await buffer(await this.open(call)));
  }

  /** Resolves once a successful answer has begun. */
  async open(call: Call): Promise<IncomingMessage> {
    let response = await this.send(call);
    if (response.statusCode === 401) {
      // The library keeps a token for a minute, and the kubelet may have replaced it.
      response.resume();
      this.#config = this.#load();
      response = await this.send(call);
    }
    // A 429 was not acted on, so any call can be made again.
    for (let patienceMs = (call.timeoutMs ?? TIMEOUT_MS) / 2; response.statusCode === 429; ) {
      const waitMs = (Number(response.headers["retry-after"]) || 1) * 1000 * (1 + Math.random() / 4);
      patienceMs -= waitMs;
      if (patienceMs < 0) break;
      response.resume();
      await delay(waitMs, undefined, { signal: call.signal ?? this.#signal });
      response = await this.send(call);
    }
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const isStatus = response.headers["content-type"]?.startsWith("application/json");
    const body = await text(response);
    throw new KubeError(status, isStatus ? (JSON.parse(body) as { message: string }).message : body.slice(0, 200));
  }

  /** Resolves once any answer has begun. */
  async send(call: Call): Promise<IncomingMessage> {
    const { method, path, query = {}, body, type = "json", timeoutMs = TIMEOUT_MS, signal = this.#signal } = call;
    const cluster = this.#config.getCurrentCluster();
    const url = new URL(`${cluster?.server.replace(/\/$/, "")}${path}`);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const only = `;as=PartialObjectMetadata${query.watch ? "" : "List"};g=meta.k8s.io;v=v1`;
    const accept = `application/json${call.metadataOnly ? only : ""}`;
    const headers = { accept, "content-type": `application/${type}`, "user-agent": "tidegate" };
    const options: RequestOptions = { method, headers, signal };
    if (cluster?.proxyUrl) {
      // The library's agent finds the way, with a connection for each call. It gives a silent proxy up after this.
      options.timeout = call.silenceMs ?? timeoutMs;
      // Behind SOCKS it would check an address's certificate against "localhost".
      const name = cluster.tlsServerName ?? unbracket(url.hostname);
      options.checkServerIdentity = (_, certificate) => checkServerIdentity(name, certificate);
    }
    await this.#config.applyToHTTPSOptions(options);
    if (!cluster?.proxyUrl) options.agent = this.#agent;
    signal?.throwIfAborted();

    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = request(url, options, (incoming) => {
        response = incoming;
        resolve(incoming);
      });
      function giveUp(afterMs?: number): void {
        const error = new KubeTimeout(`The Kubernetes API server did not answer within ${afterMs} ms.`);
        (response ?? outgoing).destroy(error);
        // A request that still waits for a connection reports nothing when it is destroyed.
        reject(error);
      }
      const deadline = setTimeout(giveUp, timeoutMs, timeoutMs);
      if (call.silenceMs) outgoing.setTimeout(call.silenceMs, () => giveUp(call.silenceMs));
      outgoing.on("close", () => clearTimeout(deadline));
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        // The server closed a kept connection just as it was used again. Only a read is safe to repeat.
        if (!method && !response && outgoing.reusedSocket && error.code === "ECONNRESET") resolve(this.send(call));
        else reject(error);
      });
      // Node sends no framing header for the body of a DELETE.
      const content = typeof body === "object" ? JSON.stringify(body) : body;
      if (content) outgoing.setHeader("content-length", Buffer.byteLength(content));
      outgoing.end(content);
    });
  }
}

function parse<T>(body: Buffer): T {
  try {
    return JSON.parse(body.toString());
  } catch {
    // The parser's own message quotes the text, which may be a Secret's.
    throw new Error("The answer of the Kubernetes API server is not JSON.");
  }
}

function typed({ apiVersion, kind }: Collection, object: object): object {
  return { apiVersion, kind, ...object };
}
