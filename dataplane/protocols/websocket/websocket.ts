// A WebSocket is a plain copy, unless its messages are judged or could echo a credential.
import { valuesOf, without } from "../../../lib/http/headers.ts";
import { fillRefusal } from "../../../lib/policy/protocols/websocket/refusal.ts";
import type { ForwardPlan } from "../../assess/facts.ts";
import type { Exchange, OpenSocket } from "../../exchange/exchange.ts";
import { UnreadableResponse } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";
import type { Refusal } from "../../exchange/refusal.ts";
import { MeteredSocket } from "../../usage/metered-socket.ts";
import { INLINE } from "../../workers/jobs.ts";
import type { Workers } from "../../workers/workers.ts";
import type { Call, Relay, WireProtocol } from "../protocol.ts";
import { isControl } from "./frames.ts";
import { ClientMessages } from "./from-client.ts";
import { carryFromOrigin, messageScrubber } from "./from-origin.ts";
import { Link } from "./link.ts";

const EXTENSIONS = "sec-websocket-extensions";

/** By their handshakes. */
const meters = new WeakMap<Exchange, MeteredSocket>();

function relay(call: Call, plan: ForwardPlan): Relay | undefined {
  const { request, secrets: injected } = plan.injection;
  const judged = plan.verdict?.socket;
  const { socket, body } = call.exchange;
  if (socket && call.metered) call.lasts = meters.get(socket.handshake)?.send(call.metered, body?.content as Buffer);
  if (!request.upgrade || socket || (!judged && injected.length === 0)) return undefined;
  // An extension such as permessage-deflate would hide what a message holds. Every client must work without.
  request.headers = without(request.headers, EXTENSIONS);
  return {
    upgrade({ status, headers, socket: origin }, secrets, masked) {
      // Otherwise an Upgrade header would get any GET at this path the verdict of the socket's messages.
      if (judged?.part === "opening" && status >= 200 && status < 300)
        throw new UnreadableResponse("it is a page, and only a WebSocket was allowed");
      if (!origin) return undefined;
      if (valuesOf(headers, EXTENSIONS).some(Boolean))
        throw new UnreadableResponse("it uses a WebSocket extension that was not offered");
      const link = new Link(origin);
      const meter = new MeteredSocket(call.record);
      if (judged) {
        meters.set(call.exchange, meter);
        call.body.onRelease(() => meter.close());
        const messages = new ClientMessages(call, plan, link);
        link.onChunk = (chunk) => messages.take(chunk);
      }
      const scrub = messageScrubber(secrets, masked);
      void carryFromOrigin(call, origin, link, (message) => {
        if (!isControl(message.opcode)) meter.hear(message.payload);
        return scrub(message);
      });
      return link;
    },
  };
}

async function tell(workers: Workers, call: Call, socket: OpenSocket, refusal: Refusal): Promise<Response> {
  const { refusal: template } = socket;
  const message = call.exchange.body?.content as Buffer;
  let text: string | undefined;
  if (template && message.length <= INLINE.bodyBytes) text = fillRefusal(template, refusal, message);
  else if (template)
    text = await workers
      .run(call.body, "refusal", template, refusal, message)
      .catch(() => fillRefusal(template, refusal));
  await socket.refuse(refusal, text);
  return { status: refusal.status, headers: [] };
}

export const websocket = (workers: Workers): WireProtocol => ({
  receive({ exchange: { socket }, facts, record }, head) {
    if (!socket) return undefined;
    facts.socket = socket;
    record.websocket = true;
    return head;
  },
  relay,
  refuse: (call, refusal) => call.exchange.socket && tell(workers, call, call.exchange.socket, refusal),
});
