// A WebSocket is a plain copy, unless its messages are judged or could echo a credential.
import { valuesOf, without } from "../../../lib/http/headers.ts";
import { fillRefusal } from "../../../lib/policy/protocols/websocket/refusal.ts";
import type { ForwardPlan } from "../../assess/facts.ts";
import type { OpenSocket } from "../../exchange/exchange.ts";
import { UnreadableResponse } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";
import type { Refusal } from "../../exchange/refusal.ts";
import { INLINE } from "../../workers/jobs.ts";
import type { Workers } from "../../workers/workers.ts";
import type { Call, Relay, WireProtocol } from "../protocol.ts";
import { ClientMessages } from "./from-client.ts";
import { carryFromOrigin, messageScrubber } from "./from-origin.ts";
import { Link } from "./link.ts";

const EXTENSIONS = "sec-websocket-extensions";

function relay(call: Call, plan: ForwardPlan): Relay | undefined {
  const { request, secrets: injected } = plan.injection;
  const judged = plan.verdict?.socket;
  if (!request.upgrade || call.exchange.socket || (!judged && injected.length === 0)) return undefined;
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
      if (judged) {
        const messages = new ClientMessages(call, plan, link);
        link.onChunk = (chunk) => messages.take(chunk);
      }
      void carryFromOrigin(call, origin, link, messageScrubber(secrets, masked));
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
