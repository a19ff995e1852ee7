// Control, format (direction overrides, zero-width) and separator characters, and lone surrogates.
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** Makes anyone's text safe to print on one line of a terminal. What cannot be seen is spelt out. */
export function printable(text: string): string {
  return text.replace(INVISIBLE, (character) =>
    character === "\n" ? "\\n" : `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
