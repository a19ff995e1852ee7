import { type DestinationStream, type Logger, pino } from "pino";

/** JSON lines, each with an `event`. No line holds a path, a query, a header value, a body or a secret. */
export type Log = Logger;

export function createLog(destination: DestinationStream = pino.destination(1)): Log {
  return pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    destination,
  );
}
