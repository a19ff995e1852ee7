/**
 * Control, format (direction overrides, zero-width) and separator characters, lone surrogates, and whatever else is
 * drawn as nothing, apart from the selector that ends an emoji.
 */
export const INVISIBLE = /(?!(?<=\p{Extended_Pictographic})\uFE0F)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{DI}\u2800]/gu;

/** Makes anyone's text safe to print on one line of a terminal. What cannot be seen is spelt out. */
export function printable(text: string): string {
  return text.replace(INVISIBLE, (character) =>
    character === "\n" ? "\\n" : `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** The first texts, and then how many more there are. */
export function atMost(limit: number, texts: string[]): string[] {
  return texts.length > limit ? [...texts.slice(0, limit), `and ${texts.length - limit} more`] : texts;
}
