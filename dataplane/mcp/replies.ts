// Reads what an MCP server sends back, where the gate has a use for it. Every other reply streams untouched.

import type { Readable } from "node:stream";
import type { EventSourceMessage } from "eventsource-parser";
import { codingOf } from "../../lib/http/codings.ts";
import { valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import type { McpMessage } from "../../lib/policy/classify-mcp.ts";
import { judge } from "../../lib/policy/judge.ts";
import { NO_TRAILERS, type Response } from "../exchange.ts";
import { standingOf } from "../gate/identify.ts";
import type { Allowed, Passage } from "../gate/pipeline.ts";
import { logFailure } from "../gate/record.ts";
import { badRequest, type Refusal, refuse, requestsIn, rpcReply } from "../gate/refusal.ts";
import { filterAside, type Offering } from "../limits/aside.ts";
import { UnreadableResponse } from "../relay/failure.ts";
import { chain, streamOf } from "../relay/streams.ts";
import { type Judged, noteInputRequired, soleCall } from "./continuations.ts";
import { EventRelay, MAX_MESSAGE_BYTES } from "./event-relay.ts";
import { toEndpoint } from "./http-sse.ts";
import { explainForbidden } from "./lacking-scope.ts";
import { MAX_WATCHED, watchEvents, watchJson } from "./watch-call.ts";

const NO_LIST = `it is no list of tools in JSON of at most ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
const WITHHELD = refuse(
  "upstream_error",
  "unreadable_response",
  `The MCP server answered, but Tidegate withheld the answer, because ${NO_LIST}. If a retry fails too, tell your user.`,
);

const idOf = ({ id = "null" }: McpMessage): unknown => JSON.parse(id);

/** A stream outlasts a change of policy, so each list is filtered under the policy of its own moment. */
function offersNow({ gate, client, login }: Passage, judged: Judged): Offering | undefined {
  const standing = standingOf(gate, client, login);
  if (standing.kind === "refusal") return undefined;
  const opening = { ...judged.request, method: "GET", hasBody: false };
  const now = judge(standing.rulebook, { request: opening, subject: standing.sandbox, bare: false });
  if (now.kind === "verdict" && now.closure) return undefined;
  if (now.kind === "verdict") return { rulebook: standing.rulebook, target: now.target, subject: standing.sandbox };
  return { rulebook: judged.standing.rulebook, target: judged.verdict.target, subject: standing.sandbox };
}

function relayEvents(passage: Passage, judged: Judged, lists: McpMessage[]): EventRelay {
  const { gate } = passage;
  let awaited = lists;
  let resumable = false;
  let linked: string | undefined;

  function giveUp(): void {
    passage.record.detail = WITHHELD.detail;
    if (lists.length === 0) throw new UnreadableResponse(NO_LIST);
    for (const request of awaited) relay.send({ data: rpcReply(WITHHELD, request) });
    awaited = [];
  }

  async function edit({ event, id, data }: EventSourceMessage): Promise<string | undefined> {
    resumable ||= id !== undefined;
    if (event === "endpoint" && lists.length === 0) {
      // Clients use the first, and a server that repeats the event must not open mailboxes without end.
      if (linked) return undefined;
      linked = gate.httpSse.link(passage, judged, data, relay);
      if (linked) return linked;
      gate.log.warn({
        event: "mcp_endpoint_refused",
        namespace: passage.record.namespace,
        target: passage.record.target,
      });
      throw new UnreadableResponse("its endpoint is on another origin, or is another MCP server");
    }
    const filtered = await filterAside(passage.body, data, offersNow(passage, judged));
    if (!filtered) return data.includes('"tools"') ? void giveUp() : data;
    awaited = awaited.filter((request) => !filtered.answered.includes(idOf(request)));
    return filtered.text;
  }

  function end(whole: boolean): void {
    // A server that gave an event id may end the stream early, and the client then asks for the rest with a GET.
    if (!whole || (awaited.length > 0 && !resumable)) giveUp();
  }

  const relay = new EventRelay({ edit, end }, passage.body);
  return relay;
}

async function readList(passage: Passage, judged: Judged, lists: McpMessage[], content: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of content) {
    length += chunk.length;
    if (length > MAX_MESSAGE_BYTES) throw new UnreadableResponse(NO_LIST);
    // It stays charged until the client has taken the list.
    passage.body.chargeResponse(chunk.length, content);
    chunks.push(chunk);
  }
  const filtered = await filterAside(passage.body, Buffer.concat(chunks.splice(0)), offersNow(passage, judged));
  if (filtered && lists.every((request) => filtered.answered.includes(idOf(request))))
    return Buffer.from(filtered.text);
  throw new UnreadableResponse(NO_LIST);
}

async function read(passage: Passage, judged: Judged, lists: McpMessage[], response: Response): Promise<Response> {
  const { status, body } = response;
  const events = /^text\/event-stream\s*(;|$)/i.test(valuesOf(response.headers, "content-type")[0] ?? "");
  const watching = soleCall(judged.verdict) !== undefined;
  const coding = codingOf(response.headers);
  if (status < 200 || status > 299 || status === 202) return response;
  if (watching ? !body || coding === "unknown" : lists.length === 0 && !(events && body)) return response;

  try {
    if (!body) throw new UnreadableResponse(NO_LIST);
    if (coding === "unknown") throw new UnreadableResponse("its Content-Encoding is not gzip, deflate or br");
    const sent = streamOf(body.content);
    const plain = coding === "identity" ? sent : passage.body.decoding(coding, sent).reduce<Readable>(chain, sent);
    const kept = watching && coding === "identity";
    const stale = kept ? [] : ["content-length", "content-encoding", "etag", "content-digest", "repr-digest"];
    const headers = stale.reduce(without, response.headers);
    if (!events && !watching) {
      const list = await readList(passage, judged, lists, plain);
      const sized = withHeader(headers, "Content-Length", String(list.length));
      return { ...response, headers: sized, body: { content: list, trailers: NO_TRAILERS } };
    }
    // A note that cannot be made costs a second approval, which is better than losing the call's result.
    const see = (message: string): Promise<void> =>
      noteInputRequired(passage, judged, message).catch((error: unknown) => logFailure(passage.gate, error));
    if (watching) passage.body.chargeResponse(MAX_WATCHED, sent);
    const stage = watching ? (events ? watchEvents : watchJson)(see) : relayEvents(passage, judged, lists);
    passage.exchange.departure.listen(() => stage.destroy());
    return { ...response, headers, body: { ...body, content: chain(plain, stage) } };
  } catch (error) {
    if (body) streamOf(body.content).destroy();
    throw error;
  }
}

export interface McpRelay {
  kind: "relay";
  /** What is sent. */
  request: RequestHead;
  read?: (response: Response) => Response | Promise<Response>;
}

/** What MCP changes in the relay of an allowed request. For any other target, that is nothing. */
export function mcpRelay(passage: Passage, { standing, verdict, request, supply }: Allowed): McpRelay | Refusal {
  const { link } = passage;
  if (verdict.kind !== "verdict" || verdict.target.kind !== "MCPServer") {
    return link ? badRequest("stream_gone", "its stream's MCP server has been removed") : { kind: "relay", request };
  }
  const explain: McpRelay["read"] =
    supply.personal &&
    ((response) => (response.status === 403 ? explainForbidden(passage, verdict, supply, response) : response));
  if (link) return { kind: "relay", request: toEndpoint(request, link), read: explain };
  const lists = requestsIn(verdict.mcp).filter(({ method }) => method === "tools/list");
  const mayContinue = verdict.policy === "ASK" && soleCall(verdict) !== undefined;
  if (request.method !== "GET" && lists.length === 0 && !mayContinue) return { kind: "relay", request, read: explain };
  return {
    kind: "relay",
    request: { ...request, headers: withHeader(request.headers, "Accept-Encoding", "identity") },
    read: (response) =>
      response.status === 403 && explain
        ? explain(response)
        : read(passage, { standing, verdict, request }, lists, response),
  };
}
