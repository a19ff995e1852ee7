import { closest, distance } from "fastest-levenshtein";

/** The candidate that a word is probably a misspelling of. */
export function nearest(word: string, candidates: string[]): string | undefined {
  const lowerCase = word.toLowerCase();
  const folded = candidates.map((candidate) => candidate.toLowerCase());
  if (folded.length === 0) return undefined;
  // Such as pulls.merge for github.pulls.merge.
  const qualified = folded.filter((candidate) => candidate.endsWith(`.${lowerCase}`));
  if (qualified.length === 1) return candidates[folded.indexOf(qualified[0] ?? "")];
  const best = closest(lowerCase, folded);
  return distance(lowerCase, best) <= Math.max(2, word.length / 3) ? candidates[folded.indexOf(best)] : undefined;
}

/** The end of a message about a word that names nothing: a guess, or else the closest few choices. */
export function suggestion(word: string, candidates: string[]): string {
  const guess = nearest(word, candidates);
  if (guess !== undefined) return `; did you mean "${guess}"?`;
  if (candidates.length === 0) return "";
  if (candidates.length <= 8) return `; choose from ${candidates.join(", ")}`;
  const ranked = candidates.toSorted((one, other) => distance(word, one) - distance(word, other));
  return `; choose from ${ranked.slice(0, 8).join(", ")}, …`;
}
