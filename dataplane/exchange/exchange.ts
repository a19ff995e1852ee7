import type { Header } from "../../lib/http/headers.ts";
import type { Cancellation } from "./cancellation.ts";
import type { Body, Ending, Response, ResponseHead } from "./message.ts";

export interface Exchange {
  /** Whether the client speaks HTTP/2, which the origin is then offered too. */
  multiplexed: boolean;
  method: string;
  /** As sent: a path and query, or a whole URL. */
  target: string;
  /** As sent. HTTP/2's :authority is here as Host. */
  headers: Header[];
  body?: Body;
  /** Whether the client asks for a WebSocket. */
  upgrade: boolean;
  cancellation: Cancellation;
  /** Sends a 1xx response. A 100 is sent only to a client that expects one, and only once. */
  inform(head: ResponseHead): void;
  respond(response: Response): Promise<Ending>;
}
