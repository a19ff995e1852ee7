import { Transform } from "node:stream";
import { doubtfulFrom, echoOf, findEchoes } from "./echo.ts";

export interface Secret {
  value: string;
  placeholder: string;
  /** A mask keeps a body's length. The placeholder keeps a link usable, since the gate fills it again. */
  inBodies: "mask" | "placeholder";
}

/** A shorter value turns up in bodies by chance. */
export const MIN_BODY_SECRET_BYTES = 8;

const NOTHING: Buffer = Buffer.alloc(0);

/** Scrubs the data up to `limit`, or up to the end of an echo that begins before it. `rest` is what remains. */
function scrubUpTo(data: Buffer, secrets: Secret[], limit: number): { clean: Buffer; rest: Buffer } {
  const echoes: { start: number; end: number; secret: Secret }[] = [];
  for (const secret of secrets)
    for (const place of findEchoes(echoOf(secret.value), data)) echoes.push({ ...place, secret });
  if (echoes.length === 0 && limit === data.length) return { clean: data, rest: NOTHING };
  echoes.sort((one, other) => one.start - other.start || other.end - one.end);
  const parts: Buffer[] = [];
  let done = 0;
  for (const { start, end, secret } of echoes) {
    if (end <= done || start >= Math.max(limit, done)) continue;
    const from = Math.max(start, done);
    const replacement = secret.inBodies === "mask" ? Buffer.alloc(end - from, "*") : Buffer.from(secret.placeholder);
    parts.push(data.subarray(done, from), replacement);
    done = end;
  }
  const end = Math.max(done, limit);
  const last = data.subarray(done, end);
  return { clean: parts.length === 0 ? last : Buffer.concat([...parts, last]), rest: data.subarray(end) };
}

export function scrubWhole(data: Buffer, secrets: Secret[]): Buffer {
  return scrubUpTo(data, secrets, data.length).clean;
}

/** Scrubs a stream, and holds back only a tail that could begin an echo. */
export function scrubber(secrets: Secret[]): Transform {
  let held = NOTHING;
  return new Transform({
    transform(chunk: Buffer, _, done) {
      const data = held.length === 0 ? chunk : Buffer.concat([held, chunk]);
      const limit = Math.min(...secrets.map(({ value }) => doubtfulFrom(echoOf(value), data)));
      const { clean, rest } = scrubUpTo(data, secrets, limit);
      held = rest;
      done(null, clean.length > 0 ? clean : undefined);
    },
    flush(done) {
      done(null, held.length > 0 ? scrubWhole(held, secrets) : undefined);
    },
  });
}
