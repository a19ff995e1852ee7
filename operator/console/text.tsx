import type { VNode } from "preact";
import { INVISIBLE } from "../../lib/terminal-text.ts";

const hex = (character: string): string => `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

/** Each mark is an element, and a page can hold only so many. Later ones are spelt out as plain text. */
const MAX_MARKS = 200;

interface TextProps {
  children: string;
  /** Keeps line breaks and tabs. */
  lines?: boolean;
  /** An element to put the text in. */
  as?: "b" | "code" | "h2" | "p" | "small" | "span" | "strong" | "td";
}

/** Anyone's text. It cannot reorder what is around it, and what cannot be seen is spelt out. */
export function Text({ children, lines = false, as: Tag }: TextProps): VNode {
  const text = lines ? children.replaceAll("\r\n", "\n") : children;
  const isLayout = (character: string): boolean => lines && (character === "\n" || character === "\t");
  const parts: (string | VNode)[] = [];
  let start = 0;
  for (const { 0: character, index } of text.matchAll(INVISIBLE)) {
    if (isLayout(character)) continue;
    if (parts.length >= 2 * MAX_MARKS) break;
    parts.push(text.slice(start, index), <mark title="An invisible character">{hex(character)}</mark>);
    start = index + character.length;
  }
  parts.push(text.slice(start).replace(INVISIBLE, (one) => (isLayout(one) ? one : `⟨${hex(one)}⟩`)));
  const isolated = <bdi dir="ltr">{parts}</bdi>;
  return Tag ? <Tag>{isolated}</Tag> : isolated;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
