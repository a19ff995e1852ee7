import { type Filter, joined, NOTHING } from "../body/filter.ts";
import { doubtfulFrom, echoOf, findEchoes, narrowing, type Place } from "./echo.ts";
import { MIN_BODY_SECRET_BYTES, maskOf } from "./forms.ts";
import { wordBefore } from "./line-breaks.ts";

export interface Secret {
  value: string;
  placeholder: string;
  /** A mask keeps a body's length. The placeholder keeps a link usable, since the gate fills it again. */
  inBodies: "mask" | "placeholder";
}

export const isLong = ({ value }: Secret): boolean => Buffer.byteLength(value) >= MIN_BODY_SECRET_BYTES;

const isText = ({ form }: Place): boolean => form.filler === undefined;

/** Scrubs the data up to `limit`, or up to the end of an echo that begins before it. `rest` is what remains. */
function scrubUpTo(data: Buffer, secrets: Secret[], limit: number): { clean: Buffer; rest: Buffer } {
  const echoes: (Place & { secret: Secret })[] = [];
  for (const secret of secrets)
    for (const place of findEchoes(echoOf(secret.value), data)) echoes.push({ ...place, secret });
  if (echoes.length === 0 && limit === data.length) return { clean: data, rest: NOTHING };
  echoes.sort(
    (one, other) => one.start - other.start || other.end - one.end || Number(isText(other)) - Number(isText(one)),
  );
  const parts: Buffer[] = [];
  let done = 0;
  for (const echo of echoes) {
    const { start, end, form, secret } = echo;
    if (end <= done || start >= Math.max(limit, done)) continue;
    const from = Math.max(start, done);
    const fillable = secret.inBodies === "placeholder" && isText(echo);
    parts.push(
      data.subarray(done, from),
      fillable ? Buffer.from(secret.placeholder) : maskOf(form, data.subarray(from, end)),
    );
    done = end;
  }
  const end = Math.max(done, limit);
  const last = data.subarray(done, end);
  return { clean: parts.length === 0 ? last : Buffer.concat([...parts, last]), rest: data.subarray(end) };
}

export function scrubWhole(data: Buffer, secrets: Secret[]): Buffer {
  return scrubUpTo(data, secrets, data.length).clean;
}

/** Holds back only a tail that could begin an echo. */
export function scrubFilter(secrets: Secret[]): Filter {
  let held = NOTHING;
  let word = 0;
  const suspects = narrowing(secrets);
  return (chunk) => {
    if (!chunk) return scrubWhole(held, secrets);
    const data = joined(held, chunk);
    const limit = Math.min(data.length, ...secrets.map(({ value }) => doubtfulFrom(echoOf(value), data, word)));
    const { clean, rest } = scrubUpTo(data, suspects(data), limit);
    word = wordBefore(data, data.length - rest.length, word);
    held = rest;
    return clean;
  };
}
