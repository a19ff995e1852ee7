// What a call has used, from the objects in which its origin reports that.
import type { TokenUsage } from "../../crds/usage.ts";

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

const valueAt = (object: unknown, place: string): unknown =>
  place.split(".").reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], object);

/** The counts of one call so far, by their places. A stream repeats them as they grow. */
export class Counts {
  readonly #usage: TokenUsage;
  readonly #counts = new Map<string, number>();

  constructor(usage: TokenUsage) {
    this.#usage = usage;
  }

  take(report: unknown): void {
    const { input, cached, output, total, parts } = this.#usage;
    const more = listOf(parts).flatMap((place) => valueAt(report, place) ?? []);
    for (const place of [input, cached, output, total].flatMap(listOf)) {
      for (const objects of [[report], more]) {
        const counts = objects.map((any) => valueAt(any, place)).filter((any) => Number.isInteger(any)) as number[];
        const count = counts.reduce((sum, any) => sum + Math.min(Math.max(any, 0), MAX_COUNT), 0);
        if (counts.length > 0) this.#counts.set(place, Math.max(count, this.#counts.get(place) ?? 0));
      }
    }
  }

  /** Undefined until the count that comes last has been reported. */
  get tokens(): Tokens | undefined {
    const { input, cached, output, total } = this.#usage;
    if (!listOf(total ?? output ?? input).some((place) => this.#counts.has(place))) return undefined;
    const sum = (places?: string): number => listOf(places).reduce((all, any) => all + (this.#counts.get(any) ?? 0), 0);
    const all = input ? sum(input) : Math.max(sum(total) - sum(output), 0);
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
