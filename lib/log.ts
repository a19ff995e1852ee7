import { type DestinationStream, type Logger, pino, symbols } from "pino";

/** JSON lines, each with an `event`. No line holds a path, a query, a header value, a body or a secret. */
export type Log = Logger;

interface Internals {
  [symbols.streamSym]: DestinationStream;
  [symbols.timeSym]: () => string;
}

/** What a process that is killed can lose of its log. */
const BATCH_MS = 50;

/** Writes lines together, since each write is a system call. */
export function batched(destination: DestinationStream): DestinationStream {
  let lines = "";
  const flush = (): void => {
    if (lines) destination.write(lines);
    lines = "";
  };
  process.on("exit", flush);
  return {
    write(line) {
      if (!lines) setTimeout(flush, BATCH_MS).unref();
      lines += line;
    },
  };
}

/** As pino's `isoTime`, but it spells each millisecond only once. */
function timestamps(): () => string {
  let last = { ms: 0, field: "" };
  return () => {
    const ms = Date.now();
    if (ms !== last.ms) last = { ms, field: `,"time":"${new Date(ms).toISOString()}"` };
    return last.field;
  };
}

export function createLog(destination: DestinationStream = batched(pino.destination(1))): Log {
  return pino({ base: null, timestamp: timestamps(), formatters: { level: (level) => ({ level }) } }, destination);
}

/** As `log.info` of an object's JSON, for the line that every request writes. pino's own serializer takes three times as long. */
export function logJson(log: Log, json: string): void {
  const { [symbols.streamSym]: stream, [symbols.timeSym]: time } = log as unknown as Internals;
  stream.write(`{"level":"info"${time()},${json.slice(1)}\n`);
}
