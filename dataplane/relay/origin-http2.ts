import { constants } from "node:http2";
import { endToEnd, type Header, valuesOf, without } from "../../lib/http/headers.ts";
import { atEndOfTurn } from "../exchange/end-of-turn.ts";
import { connectionReset, StaleConnection, Unprocessed, UnreadableResponse } from "../exchange/failure.ts";
import { GATHERED_BYTES, type Response, type ResponseHead } from "../exchange/message.ts";
import { BodyCopy } from "./body-copy.ts";
import { fromHttp2, type HeadersListener, receiveBody, sendBody, toHttp2 } from "./http2-messages.ts";
import type { OriginSession } from "./origin-session.ts";
import { interimRelay, type Outbound } from "./outbound.ts";

const TE: Header = ["te", "trailers"];

export function sendHttp2(session: OriginSession, outbound: Outbound, reused: boolean): Promise<Response> {
  const { request, body, cancellation, reservation } = outbound;
  const pseudo = {
    ":method": request.method,
    ":scheme": request.origin.scheme,
    ":authority": valuesOf(request.headers, "host")[0],
    ":path": request.target,
  };
  const headers = toHttp2([...without(request.headers, "host"), ...(outbound.wantsTrailers ? [TE] : [])], pseudo);
  return new Promise((resolve, reject) => {
    const { stream, fate } = session.request(headers, body);
    const copy =
      body && !Buffer.isBuffer(body.content)
        ? new BodyCopy(body, body.content, reservation, () => session.windowBytes)
        : undefined;
    let accepted = false;
    let responded = false;
    let cause: Error | undefined;
    const giveUp = (): unknown => stream.destroy(connectionReset());
    const answered = (): unknown =>
      stream.closed ||
      stream.destroyed ||
      reservation.linger(new Promise((over) => stream.once("close", over)), stream, giveUp);
    cancellation.listen(giveUp);
    const received = receiveBody(stream, GATHERED_BYTES.response);
    const withBody = ({ status, headers }: ResponseHead): void => {
      const body = received();
      const { content } = body;
      if (Buffer.isBuffer(content)) answered();
      // Whoever gives up the body gives up the stream, as with an HTTP/1.1 message.
      else content.once("close", () => (content.readableEnded ? answered() : giveUp()));
      resolve({ status, headers, body });
    };
    const failure = (): Error => {
      const known = accepted ? "unknown" : fate();
      if (known === "refused" || known === "displaced")
        return new Unprocessed(copy ? copy.rewind() : body, known === "displaced");
      copy?.drop();
      return known === "dropped" && reused ? new StaleConnection() : (cause ?? connectionReset());
    };
    const inform = interimRelay(outbound);
    const take = (head: ResponseHead, flags: number): void => {
      if (!(head.status >= 100)) throw new UnreadableResponse("its status is broken");
      if (head.status < 200) return void inform(head);
      const empty =
        flags & constants.NGHTTP2_FLAG_END_STREAM || request.method === "HEAD" || [204, 304].includes(head.status);
      responded = true;
      if (!empty) return void atEndOfTurn(() => withBody(head));
      resolve(head);
      answered();
    };
    const onHead: HeadersListener = (fields, flags, raw) => {
      accepted = true;
      copy?.drop();
      // Nothing else catches here, and passing on an interim head can throw.
      try {
        take({ status: Number(fields[":status"]), headers: endToEnd(fromHttp2(raw)) }, flags);
      } catch (error) {
        reject(error);
        giveUp();
      }
    };
    stream.on("headers", onHead as () => void).on("response", onHead as () => void);
    if (body) void sendBody(body, stream);
    // After `sendBody`, which has to let go of the body before that is rewound.
    stream.on("error", (error) => (cause ??= error)).on("close", () => responded || reject(failure()));
  });
}
