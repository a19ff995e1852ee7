import { COUNTS, type Count, type Tally } from "./tallies.ts";

/** What a suggestion rests on. Times are RFC 3339. */
export type Evidence = Record<Count, number> & { first: string; last: string };

export function evidenceOf(tally: Tally): Evidence {
  const counts = Object.fromEntries(COUNTS.map((count) => [count, tally[count]])) as Record<Count, number>;
  return { ...counts, first: tally.first_at.toISOString(), last: tally.last_at.toISOString() };
}

export function unusedName(wanted: string, existing: { name: string }[]): string {
  const stem = wanted.slice(0, 240).replace(/[.-]+$/, "");
  let name = stem;
  for (let number = 2; existing.some((one) => one.name === name); number++) name = `${stem}-${number}`;
  return name;
}
