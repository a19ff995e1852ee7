// Keeps a client waiting while a person decides. A server may answer a POST with an event stream, and send progress
// notifications before the result: https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/progress
import { PassThrough } from "node:stream";
import { type Header, membersOf, valuesOf } from "../../../lib/http/headers.ts";
import type { McpMessage } from "../../../lib/policy/protocols/mcp/messages.ts";
import { NO_TRAILERS } from "../../exchange/message.ts";
import type { Call } from "../protocol.ts";
import { eventOf, relayAnswer } from "./late-answer.ts";

const TICK_MS = 3000;
/** Without a token, a stream helps only against a timeout for the head, and these are a minute or more. */
const TICKS_WITHOUT_TOKEN = 10;
const MESSAGE = "Waiting for a person to approve this call in Tidegate";

/** A call may wait twice, if its policy changes. */
const waits = new WeakMap<Call, { ticks: number; stream?: PassThrough }>();

/** Progress must increase, and the server's own may start at 0. So the gate's rises towards that from below. */
const progressOf = (token: string, ticks: number): string =>
  `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":${token},"progress":${-1 / ticks},"message":"${MESSAGE}"}}`;

/** Answers the POST now. Whatever the call is answered with later goes on the stream. */
function openStream(call: Call, message: McpMessage): PassThrough {
  const { exchange } = call;
  const { cancellation } = exchange;
  const stream = new PassThrough().on("error", () => {});
  // A server names a session only when it is initialized, and then repeats that name.
  const session = valuesOf(exchange.headers, "mcp-session-id").map((id): Header => ["Mcp-Session-Id", id]);
  const headers: Header[] = [["Content-Type", "text/event-stream"], ["Cache-Control", "no-store"], ...session];
  const ending = exchange.respond({ status: 200, headers, body: { content: stream, trailers: NO_TRAILERS } });
  void ending.then(() => stream.destroy());
  cancellation.listen(() => cancellation.reason || stream.destroy());
  call.exchange = {
    ...exchange,
    async respond(response) {
      const whole = await relayAnswer(call, message, response, stream);
      const ended = await ending;
      return whole || ended === "left" ? ended : "cut";
    },
  };
  return stream;
}

/** `post` sends a message on the client's stream, if it has one already. */
export async function withProgress<T>(
  call: Call,
  message: McpMessage | undefined,
  waiting: Promise<T>,
  post?: (data: string) => void,
): Promise<T> {
  const { headers, cancellation } = call.exchange;
  const streams = membersOf(headers, "accept").some((type) => /^text\/event-stream\s*(;|$)/i.test(type));
  if (message?.id === undefined || !(post || streams)) return waiting;
  const wait = waits.get(call) ?? { ticks: 0 };
  waits.set(call, wait);
  const timer = setInterval(() => {
    wait.ticks++;
    const data = message.progressToken && progressOf(message.progressToken, wait.ticks);
    if (post) return data && post(data);
    if (cancellation.happened || (!data && wait.ticks < TICKS_WITHOUT_TOKEN)) return;
    wait.stream ??= openStream(call, message);
    if (!wait.stream.writableNeedDrain) wait.stream.write(data ? eventOf(data) : ": waiting for approval\n\n");
  }, TICK_MS);
  return waiting.finally(() => clearInterval(timer));
}
