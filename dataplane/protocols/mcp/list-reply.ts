// Filters the replies that can hold a list of tools: the answer to tools/list, and the stream that a GET opens.
import type { Readable } from "node:stream";
import type { EventSourceMessage } from "eventsource-parser";
import { codingOf } from "../../../lib/http/codings.ts";
import { withHeader } from "../../../lib/http/headers.ts";
import { judge } from "../../../lib/policy/judge/judge.ts";
import type { McpMessage } from "../../../lib/policy/protocols/mcp/messages.ts";
import { contextOf } from "../../assess/identity.ts";
import { NO_TRAILERS, type Response } from "../../exchange/exchange.ts";
import { UnreadableResponse } from "../../exchange/failure.ts";
import { refuse, rpcReply } from "../../exchange/refusal.ts";
import type { Passage } from "../../gate/passage.ts";
import { filterAside, type Offering } from "../../workers/offload.ts";
import type { Judged } from "./continuations.ts";
import { EventRelay, MAX_MESSAGE_BYTES } from "./event-relay.ts";
import { forOtherBytes, isEventStream, plainContent, through } from "./plain-reply.ts";

const NO_LIST = `it is no list of tools in JSON of at most ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
const WITHHELD = refuse(
  "upstream_error",
  "unreadable_response",
  `The MCP server answered, but Tidegate withheld the answer, because ${NO_LIST}. If a retry fails too, tell your user.`,
);

const idOf = ({ id = "null" }: McpMessage): unknown => JSON.parse(id);

/** A stream outlasts a change of policy, so each list is filtered under the policy of its own moment. */
function offersNow({ gate, client, login }: Passage, judged: Judged): Offering | undefined {
  const context = contextOf(gate, client, login);
  if (context.kind === "refusal") return undefined;
  const opening = { ...judged.request, method: "GET", hasBody: false };
  const now = judge(context.policySet, { request: opening, subject: context.sandbox, bare: false });
  if (now.kind === "verdict" && now.closedReason) return undefined;
  if (now.kind === "verdict") return { policySet: context.policySet, target: now.target, subject: context.sandbox };
  return { policySet: judged.context.policySet, target: judged.verdict.target, subject: context.sandbox };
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
    passage.body.chargeResponse(chunk.length);
    chunks.push(chunk);
  }
  const filtered = await filterAside(passage.body, Buffer.concat(chunks.splice(0)), offersNow(passage, judged));
  if (filtered && lists.every((request) => filtered.answered.includes(idOf(request))))
    return Buffer.from(filtered.text);
  throw new UnreadableResponse(NO_LIST);
}

/** `lists` are the request's messages that ask for one. A list that cannot be read is an error, never passed on. */
export async function filterReply(
  passage: Passage,
  judged: Judged,
  lists: McpMessage[],
  response: Response,
): Promise<Response> {
  const { body } = response;
  const events = isEventStream(response.headers);
  if (lists.length === 0 && !(events && body)) return response;
  if (!body) throw new UnreadableResponse(NO_LIST);
  const coding = codingOf(response.headers);
  if (coding === "unknown") throw new UnreadableResponse("its Content-Encoding is not gzip, deflate or br");
  const plain = plainContent(passage, body, coding);
  const headers = forOtherBytes(response.headers);
  if (events) {
    const content = through(passage, plain, relayEvents(passage, judged, lists));
    return { ...response, headers, body: { ...body, content } };
  }
  const list = await readList(passage, judged, lists, plain);
  const sized = withHeader(headers, "Content-Length", String(list.length));
  return { ...response, headers: sized, body: { content: list, trailers: NO_TRAILERS } };
}
