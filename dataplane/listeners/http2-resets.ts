// Tells a flood of resets from a client that resets streams in the ordinary course of its work.
import {
  constants,
  performServerHandshake,
  type ServerHttp2Session,
  type ServerHttp2Stream,
  type ServerOptions,
} from "node:http2";
import type { Socket } from "node:net";
import { ResetFilter } from "./reset-filter.ts";

/**
 * @limit connections :: A client's HTTP/2 streams that are reset before their answer :: {BURST} at once, then
 * {PER_SECOND} a second :: GOAWAY, and the connection closes
 */
const BURST = 1000;
const PER_SECOND = 33;

/**
 * nghttp2 has a limit of the same size, but counts every RST_STREAM. curl 7.88 sends one after nearly each whole
 * answer, and so does any client that has read enough of a stream. Where Node can, that limit is raised to more than a
 * connection can be answered. Elsewhere such frames are kept from nghttp2, at the cost of a copy of every byte.
 */
const RAISED = { streamResetBurst: 50_000, streamResetRate: 50_000 };
const CAN_RAISE = process.versions.node.localeCompare("22.10", "en", { numeric: true }) >= 0;

/** Gives a function that counts one reset, and says whether it was one too many. */
function floodGauge(): () => boolean {
  let level = 0;
  let at = performance.now();
  return () => {
    const now = performance.now();
    level = Math.max(level - ((now - at) / 1000) * PER_SECOND, 0) + 1;
    at = now;
    return level > BURST;
  };
}

/** A session that is ended if too many of its streams are reset unanswered, by either side. */
export function startSession(socket: Socket, options: ServerOptions): ServerHttp2Session {
  const filter = CAN_RAISE ? undefined : new ResetFilter(socket);
  const session = performServerHandshake(filter ?? socket, { ...options, ...RAISED });
  const flooded = floodGauge();
  return session.on("stream", (stream: ServerHttp2Stream) => {
    filter?.track(stream);
    stream.on("close", () => {
      if (stream.headersSent || session.destroyed || !flooded()) return;
      session.destroy(new Error("too many resets"), constants.NGHTTP2_ENHANCE_YOUR_CALM);
    });
  });
}
