// What the pipeline sees of HTTP, in any version. "Downstream" is the sandbox's side and "upstream" the origin's.
import type { Duplex, Readable } from "node:stream";
import type { Header } from "../../lib/http/headers.ts";
import type { Cancellation } from "./cancellation.ts";

export interface Body<Content = Readable | Buffer> {
  /** A Buffer if all of it has come already. A stream fails if the body is cut short, and never just ends. */
  content: Content;
  /** Complete once the content has ended. */
  trailers(): Header[];
  /** How many bytes wait unread, where that is more than the stream itself holds. */
  waiting?(): number;
}

export interface ResponseHead {
  status: number;
  reason?: string;
  /** End-to-end headers only. */
  headers: Header[];
}

export interface Response<Content = Readable | Buffer> extends ResponseHead {
  body?: Body<Content>;
  /** With status 101, the connection that now carries a WebSocket. */
  socket?: Duplex;
}

/** How a response ended: whole, cut short by the origin, or abandoned by the client. */
export type Ending = "complete" | "cut" | "left";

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

export const NO_TRAILERS = (): Header[] => [];

export const MAX_HEADER_BYTES = 64 * 1024;
