import { createParser } from "eventsource-parser";
import { Agent, type Dispatcher, request } from "undici";
import { ApiRefusal, inNamespace } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { GrantTerms } from "../../lib/approvals/decide.ts";
import type { GrantPreview } from "../../lib/approvals/grant-preview.ts";
import type { ApprovalFilter, Page } from "../../lib/approvals/read.ts";
import type { Me } from "../../operator/api/routes/me.ts";

type ApprovalRef = Pick<Approval, "namespace" | "id">;

/** A client of a running gate's API. It connects directly, whatever the proxy variables say. */
export class ApiClient {
  readonly url: string;
  readonly #token: string;
  readonly #agent: Agent;

  constructor({ url, token, ca }: { url: string; token: string; ca?: string }) {
    this.url = url.replace(/\/+$/, "");
    this.#token = token;
    // An event stream carries a comment every ten seconds, so a longer silence means a dead connection.
    this.#agent = new Agent({ connect: { ca }, headersTimeout: 30_000, bodyTimeout: 30_000 });
  }

  me(signal?: AbortSignal): Promise<Me> {
    return this.#json("/v1/me", { signal });
  }

  /** The namespace that was named, or else those whose approvals the caller may list. */
  async namespaces(named?: string): Promise<string[]> {
    if (named) return [named];
    const { items } = await this.#json<Page<{ name: string }>>("/v1/namespaces", {});
    if (items.length === 0) throw new Error("This token may list approvals in no enabled namespace. Name one with -n.");
    return items.map(({ name }) => name);
  }

  /** Newest first, from as many pages as it takes. */
  async approvals(namespace: string, filter: ApprovalFilter = {}, limit = Infinity): Promise<Approval[]> {
    const approvals: Approval[] = [];
    let cursor: string | null = "";
    while (cursor !== null && approvals.length < limit) {
      const query = { ...filter, cursor, limit: Math.min(200, limit - approvals.length) };
      const page: Page<Approval> = await this.#json(inNamespace(namespace, "approvals"), { query });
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
    readOnly?: boolean,
  ): Promise<Approval> {
    const body = JSON.stringify({ decision, reason, readOnly });
    return this.#json(inNamespace(namespace, "approvals", id, "decision"), { method: "POST", body });
  }

  previewGrant({ namespace, id }: ApprovalRef, anyResource: boolean): Promise<GrantPreview> {
    return this.#json(inNamespace(namespace, "approvals", id, "session-grant"), { query: { anyResource } });
  }

  approveForSession({ namespace, id }: ApprovalRef, terms: GrantTerms): Promise<Approval> {
    const body = JSON.stringify(terms);
    return this.#json(inNamespace(namespace, "approvals", id, "session-grant"), { method: "POST", body });
  }

  /** An approval holds only the start of a large body. The rest can be had while it is pending. */
  async withWholeBody(approval: Approval): Promise<Approval> {
    const { namespace, id, request: shown, decision } = approval;
    if (!shown.body?.truncated || decision) return approval;
    const { body } = await this.#send(inNamespace(namespace, "approvals", id, "body"), {});
    const content = Buffer.from(await body.arrayBuffer()).toString(shown.body.encoding);
    return { ...approval, request: { ...shown, body: { ...shown.body, content, truncated: false } } };
  }

  read<T>(namespace: string, route: string, query: Record<string, string | number | undefined>): Promise<T> {
    return this.#json(inNamespace(namespace, ...route.split("/")), { query });
  }

  /** A one-time link to the console, as a user or else as this client's token. */
  link(as?: { namespace: string; user: string }): Promise<{ url: string; expiresAt: string }> {
    return this.#json(as ? inNamespace(as.namespace, "users", as.user, "links") : "/v1/links", { method: "POST" });
  }

  /** Resolves once connected. The stream gives the pending approvals, then each change to one. */
  async events(namespace: string | undefined, signal: AbortSignal): Promise<AsyncIterable<Approval>> {
    const { body } = await this.#send(namespace ? inNamespace(namespace, "events") : "/v1/events", { signal });
    return approvalEvents(body);
  }

  async #json<T>(path: string, options: Partial<Dispatcher.RequestOptions>): Promise<T> {
    const { headers, body } = await this.#send(path, options);
    if (String(headers["content-type"]).startsWith("application/json")) return (await body.json()) as T;
    await body.dump();
    throw new Error(`${this.url} did not answer with JSON. Is it Tidegate's API?`);
  }

  async #send(path: string, options: Partial<Dispatcher.RequestOptions>): Promise<Dispatcher.ResponseData> {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const query = options.query && Object.fromEntries(Object.entries(options.query).filter(([, value]) => value));
    const url = this.url + path;
    const response = await request(url, { ...options, query, headers, dispatcher: this.#agent }).catch((cause) => {
      throw new Error(`Cannot reach the gate at ${this.url}: ${cause.message || cause.code}.`, { cause });
    });
    const { statusCode, body } = response;
    if (statusCode === 200) return response;
    const refusal = (await body.json().catch(() => undefined)) as { error?: string; message?: string } | undefined;
    throw new ApiRefusal(
      statusCode,
      refusal?.message ?? `${this.url} answered ${statusCode}. Is it Tidegate's API?`,
      refusal?.error,
    );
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
