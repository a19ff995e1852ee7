import { closest, distance } from "fastest-levenshtein";

/** The candidate that a word is probably a misspelling of. */
export function nearest(word: string, candidates: string[]): string | undefined {
  const lowerCase = word.toLowerCase();
  const folded = candidates.map((candidate) => candidate.toLowerCase());
  if (folded.length === 0) return undefined;
  const best = closest(lowerCase, folded);
  return distance(lowerCase, best) <= Math.max(2, word.length / 3) ? candidates[folded.indexOf(best)] : undefined;
}

/** The end of a message about a word that names nothing: a guess, or else the first few choices. */
export function suggestion(word: string, candidates: string[]): string {
  const guess = nearest(word, candidates);
  if (guess !== undefined) return `; did you mean "${guess}"?`;
  if (candidates.length === 0) return "";
  return `; choose from ${candidates.slice(0, 8).join(", ")}${candidates.length > 8 ? ", …" : ""}`;
}
