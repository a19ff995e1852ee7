// The HTTP+SSE transport of 2024-11-05. A GET opens a stream, whose `endpoint` event names the URL for the client's
// messages, and every answer arrives on the stream. The gate names the server's own URL instead, with the real one
// sealed in a parameter. So any replica can judge a message, and the credential goes only where the server said.
import { randomUUID } from "node:crypto";
import type { Approvals } from "../../../lib/approvals/approvals.ts";
import { withHeader, without } from "../../../lib/http/headers.ts";
import { formatOrigin, type RequestHead } from "../../../lib/http/request.ts";
import type { Log } from "../../../lib/log.ts";
import { attribute } from "../../../lib/policy/judge/attribute.ts";
import { generateKey, Keyring } from "../../../lib/store/keyring.ts";
import type { Store } from "../../../lib/store/store.ts";
import { askerOf } from "../../assess/approval.ts";
import type { Judged } from "../../assess/facts.ts";
import { logFailure, UnreadableResponse } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";
import type { Head } from "../../exchange/read-head.ts";
import { badRequest, CANCELLED, type Refusal, refusalResponse } from "../../exchange/refusal.ts";
import type { Call } from "../protocol.ts";
import type { EventRelay } from "./event-relay.ts";
import { Mailboxes } from "./mailboxes.ts";
import { requestsIn, rpcReply } from "./refusal.ts";

const PARAMETER = "tidegate-stream";
const LINKED = new RegExp(`[?&]${PARAMETER}=([\\w-]+)$`);

/** Ties a POST to the stream that carries its answer. */
interface StreamLink {
  stream: string;
  /** The path and query that the server named. */
  endpoint: string;
}

/** A link opens only for the sandbox that opened the stream, at the URL of that stream. */
const bindingOf = ({ facts: { client } }: Call, { origin, target }: RequestHead): string =>
  `${client.sandboxUid} ${formatOrigin(origin)}${target}`;

export class HttpSse {
  readonly #keyring: Keyring;
  readonly #mailboxes: Mailboxes;
  readonly #approvals: Pick<Approvals, "cancel">;
  readonly #log: Log;
  readonly #streams = new WeakMap<Call, string>();

  constructor(store: Store | undefined, approvals: Pick<Approvals, "cancel">, log: Log) {
    this.#keyring = store?.keyring ?? new Keyring(generateKey());
    this.#mailboxes = new Mailboxes(store);
    this.#approvals = approvals;
    this.#log = log;
  }

  /** The stream that carries the answer to a linked POST. */
  streamOf(call: Call): string | undefined {
    return this.#streams.get(call);
  }

  /** Gives the URL that the client is told instead of `named`. Throws if `named` is not this server's to name. */
  link(call: Call, { context, request, verdict }: Judged, named: string, relay: EventRelay): string {
    const base = new URL(formatOrigin(request.origin) + request.target);
    const url = URL.canParse(named, base.href) ? new URL(named, base) : undefined;
    const endpoint = url?.origin === base.origin ? url.pathname + url.search : "";
    const there = attribute(context.policySet, { ...request, target: endpoint });
    const foreign = there.kind === "owned" && there.target.kind === "MCPServer" && there.target !== verdict.target;
    if (!endpoint || foreign || there.kind === "contested") {
      this.#log.warn({
        event: "mcp_endpoint_refused",
        namespace: context.sandbox.namespace,
        target: verdict.target.name,
      });
      throw new UnreadableResponse("its endpoint is on another origin, or is another MCP server");
    }

    const stream = randomUUID();
    const closeMailbox = this.#mailboxes.open(stream, (data) => relay.send({ data }));
    relay.once("close", () => {
      closeMailbox();
      void this.#approvals.cancel(askerOf(context, call.facts.login.sessionTag), stream);
    });
    const sealed = this.#keyring.seal({ stream, endpoint } satisfies StreamLink, bindingOf(call, request));
    return `${request.target}${request.target.includes("?") ? "&" : "?"}${PARAMETER}=${sealed.toString("base64url")}`;
  }

  /** Gives a linked POST the form of Streamable HTTP, with the stream as its session. */
  unlink(call: Call, sent: Head): Head | undefined {
    const match = sent.method === "POST" && LINKED.exec(sent.target);
    if (!match) return undefined;
    const request = { ...sent, target: sent.target.slice(0, match.index) };
    try {
      const sealed = Buffer.from(match[1] ?? "", "base64url");
      const { stream, endpoint } = this.#keyring.open<StreamLink>(sealed, bindingOf(call, request));
      this.#streams.set(call, stream);
      call.facts.rewrite = (verdict) =>
        verdict?.target.kind === "MCPServer"
          ? { ...request, target: endpoint, headers: without(request.headers, "mcp-session-id") }
          : badRequest("stream_gone", "its stream's MCP server has been removed");
      return { ...request, headers: withHeader(request.headers, "Mcp-Session-Id", stream) };
    } catch {
      return undefined;
    }
  }

  /** Sends a message that may be lost. */
  notify(call: Call, stream: string, message: string): void {
    this.#mailboxes.post(stream, call.body.sandboxUid, [message]).catch(() => {});
  }

  /** Answers a refusal on the stream, since clients read no answer from the POST and some ignore its status. */
  refuse(call: Call, refusal: Refusal): Promise<Response<Buffer>> | undefined {
    const stream = this.streamOf(call);
    const replies = requestsIn(call.found.verdict?.mcp).map((request) => rpcReply(refusal, request));
    if (!stream || replies.length === 0) return undefined;
    const posting =
      refusal === CANCELLED ? Promise.resolve(true) : this.#mailboxes.post(stream, call.body.sandboxUid, replies);
    return posting
      .catch((error: unknown) => logFailure(this.#log, error))
      .then((posted) => ({ ...refusalResponse(refusal), ...(posted && { status: 202 }) }));
  }
}
