// What a budget sets aside for a call, from the call's request.
import type { TokenUsage, UsageOptIn } from "../../crds/usage.ts";
import { formDecode } from "../fields/form.ts";
import { type RequestHead, splitTarget } from "../http/request.ts";
import { Picker, placesOf, valueIn } from "../json/pick.ts";
import { memoize } from "../memoize.ts";
import { listOf, MAX_COUNT } from "./tokens.ts";

export interface Estimate {
  usage: TokenUsage;
  input: number;
  output: number;
  /** Why its tokens cannot be counted. */
  uncounted?: string;
  /** Set for a message on a WebSocket that calls no model. */
  idle?: boolean;
  /** The body that asks for usage, if the client's did not. */
  asking?: Buffer;
}

/** The largest context windows. More bytes than that are a picture or a sound. */
const MAX_INPUT = 1_000_000;
const PIECE_BYTES = 64 * 1024;

const LATER = "its tokens are reported later, or never";
const UNREADABLE = "its body is not plain JSON in which each field stands once";

const under = (root: string, places?: string): string[] =>
  listOf(places).flatMap((place) => (place.startsWith(`${root}.`) ? place.slice(root.length + 1) : []));

const optionsOf = ({ set }: UsageOptIn): string => set.slice(0, set.indexOf("."));

const soughtBy = memoize(({ limit, times, uncountedWith, optIn, messages }: TokenUsage) =>
  placesOf([
    ...[limit, times, messages && "type"].flatMap(listOf),
    ...under("body", uncountedWith),
    ...(optIn ? [optIn.when, optionsOf(optIn)] : []),
  ]),
);

/** The place in a request's head that keeps usage out of the answer. */
function hiddenBy({ uncountedWith }: TokenUsage, { target, headers }: RequestHead): string | undefined {
  const fields = (splitTarget(target).query ?? "").split(/[&;]/).map((field) => formDecode(field).toLowerCase());
  return (
    under("query", uncountedWith).find((any) => fields.some((field) => `${field}=`.startsWith(`${any}=`))) ??
    under("header", uncountedWith).find((any) => headers.some(([name]) => name.toLowerCase() === any))
  );
}

type Found = Map<string, { value: unknown; start: number; end: number }>;

/** Some origins take "true" or 1 for true. */
const isSet = (found: Found, place: string): boolean => (found.get(place)?.value ?? false) !== false;

function askingFor(optIn: UsageOptIn, found: Found, body: Buffer): Buffer | undefined {
  const [options = "", key = ""] = optIn.set.split(".");
  const own = found.get(options);
  if (!isSet(found, optIn.when) || Object(own?.value)[key] === true) return undefined;
  const value = JSON.stringify({ ...(typeof own?.value === "object" && own.value), [key]: true });
  const first = body.indexOf("{") + 1;
  const text = Buffer.from(own ? value : `"${options}":${value},`, "latin1");
  return Buffer.concat([body.subarray(0, own?.start ?? first), text, body.subarray(own?.end ?? first)]);
}

function largest(found: Found, places?: string): number | undefined {
  const counts = listOf(places).flatMap((place) => Number(found.get(place)?.value) || []);
  return counts.some((count) => count > 0) ? Math.min(Math.ceil(Math.max(...counts)), MAX_COUNT) : undefined;
}

export function uncountedHead(usage: TokenUsage, request: RequestHead): Estimate | undefined {
  const hidden = usage.uncountedWith && hiddenBy(usage, request);
  const uncounted = usage.uncounted ? LATER : hidden && `with ${hidden} its answer may not report them`;
  return uncounted ? { usage, input: 0, output: 0, uncounted } : undefined;
}

/** Yields after each piece of the body, so that a large one can take turns with other work. */
export function* estimating(usage: TokenUsage, body: Buffer, isMessage: boolean): Generator<undefined, Estimate> {
  const { limit, times, defaultLimit = 0, bytesPerToken = 4, optIn, messages } = usage;
  if (isMessage && usage.answering) return { usage, input: 0, output: 0, idle: true };
  const places = soughtBy(usage);
  const found: Found = new Map();
  const picker = new Picker(places, (place, text, end) => {
    const value = valueIn(text);
    picker.doubtful ||= value === undefined || found.has(place);
    found.set(place, { value, start: end - text.length, end });
  });
  for (let at = 0; at < body.length && places.members.size > 0; at += PIECE_BYTES) {
    if (at > 0) yield;
    picker.push(body.toString("latin1", at, at + PIECE_BYTES));
  }
  const plain = !picker.doubtful && picker.complete && /^\s*\{/.test(body.toString("latin1", 0, PIECE_BYTES));
  if (plain && isMessage && messages && found.get("type")?.value !== messages.call)
    return { usage, input: 0, output: 0, idle: true };
  const later = under("body", usage.uncountedWith).find((place) => isSet(found, place));
  return {
    usage,
    input: Math.min(Math.ceil(body.length / bytesPerToken), MAX_INPUT),
    output: Math.min((largest(found, limit) ?? defaultLimit) * (largest(found, times) ?? 1), MAX_COUNT),
    uncounted: later ? `with ${later} ${LATER}` : plain || places.members.size === 0 ? undefined : UNREADABLE,
    asking: plain && optIn ? askingFor(optIn, found, body) : undefined,
  };
}

/** A request can name input that it does not hold, such as a stored file. So only this many calls may be unsettled. */
const MAX_UNSETTLED = 32;
/** Under a large budget, one for every so many tokens. */
const LARGE_CALL = 200_000;

export function reservationOf({ input, output, idle }: Estimate, budget: number): number {
  return idle ? 0 : Math.max(input + output, Math.min(Math.ceil(budget / MAX_UNSETTLED), LARGE_CALL));
}
