// The HTTP+SSE transport of 2024-11-05. A GET opens a stream, whose `endpoint` event names the URL for the client's
// messages, and every answer arrives on the stream. The gate names the server's own URL instead, with the real one
// sealed in a parameter. So any replica can judge a message, and the credential goes only where the server said.
import { randomUUID } from "node:crypto";
import { withHeader, without } from "../../../lib/http/headers.ts";
import { formatOrigin, type RequestHead } from "../../../lib/http/request.ts";
import { attribute } from "../../../lib/policy/judge/attribute.ts";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";
import type { Store } from "../../../lib/store/store.ts";
import type { Response } from "../../exchange/exchange.ts";
import { CANCELLED, type Refusal, refusalResponse, requestsIn, rpcReply } from "../../exchange/refusal.ts";
import { askerOf } from "../../gate/approval-request.ts";
import type { Passage } from "../../gate/passage.ts";
import { logFailure } from "../../gate/record.ts";
import type { Judged } from "./continuations.ts";
import type { EventRelay } from "./event-relay.ts";
import { Mailboxes } from "./mailboxes.ts";

const PARAMETER = "tidegate-stream";
const LINKED = new RegExp(`[?&]${PARAMETER}=([\\w-]+)$`);

/** Ties a POST to the stream that carries its answer. */
export interface StreamLink {
  stream: string;
  /** The path and query that the server named. */
  endpoint: string;
}

/** A link opens only for the sandbox that opened the stream, at the URL of that stream. */
const bindingOf = ({ client }: Passage, { origin, target }: RequestHead): string =>
  `${client.sandboxUid} ${formatOrigin(origin)}${target}`;

/** The request as the server expects it. */
export function toEndpoint(request: RequestHead, { endpoint }: StreamLink): RequestHead {
  return { ...request, target: endpoint, headers: without(request.headers, "mcp-session-id") };
}

export class HttpSse {
  readonly #keyring: Keyring;
  readonly #mailboxes: Mailboxes;

  constructor(store: Store | undefined) {
    this.#keyring = store?.keyring ?? new Keyring(generateKey());
    this.#mailboxes = new Mailboxes(store);
  }

  /** Gives the URL that the client is told instead of `named`. Undefined if `named` is not this server's to name. */
  link(passage: Passage, { context, request, verdict }: Judged, named: string, relay: EventRelay): string | undefined {
    const base = new URL(formatOrigin(request.origin) + request.target);
    const url = URL.canParse(named, base.href) ? new URL(named, base) : undefined;
    if (url?.origin !== base.origin) return undefined;
    const endpoint = url.pathname + url.search;
    const there = attribute(context.policySet, { ...request, target: endpoint });
    const foreign = there.kind === "owned" && there.target.kind === "MCPServer" && there.target !== verdict.target;
    if (foreign || there.kind === "contested") return undefined;

    const stream = randomUUID();
    const closeMailbox = this.#mailboxes.open(stream, (data) => relay.send({ data }));
    relay.once("close", () => {
      closeMailbox();
      // If this fails, an approved call goes to a session that the server has already ended.
      passage.gate.approvals.cancel(askerOf(context, passage.login.sessionTag), stream).catch(() => {});
    });
    const sealed = this.#keyring.seal({ stream, endpoint } satisfies StreamLink, bindingOf(passage, request));
    return `${request.target}${request.target.includes("?") ? "&" : "?"}${PARAMETER}=${sealed.toString("base64url")}`;
  }

  /** Gives a linked POST the form of Streamable HTTP, with the stream as its session, and leaves any other alone. */
  unlink(passage: Passage, sent: RequestHead): RequestHead {
    const match = sent.method === "POST" && LINKED.exec(sent.target);
    if (!match) return sent;
    const request = { ...sent, target: sent.target.slice(0, match.index) };
    try {
      passage.link = this.#keyring.open<StreamLink>(
        Buffer.from(match[1] ?? "", "base64url"),
        bindingOf(passage, request),
      );
    } catch {
      return sent;
    }
    return { ...request, headers: withHeader(request.headers, "Mcp-Session-Id", passage.link.stream) };
  }

  /** Answers a refusal on the stream, since clients read no answer from the POST and some ignore its status. */
  async refuse({ gate, client, link, verdict }: Passage, refusal: Refusal): Promise<Response<Buffer> | undefined> {
    const replies = requestsIn(verdict?.mcp).map((request) => rpcReply(refusal, request));
    if (!link || replies.length === 0) return undefined;
    const posted =
      refusal === CANCELLED ||
      (await this.#mailboxes
        .post(link.stream, client.sandboxUid ?? "", replies)
        .catch((error: unknown) => logFailure(gate, error)));
    return { ...refusalResponse(refusal), ...(posted && { status: 202 }) };
  }
}
