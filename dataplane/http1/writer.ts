// Writes an HTTP/1.1 message in as few writes as its pace allows: each is a TLS record and a system call.
import type { Socket } from "node:net";
import { finished, type Readable } from "node:stream";
import { without } from "../../lib/http/headers.ts";
import { streamOf } from "../body/streams.ts";
import { atEndOfTurn, corked } from "../exchange/end-of-turn.ts";
import type { Body, Ending } from "../exchange/message.ts";
import { notePaid, PIECE_BYTES } from "../limits/pieces.ts";
import { type Framing, formatFields } from "./head.ts";

/** After this much, the source is paused until the socket has taken all of it. */
const BATCH_BYTES = 256 * 1024;

const CUT = Promise.resolve<Ending>("cut");

const chunkStart = (length: number): string => `${length.toString(16)}\r\n`;
const lastChunk = ({ trailers }: Body): string => `0\r\n${formatFields(without(trailers(), "content-length"))}\r\n`;

function flushed(socket: Socket, data: Buffer | string): Promise<Ending> {
  return new Promise((resolve) =>
    atEndOfTurn(() => socket.write(data, "latin1", (error) => resolve(error ? "left" : "complete"))),
  );
}

function wholeMessage(head: string, body: Body, content: Buffer, chunked: boolean): Buffer {
  const framed = chunked && content.length > 0;
  const before = framed ? head + chunkStart(content.length) : head;
  const after = chunked ? (framed ? "\r\n" : "") + lastChunk(body) : "";
  const bytes = Buffer.allocUnsafe(before.length + content.length + after.length);
  bytes.write(before, "latin1");
  bytes.set(content, before.length);
  if (chunked) bytes.write(after, before.length + content.length, "latin1");
  return bytes;
}

/** Resolves with how many bytes the content had, if it ended whole and within `limit`. */
function pour(
  socket: Socket,
  head: string,
  content: Readable,
  limit: number,
  chunked: boolean,
): Promise<number | Ending> {
  return new Promise((resolve) => {
    let length = 0;
    let batch = 0;
    const write = (data: Buffer | string): unknown => corked(socket).write(data, "latin1");
    const onData = (chunk: Buffer): void => {
      length += chunk.length;
      if (length > limit) stop("cut");
      if (length > limit || chunk.length === 0) return;
      if (chunked) write(chunkStart(chunk.length));
      write(chunk);
      if (chunked) write("\r\n");
      batch += chunk.length + PIECE_BYTES;
      if (batch < BATCH_BYTES) return;
      batch = 0;
      content.pause();
      socket.write("", () => content.resume());
    };
    const onClose = (): void => stop("left");
    const stop = (outcome: number | Ending): void => {
      socket.off("close", onClose);
      // Any rest is thrown away, or a client that reads only after its upload would never get to the answer.
      content.off("data", onData).resume();
      resolve(outcome);
    };
    if (socket.destroyed) return stop("left");
    socket.on("close", onClose);
    write(head);
    finished(content, { writable: false }, (error) => stop(error ? "cut" : length));
    content.on("data", onData).resume();
  });
}

async function writeStreamed(socket: Socket, head: string, body: Body, framing: Framing): Promise<Ending> {
  const chunked = framing === "chunked";
  const limit = typeof framing === "number" ? framing : Number.POSITIVE_INFINITY;
  const length = await pour(socket, head, streamOf(body.content), limit, chunked);
  try {
    if (typeof length === "string") return length;
    return typeof framing === "number" && length < framing ? "cut" : flushed(socket, chunked ? lastChunk(body) : "");
  } finally {
    socket.uncork();
  }
}

/**
 * Resolves once the last byte has been handed on. "left" means that the connection has closed. A body of another length
 * than its framing says counts as cut, and after a cut the caller must abort the connection. It may throw Malformed.
 */
export function writeMessage(socket: Socket, head: string, body: Body | undefined, framing: Framing): Promise<Ending> {
  if (!body) return framing === 0 ? flushed(socket, head) : CUT;
  const { content } = body;
  if (!Buffer.isBuffer(content)) return writeStreamed(socket, head, body, framing);
  if (typeof framing === "number" && framing !== content.length) return CUT;
  const writing =
    content.length > BATCH_BYTES
      ? writeStreamed(socket, head, body, framing)
      : flushed(socket, wholeMessage(head, body, content, framing === "chunked"));
  if (!body.charged) return writing;
  notePaid(socket, content.length);
  return writing.finally(() => notePaid(socket, 0));
}
