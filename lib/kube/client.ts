// @kubernetes/client-node finds the server and the credentials. Requests go through node:https, because the
// library's own have no deadline and open a connection each.
import type { IncomingMessage } from "node:http";
import { Agent, type RequestOptions, request } from "node:https";
import { json, text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node";
import { type Collection, type KubeObject, type Place, pathOf } from "./objects.ts";

const TIMEOUT_MS = 15_000;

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
  body?: object;
  /** The media type of the body, after "application/". */
  type?: string;
  /** For the whole answer, to its last byte. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** The pod's service account, or else KUBECONFIG. */
function defaultConfig(): KubeConfig {
  const config = new KubeConfig();
  config.loadFromDefault();
  if (config.getCurrentCluster()?.server.startsWith("https:")) return config;
  throw new Error("No Kubernetes cluster was found. Run this command in a pod, or set KUBECONFIG.");
}

export class KubeClient {
  readonly #load: () => KubeConfig;
  // The timeout retires idle connections before the server or a load balancer does.
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 32, timeout: 30_000 });
  #config: KubeConfig;

  constructor(load: () => KubeConfig = defaultConfig) {
    this.#load = load;
    this.#config = load();
  }

  /** The current context's. */
  namespace(): string {
    return this.#config.getContextObject(this.#config.currentContext)?.namespace ?? "default";
  }

  get<T>(collection: Collection, place: Place): Promise<T | undefined> {
    return this.call<T>({ path: pathOf(collection, place) }).catch(ignoring(404));
  }

  async list<T>(collection: Collection, namespace?: string, labelSelector?: string): Promise<T[]> {
    const call = { path: pathOf(collection, { namespace }), query: { labelSelector } };
    return (await this.call<{ items: T[] }>(call)).items;
  }

  /** Fails with 409 if the object has changed since it was read. */
  async replace<T extends KubeObject>(collection: Collection, object: T): Promise<void> {
    await this.call({ method: "PUT", path: pathOf(collection, object.metadata), body: typed(collection, object) });
  }

  create<T>(collection: Collection, object: { metadata?: Place } & Record<string, unknown>): Promise<T> {
    const path = pathOf(collection, { namespace: object.metadata?.namespace });
    return this.call({ method: "POST", path, body: typed(collection, object) });
  }

  /** Server-side apply. With a resourceVersion in the object, it fails with 409 if the object has changed since. */
  async apply<T extends KubeObject>(collection: Collection, object: T, subresource?: "status"): Promise<void> {
    const path = pathOf(collection, object.metadata) + (subresource ? `/${subresource}` : "");
    const query = { fieldManager: "tidegate", force: "true" };
    await this.call({ method: "PATCH", path, query, type: "apply-patch+yaml", body: typed(collection, object) });
  }

  async delete(collection: Collection, place: Place): Promise<void> {
    await this.call({ method: "DELETE", path: pathOf(collection, place) }).catch(ignoring(404));
  }

  async call<T>(call: Call): Promise<T> {
    return (await json(await this.open(call))) as T;
  }

  /** Resolves once a successful answer has begun. */
  async open(call: Call): Promise<IncomingMessage> {
    let response = await this.#send(call);
    if (response.statusCode === 401) {
      // The library keeps a token for a minute, and the kubelet may have replaced it.
      response.resume();
      this.#config = this.#load();
      response = await this.#send(call);
    }
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const isStatus = response.headers["content-type"]?.startsWith("application/json");
    const body = await text(response);
    throw new KubeError(status, isStatus ? (JSON.parse(body) as { message: string }).message : body.slice(0, 200));
  }

  async #send(call: Call): Promise<IncomingMessage> {
    const { method, path, query = {}, body, type = "json", timeoutMs = TIMEOUT_MS, signal } = call;
    const url = new URL(`${this.#config.getCurrentCluster()?.server.replace(/\/$/, "")}${path}`);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const headers = { accept: "application/json", "content-type": `application/${type}`, "user-agent": "tidegate" };
    const options: RequestOptions = { method, headers, signal };
    await this.#config.applyToHTTPSOptions(options);

    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = request(url, { ...options, agent: this.#agent }, (incoming) => {
        response = incoming;
        resolve(incoming);
      });
      const deadline = setTimeout(() => {
        const error = new KubeTimeout(`The Kubernetes API server did not answer within ${timeoutMs} ms.`);
        (response ?? outgoing).destroy(error);
        // A request that still waits for a connection reports nothing when it is destroyed.
        reject(error);
      }, timeoutMs);
      outgoing.on("error", reject).on("close", () => clearTimeout(deadline));
      outgoing.end(body && JSON.stringify(body));
    });
  }
}

function typed({ apiVersion, kind }: Collection, object: object): object {
  return { apiVersion, kind, ...object };
}
