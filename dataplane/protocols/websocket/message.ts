import type { Header } from "../../../lib/http/headers.ts";
import type { Exchange } from "../../exchange/exchange.ts";

type Sent = Pick<Exchange, "multiplexed" | "method" | "target" | "headers" | "upgrade">;

/** They would say how to read a body, or are about the handshake alone. */
const NOT_ITS_OWN = /^(content-.*|expect|sec-websocket-(key|version|extensions))$/i;

/** The request that a message is judged as: a POST of JSON, with its handshake's target and headers. */
export function asRequest({ target, headers }: Pick<Sent, "target" | "headers">, message: Buffer): Sent {
  const kept = headers.filter(([name]) => !NOT_ITS_OWN.test(name));
  const all: Header[] = [...kept, ["Content-Type", "application/json"], ["Content-Length", String(message.length)]];
  return { multiplexed: false, method: "POST", target, headers: all, upgrade: true };
}
