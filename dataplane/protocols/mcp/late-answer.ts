// Puts the answer to a call on the event stream with which the gate has answered its POST already.

import { PassThrough, type Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { readUpTo } from "../../../lib/async/read-up-to.ts";
import { codingOf } from "../../../lib/http/codings.ts";
import { isEventStream, valuesOf } from "../../../lib/http/headers.ts";
import type { McpMessage } from "../../../lib/policy/protocols/mcp/messages.ts";
import { NOTHING } from "../../body/filter.ts";
import { respondThrough } from "../../body/stages.ts";
import { streamOf } from "../../body/streams.ts";
import type { Response } from "../../exchange/message.ts";
import { type Refusal, refuse } from "../../exchange/refusal.ts";
import type { Call } from "../protocol.ts";
import { rpcReply } from "./refusal.ts";

const MAX_ERROR_BYTES = 16 * 1024;
const OPENING = "event: message\ndata: ";

const CUT = refuse(
  "upstream_error",
  undefined,
  "This call was approved and sent, but the MCP server's answer was cut short or could not be read. It may have been carried out; check before you retry.",
);

export function unanswered(status: number): Refusal {
  const message = `This call was approved, but the MCP server answered it with status ${status}. Connect to the server again before you retry.`;
  return refuse("upstream_error", undefined, message);
}

/** JSON has a line break only between its tokens, where a space does as well. */
const oneLine = (json: string): string => json.replace(/[\r\n]/g, " ");

export const eventOf = (json: string): string => `${OPENING}${oneLine(json)}\n\n`;

async function* asEvent(json: Readable): AsyncGenerator<Buffer | string> {
  let begun = false;
  try {
    for await (const chunk of json as AsyncIterable<Buffer>) {
      if (!begun) yield OPENING;
      begun = true;
      yield Buffer.from(oneLine(chunk.toString("latin1")), "latin1");
    }
  } finally {
    if (begun) yield "\n\n";
  }
  if (!begun) throw new Error("the answer is empty");
}

/** A server may send the call's own JSON-RPC error with any status. */
async function errorIn(content: Readable, { id = "" }: McpMessage): Promise<string | undefined> {
  try {
    const text = (await readUpTo(content, MAX_ERROR_BYTES))?.toString() ?? "{}";
    const reply = JSON.parse(text);
    return reply.error && reply.id === JSON.parse(id) ? text : undefined;
  } catch {
    return undefined;
  }
}

async function decoded(call: Call, response: Response): Promise<Readable> {
  const plain = codingOf(response.headers) === "identity";
  const stages = plain ? [] : [{ changes: "meaning" as const, stream: () => new PassThrough() }];
  const { body } = await respondThrough(response, stages, call.body, call.exchange.cancellation);
  return streamOf(body?.content ?? NOTHING);
}

/** Ends the stream, and says whether the whole answer went on it. */
export async function relayAnswer(call: Call, message: McpMessage, response: Response, to: Writable): Promise<boolean> {
  const { status, headers, body } = response;
  const isJson = /^application\/json\s*(;|$)/i.test(valuesOf(headers, "content-type")[0] ?? "");
  try {
    const content = await decoded(call, response);
    // A server's own stream that is cut stays cut, since a client may resume it.
    if (status === 200 && isEventStream(headers)) await pipeline(content, to);
    else if (status === 200 && isJson) await pipeline(asEvent(content), to, { end: false }).then(() => to.end());
    else to.end(eventOf((await errorIn(content, message)) ?? rpcReply(unanswered(status), message)));
    return true;
  } catch {
    if (body) streamOf(body.content).destroy();
    // A client would wait for its timeout if the stream only ended.
    if (!to.destroyed) to.end(eventOf(rpcReply(CUT, message)));
    return false;
  }
}
