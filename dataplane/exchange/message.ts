// A message of HTTP, in any version.
import type { Duplex, Readable } from "node:stream";
import type { Header } from "../../lib/http/headers.ts";

export interface Body<Content = Readable | Buffer> {
  /** A Buffer if all of it has come already. A stream fails if the body is cut short, and never just ends. */
  content: Content;
  /** Complete once the content has ended. */
  trailers(): Header[];
  /** How many bytes wait unread, where that is more than the stream itself holds. */
  waiting?(): number;
  /** Set on a Buffer that a reservation has paid for. */
  charged?: boolean;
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

export const NO_TRAILERS = (): Header[] => [];

/** @limit connections :: A request's head, or its trailers :: {MAX_HEADER_BYTES} :: 400 `headers_too_large` */
export const MAX_HEADER_BYTES = 64 * 1024;

/**
 * What comes of a message in one turn of the event loop is joined, up to this much, since each piece and each stream has
 * its cost. A request's is less, because a whole body stays in memory until its request ends.
 */
export const GATHERED_BYTES = { request: 48 * 1024, response: 112 * 1024 };
