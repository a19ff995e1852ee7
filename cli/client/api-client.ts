import type { Readable } from "node:stream";
import { buffer, json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { Agent, request } from "undici";
import { ApiRefusal, inNamespace } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { GrantTerms } from "../../lib/approvals/decide.ts";
import type { GrantPreview } from "../../lib/approvals/grant-preview.ts";
import type { ApprovalFilter, Page } from "../../lib/approvals/read.ts";
import type { Me, Right } from "../../operator/api/routes/me.ts";

type ApprovalRef = Pick<Approval, "namespace" | "id">;

interface Call {
  method?: "POST";
  query?: Record<string, unknown>;
  body?: string;
  signal?: AbortSignal;
}

interface Answer {
  status: number;
  type?: string;
  body: Readable;
}

/** The path includes the query. */
export type Transport = (call: Omit<Call, "query"> & { path: string }) => Promise<Answer>;

interface Direct {
  url: string;
  token: string;
  ca?: string;
}

interface ThroughCluster {
  url: string;
  send: Transport;
  /** Without a namespace, all that the caller may see are meant. */
  cluster: { context: string; namespace?: string };
  /** What a status means when it comes from the API server. */
  advice: Record<number, string>;
}

/** An event stream carries a comment every ten seconds, so a longer silence means a dead connection. */
export const SILENCE_MS = 30_000;

/** Without a namespace, the route that spans them all. */
const pathOf = (namespace: string | undefined, route: string): string =>
  namespace ? inNamespace(namespace, ...route.split("/")) : `/v1/${route}`;

/** It ignores the proxy variables. */
function direct(url: string, { token, ca }: Direct): Transport {
  const dispatcher = new Agent({ connect: { ca }, headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS });
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return async ({ path, ...call }) => {
    const answer = await request(url + path, { ...call, headers, dispatcher });
    return { status: answer.statusCode, type: String(answer.headers["content-type"]), body: answer.body };
  };
}

/** A client of a running gate's API. */
export class ApiClient {
  readonly url: string;
  readonly cluster?: ThroughCluster["cluster"];
  readonly #transport: Transport;
  readonly #advice?: ThroughCluster["advice"];

  constructor(way: Direct | ThroughCluster) {
    this.url = way.url.replace(/\/+$/, "");
    this.#transport = "send" in way ? way.send : direct(this.url, way);
    if ("send" in way) [this.cluster, this.#advice] = [way.cluster, way.advice];
  }

  me(signal?: AbortSignal): Promise<Me> {
    return this.#json("/v1/me", { signal });
  }

  /** The namespace that was named or is the context's, or else those in which the caller has a right: by default, to list approvals. */
  async namespaces(named = this.cluster?.namespace, may?: Right): Promise<string[]> {
    if (named) return [named];
    const { items } = await this.#json<Page<{ name: string }>>("/v1/namespaces", { query: { may } });
    if (items.length === 0)
      throw new Error(`You may ${may ?? "list approvals"} in no enabled namespace. Name one with -n.`);
    return items.map(({ name }) => name);
  }

  /** Newest first, from as many pages as it takes. */
  async approvals(namespace: string, filter: ApprovalFilter = {}, limit = Infinity): Promise<Approval[]> {
    const approvals: Approval[] = [];
    let cursor: string | null = "";
    while (cursor !== null && approvals.length < limit) {
      const query = { ...filter, cursor, limit: Math.min(200, limit - approvals.length) };
      const page: Page<Approval> = await this.read(namespace, "approvals", query);
      approvals.push(...page.items);
      cursor = page.next;
    }
    return approvals;
  }

  approval({ namespace, id }: ApprovalRef, signal?: AbortSignal): Promise<Approval> {
    return this.#json(inNamespace(namespace, "approvals", id), { signal });
  }

  decide(
    { namespace, id }: ApprovalRef,
    decision: "APPROVED" | "REJECTED",
    reason?: string,
    terms?: { readOnly?: boolean; accept?: boolean },
  ): Promise<Approval> {
    return this.post(namespace, `approvals/${id}/decision`, { decision, reason, ...terms });
  }

  previewGrant({ namespace, id }: ApprovalRef, anyResource: boolean): Promise<GrantPreview> {
    return this.read(namespace, `approvals/${id}/session-grant`, { anyResource });
  }

  approveForSession({ namespace, id }: ApprovalRef, terms: GrantTerms): Promise<Approval> {
    return this.post(namespace, `approvals/${id}/session-grant`, terms);
  }

  /** An approval holds only the start of a large body. The rest can be had while it is pending. */
  async withWholeBody(approval: Approval): Promise<Approval> {
    const { namespace, id, request: shown, decision } = approval;
    if (!shown.body?.truncated || decision) return approval;
    const { body } = await this.#send(inNamespace(namespace, "approvals", id, "body"), {});
    const content = (await buffer(body)).toString(shown.body.encoding);
    return { ...approval, request: { ...shown, body: { ...shown.body, content, truncated: false } } };
  }

  post<T>(namespace: string, route: string, body: object): Promise<T> {
    return this.#json(pathOf(namespace, route), { method: "POST", body: JSON.stringify(body) });
  }

  read<T>(namespace: string | undefined, route: string, query?: Call["query"]): Promise<T> {
    return this.#json(pathOf(namespace, route), { query });
  }

  /** A one-time link to the console, as a user or else as this client's token. */
  link(as?: { namespace: string; user: string }): Promise<{ url: string; expiresAt: string }> {
    return this.#json(as ? inNamespace(as.namespace, "users", as.user, "links") : "/v1/links", { method: "POST" });
  }

  /** Resolves once connected. The stream gives the pending approvals, then each change to one. */
  async events(namespace: string | undefined, signal: AbortSignal): Promise<AsyncIterable<Approval>> {
    const { body } = await this.#send(pathOf(namespace, "events"), { signal });
    return approvalEvents(body);
  }

  async #json<T>(path: string, call: Call): Promise<T> {
    const { type, body } = await this.#send(path, call);
    if (type?.startsWith("application/json")) return (await json(body)) as T;
    body.on("error", () => {}).destroy();
    throw new Error(`${this.url} did not answer with JSON. Is it Tidegate's API?`);
  }

  async #send(path: string, { query = {}, ...call }: Call): Promise<Answer> {
    const search = new URLSearchParams(
      Object.entries(query).flatMap(([name, value]): [string, string][] => (value ? [[name, `${value}`]] : [])),
    );
    const answer = await this.#transport({ ...call, path: search.size ? `${path}?${search}` : path }).catch((cause) => {
      if (cause instanceof ApiRefusal) throw cause;
      const what = this.cluster ? "cluster" : "gate";
      throw new Error(`Cannot reach the ${what} at ${this.url}: ${cause.message || cause.code}.`, { cause });
    });
    const { status, body } = answer;
    if (status === 200) return answer;
    const refusal = (await json(body).catch(() => undefined)) as { error?: string; message?: string } | undefined;
    const advice = refusal?.error ? undefined : this.#advice?.[status];
    const message = advice ?? refusal?.message ?? `${this.url} answered ${status}. Is it Tidegate's API?`;
    // The aggregated API goes away while no operator is ready, and comes back with one.
    throw new ApiRefusal(advice && status === 404 ? 503 : status, message, refusal?.error);
  }
}

async function* approvalEvents(body: AsyncIterable<Uint8Array>): AsyncGenerator<Approval> {
  const decoder = new TextDecoder();
  const heard: Approval[] = [];
  const parser = createParser({
    onEvent: ({ event, data }) => (event === "approval" || event === "progress") && heard.push(JSON.parse(data)),
  });
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* heard.splice(0);
  }
}
