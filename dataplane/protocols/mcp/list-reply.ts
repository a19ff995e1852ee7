// Filters the replies that can hold a list of tools: the answer to tools/list, and the stream that a GET opens.

import { Transform } from "node:stream";
import type { EventSourceMessage } from "eventsource-parser";
import { isEventStream } from "../../../lib/http/headers.ts";
import { portableOf } from "../../../lib/policy/match/policy-set.ts";
import { mayHoldList } from "../../../lib/policy/protocols/mcp/list-search.ts";
import type { McpMessage } from "../../../lib/policy/protocols/mcp/messages.ts";
import { type Filtered, filterTools } from "../../../lib/policy/protocols/mcp/tool-list.ts";
import { offeredTools } from "../../../lib/policy/protocols/mcp/tools.ts";
import { within } from "../../../lib/step-budget.ts";
import type { Judged } from "../../assess/facts.ts";
import type { Stage } from "../../body/stages.ts";
import { UnreadableResponse } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";
import { type Refusal, RefusalError, refuse } from "../../exchange/refusal.ts";
import { INLINE } from "../../workers/jobs.ts";
import type { Workers } from "../../workers/workers.ts";
import type { Call } from "../protocol.ts";
import type { Remember } from "./changed-tools.ts";
import { EventRelay, MAX_MESSAGE_BYTES } from "./event-relay.ts";
import type { HttpSse } from "./http-sse.ts";
import { rpcReply } from "./refusal.ts";
import { strayListStages } from "./stray-list.ts";

const NO_LIST = `it is no list of tools in JSON of at most ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
const NOT_RECORDED =
  "its tools are new or have changed, and the gate could not record that in its database and on every replica";
const withheld = (why: string): Refusal =>
  refuse(
    "upstream_error",
    "unreadable_response",
    `The MCP server answered, but Tidegate withheld the answer, because ${why}. If a retry fails too, tell your user.`,
  );

const idOf = ({ id = "null" }: McpMessage): unknown => JSON.parse(id);

export interface Listing {
  call: Call;
  judged: Judged;
  /** The request's messages that ask for a list. */
  lists: McpMessage[];
  workers: Workers;
  sse: HttpSse;
  remember: Remember;
}

/** A stream outlasts a change of policy, so each list is filtered under the policy of its own moment. */
async function filter({ call, judged, workers }: Listing, message: string | Buffer): Promise<Filtered | undefined> {
  const { target } = call.found.verdict ?? judged.verdict;
  const { user, labels } = (call.found.context ?? judged.context).sandbox;
  if (message.length <= INLINE.messageBytes) {
    const text = typeof message === "string" ? message : new TextDecoder().decode(message);
    const done = within(INLINE.steps, () => ({ filtered: filterTools(text, offeredTools(target, { user, labels })) }));
    if (done) return done.filtered;
  }
  return workers.run(call.body, "tools", message, { user, labels }, portableOf(target)).catch((error: unknown) => {
    throw error instanceof RefusalError ? new UnreadableResponse("the gate had no room or time to read it") : error;
  });
}

function relayEvents(listing: Listing): EventRelay {
  const { call, judged, lists, sse } = listing;
  let awaited = lists;
  let resumable = false;
  let linked: string | undefined;

  function giveUp(why = NO_LIST): void {
    const refusal = withheld(why);
    call.record.detail = refusal.detail;
    if (lists.length === 0) throw new UnreadableResponse(why);
    for (const request of awaited) relay.send({ data: rpcReply(refusal, request) });
    awaited = [];
  }

  async function edit({ event, id, data }: EventSourceMessage): Promise<string | undefined> {
    resumable ||= id !== undefined;
    if (event === "endpoint" && lists.length === 0) {
      // Clients use the first, and a server that repeats the event must not open mailboxes without end.
      if (linked) return undefined;
      linked = sse.link(call, judged, data, relay);
      return linked;
    }
    const filtered = await filter(listing, data);
    if (!filtered) return data.includes('"tools"') || mayHoldList(data) ? void giveUp() : data;
    if (filtered.listed && !(await listing.remember(filtered.listed))) return void giveUp(NOT_RECORDED);
    awaited = awaited.filter((request) => !filtered.answered.includes(idOf(request)));
    return filtered.text;
  }

  function end(whole: boolean): void {
    // A server that gave an event id may end the stream early, and the client then asks for the rest with a GET.
    if (!whole || (awaited.length > 0 && !resumable)) giveUp();
  }

  const relay = new EventRelay({ edit, end }, call.body);
  return relay;
}

function filterWhole(listing: Listing): Transform {
  const { call, lists } = listing;
  const chunks: Buffer[] = [];
  let length = 0;
  async function take(chunk: Buffer): Promise<void> {
    length += chunk.length;
    if (length > MAX_MESSAGE_BYTES) throw new UnreadableResponse(NO_LIST);
    call.body.chargeResponse(chunk.length);
    chunks.push(chunk);
  }
  async function finish(): Promise<string> {
    const filtered = await filter(listing, Buffer.concat(chunks.splice(0)));
    call.body.refund(length);
    if (!filtered || !lists.every((request) => filtered.answered.includes(idOf(request))))
      throw new UnreadableResponse(NO_LIST);
    if (filtered.listed && !(await listing.remember(filtered.listed))) throw new UnreadableResponse(NOT_RECORDED);
    return filtered.text;
  }
  return new Transform({
    transform: (chunk: Buffer, _, done) => take(chunk).then(() => done(), done),
    flush: (done) => finish().then((list) => done(null, list), done),
  });
}

/** A list that cannot be read is an error, never passed on. */
export function listStages(listing: Listing, response: Response): Stage[] {
  const { headers, body } = response;
  if (body && isEventStream(headers)) return [{ changes: "meaning", stream: () => relayEvents(listing) }];
  if (listing.lists.length === 0) return strayListStages(response);
  if (!body) throw new UnreadableResponse(NO_LIST);
  return [{ changes: "meaning", whole: true, stream: () => filterWhole(listing) }];
}
