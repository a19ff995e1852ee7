// What a call has used, from the objects in which its origin reports that.
import type { TokenUsage } from "../../crds/usage.ts";
import { memoize } from "../memoize.ts";

export interface Tokens {
  /** Without those that were read from a cache. */
  input: number;
  cached: number;
  output: number;
}

export const KINDS = ["input", "cached", "output"] as const;

/** The vendors bill about a tenth for input from their cache, and an agent sends its whole history with each call. */
export const costOf = ({ input, cached, output }: Tokens): number => input + Math.ceil(cached / 10) + output;

export const sumOf = (one: Tokens | undefined, other: Tokens): Tokens => ({
  input: (one?.input ?? 0) + other.input,
  cached: (one?.cached ?? 0) + other.cached,
  output: (one?.output ?? 0) + other.output,
});

export const listOf = (places: string | undefined): string[] => places?.split(" ") ?? [];

/** Far above any call, and low enough for sums to stay exact. */
export const MAX_COUNT = 1e9;

function valueAt(object: unknown, keys: string[]): unknown {
  let value = object;
  for (const key of keys) value = (value as Record<string, unknown> | undefined)?.[key];
  return value;
}

const layoutOf = memoize(({ input, cached, output, total, parts }: TokenUsage) => ({
  input: listOf(input),
  cached: listOf(cached),
  output: listOf(output),
  total: listOf(total),
  /** Where the count is that comes last. */
  last: listOf(total ?? output ?? input),
  parts: listOf(parts).map((place) => place.split(".")),
  counts: [input, cached, output, total].flatMap(listOf).map((place) => ({ place, keys: place.split(".") })),
}));

/** The counts of one call so far, by their places. A stream repeats them as they grow. */
export class Counts {
  readonly #layout: ReturnType<typeof layoutOf>;
  readonly #counts = new Map<string, number>();

  constructor(usage: TokenUsage) {
    this.#layout = layoutOf(usage);
  }

  take(report: unknown): void {
    this.#note([report]);
    this.#note(this.#layout.parts.flatMap((keys) => valueAt(report, keys) ?? []));
  }

  #note(objects: unknown[]): void {
    for (const { place, keys } of this.#layout.counts) {
      let sum: number | undefined;
      for (const object of objects) {
        const count = valueAt(object, keys);
        if (Number.isInteger(count)) sum = (sum ?? 0) + Math.min(Math.max(count as number, 0), MAX_COUNT);
      }
      if (sum !== undefined) this.#counts.set(place, Math.max(sum, this.#counts.get(place) ?? 0));
    }
  }

  /** Undefined until the count that comes last has been reported. */
  get tokens(): Tokens | undefined {
    const { input, cached, output, total, last } = this.#layout;
    if (!last.some((place) => this.#counts.has(place))) return undefined;
    const sum = (places: string[]): number => places.reduce((all, any) => all + (this.#counts.get(any) ?? 0), 0);
    const all = input.length > 0 ? sum(input) : Math.max(sum(total) - sum(output), 0);
    const fromCache = Math.min(sum(cached), all);
    return { input: all - fromCache, cached: fromCache, output: Math.max(sum(output), sum(total) - all) };
  }
}

export const figure = (count: number): string => count.toLocaleString("en-US");

export const describeTokens = (tokens: Tokens): string =>
  KINDS.flatMap((kind) => (kind !== "cached" || tokens.cached > 0 ? `${figure(tokens[kind])} ${kind}` : [])).join(", ");

/** What a record says of its tokens, in words. */
export function tokensNote(record: { tokens?: Tokens; model?: string; estimatedTokens?: number }): string | undefined {
  const { tokens, model, estimatedTokens } = record;
  if (estimatedTokens) return `about ${figure(estimatedTokens)} tokens`;
  return tokens && `${describeTokens(tokens)} tokens${model ? ` of ${model}` : ""}`;
}
