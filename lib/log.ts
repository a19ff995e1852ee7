import { type DestinationStream, type Logger, pino, symbols } from "pino";
import { TextBuffer } from "./text-buffer.ts";

/** JSON lines, each with an `event`. No line holds a path, a query, a header value, a body or a secret. */
export type Log = Logger;

interface Internals {
  [symbols.streamSym]: DestinationStream;
  [symbols.timeSym]: () => string;
}

/** What a process that is killed can lose of its log. */
const BATCH_MS = 50;

/** Writes lines together, since each write is a system call. */
export function batched(destination: { write(bytes: Buffer): unknown }): DestinationStream {
  const lines = new TextBuffer();
  const flush = (): void => {
    if (lines.length > 0) destination.write(Buffer.from(lines.peek()));
    lines.remove();
  };
  // Before the destination's own listener, which writes what it still holds.
  process.prependListener("exit", flush);
  return {
    write(line) {
      if (lines.length === 0) setTimeout(flush, BATCH_MS).unref();
      lines.append(line);
    },
  };
}

/** Its type does not know that it then takes bytes. */
const standardOutput = (): Parameters<typeof batched>[0] =>
  pino.destination({ dest: 1, contentMode: "buffer" }) as never;

/** As pino's `isoTime`, but it spells each millisecond only once. */
function timestamps(): () => string {
  let last = { ms: 0, field: "" };
  return () => {
    const ms = Date.now();
    if (ms !== last.ms) last = { ms, field: `,"time":"${new Date(ms).toISOString()}"` };
    return last.field;
  };
}

export function createLog(destination: DestinationStream = batched(standardOutput())): Log {
  return pino({ base: null, timestamp: timestamps(), formatters: { level: (level) => ({ level }) } }, destination);
}

/** As `log.info` of an object's JSON, for the line that every request writes. pino's own serializer takes three times as long. */
export function logJson(log: Log, json: string): void {
  const { [symbols.streamSym]: stream, [symbols.timeSym]: time } = log as unknown as Internals;
  stream.write(`{"level":"info"${time()},${json.slice(1)}\n`);
}
