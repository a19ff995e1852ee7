import type { Route } from "../../lib/destination/guard.ts";
import type { Origin, RequestHead } from "../../lib/http/request.ts";
import type { Cancellation } from "../exchange/cancellation.ts";
import type { Body, ResponseHead } from "../exchange/message.ts";
import type { Reservation } from "../limits/reservation.ts";

/** An allowed request, with its credentials, on its way to the origin. */
export interface Outbound {
  sandboxUid: string;
  reservation: Reservation;
  request: RequestHead;
  route: Route;
  body?: Body;
  multiplexed: boolean;
  /** Whether the client sent `TE: trailers`, which gRPC servers insist on. */
  wantsTrailers: boolean;
  /** An approval releases one request, so this one is sent again only if it was provably not processed. */
  once: boolean;
  /** A person's yes is not risked on a connection that the origin may be closing. */
  fresh: boolean;
  cancellation: Cancellation;
  inform(head: ResponseHead): void;
}

/** Plain HTTP goes to a parent as a request, since most allow tunnels only to port 443. Other protocols cannot. */
export const isForwarded = ({ route: { via }, request, multiplexed }: Outbound): boolean =>
  via?.trusted === true && request.origin.scheme === "http" && !request.upgrade && !multiplexed;

/** A tunnel's requests share their origin, and a key that is new must be hashed anew. */
const keys = new WeakMap<Origin, { sandboxUid: string; addresses?: string; port: number; key: string }>();

function placeOf(outbound: Outbound): string | undefined {
  const { addresses, via } = outbound.route;
  if (via?.trusted) return isForwarded(outbound) ? "forwarded" : "tunnelled";
  return addresses.length === 1 ? addresses[0] : addresses.toSorted().join();
}

/** A connection is reused only by the same sandbox, for the same origin, at addresses that were just cleared. */
export function poolKey(outbound: Outbound): string {
  const {
    sandboxUid,
    request: { origin },
    route,
  } = outbound;
  const { port } = route;
  const addresses = placeOf(outbound);
  const last = keys.get(origin);
  if (last?.sandboxUid === sandboxUid && last.addresses === addresses && last.port === port) return last.key;
  const key = `${sandboxUid} ${origin.scheme} ${origin.host} ${origin.port} ${addresses} ${port}`;
  keys.set(origin, { sandboxUid, addresses, port, key });
  return key;
}

/** @limit connections :: Interim (1xx) responses, besides a 100 :: {MAX_INTERIM_RESPONSES} :: Later ones are dropped */
const MAX_INTERIM_RESPONSES = 16;

/** Interim responses know no backpressure, so an endless run of them would pile up before a client that does not read. */
export function interimRelay({ inform }: Outbound): Outbound["inform"] {
  let count = 0;
  return (head) => {
    if (head.status === 100 || ++count <= MAX_INTERIM_RESPONSES) inform(head);
  };
}
