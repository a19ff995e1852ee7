// Every data plane opens a namespace's configuration on its event loop at each change, so its size is everyone's concern.
import { parseCondition } from "../cel/condition.ts";
import { MAX_CONFIG_BYTES, type NamespaceConfig } from "../model/config.ts";

/**
 * @limit configuration :: A namespace's conditions :: {MAX_CONDITIONS}, with {MAX_CONDITION_CHARACTERS} characters,
 * and {MAX_PATTERN_CHARACTERS} of patterns with their repeats written out :: The namespace is closed
 */
const MAX_CONDITIONS = 2048;
const MAX_CONDITION_CHARACTERS = 128 * 1024;
const MAX_PATTERN_CHARACTERS = 32 * 1024;

/** Past this, a configuration is not written out to learn its size. */
const MEASURED_BYTES = 8 * MAX_CONFIG_BYTES;

/** Targets share their Secrets' values, so a few megabytes of configuration can be gigabytes of JSON. */
function charactersIn(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  return Object.values(value).reduce((total: number, part) => total + charactersIn(part), 0);
}

type Written = Parameters<typeof parseCondition>;

function patternSizeOf([text, gives]: Written): number {
  const condition = text.includes("matches") ? parseCondition(text, gives) : "";
  return typeof condition === "string" ? 0 : condition.patternSize;
}

/** Says which limit a namespace is past, if any. */
export function excessOf(config: NamespaceConfig): string | undefined {
  const past = (amount: number, limit: number, unit: string, over = ""): string | undefined =>
    amount > limit
      ? `the namespace compiles to ${over}${amount} ${unit} and is closed until that is ${limit} ${unit} or less`
      : undefined;
  if (charactersIn(config) > MEASURED_BYTES)
    return past(MEASURED_BYTES / 1024, MAX_CONFIG_BYTES / 1024, "KiB", "over ");
  const rules = config.targets.flatMap(({ policies }) => policies).flatMap(({ rules }) => rules);
  const matches = config.targets.flatMap(({ actions }) => actions).flatMap(({ match }) => match);
  const conditions = [
    ...[...matches, ...rules].flatMap(({ when }): Written[] => (when ? [[when, "truth"]] : [])),
    ...rules.flatMap(({ rateLimit }): Written[] => (rateLimit?.of ? [[rateLimit.of, "amount"]] : [])),
  ];
  const characters = conditions.reduce((total, [{ length }]) => total + length, 0);
  const patternSize = (): number => conditions.reduce((total, written) => total + patternSizeOf(written), 0);
  return (
    past(Math.ceil(Buffer.byteLength(JSON.stringify(config)) / 1024), MAX_CONFIG_BYTES / 1024, "KiB") ??
    past(conditions.length, MAX_CONDITIONS, "conditions") ??
    past(characters, MAX_CONDITION_CHARACTERS, "characters of conditions") ??
    past(patternSize(), MAX_PATTERN_CHARACTERS, "characters of patterns with their repeats written out")
  );
}
