// The tree of JSON that has been checked. Since it need check nothing, it can jump from quote to quote, which
// makes it several times faster than jsonc-parser's own `parseTree`. Every MCP call is read this way.
import type { Node } from "jsonc-parser";
import { spend } from "../step-budget.ts";

const isBetweenValues = (code: number): boolean => code <= 0x20 || code === 0x2c || code === 0x3a;
const isInLiteral = (code: number): boolean => code > 0x20 && code !== 0x2c && code !== 0x5d && code !== 0x7d;

/** The place after the quote that closes a string. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); ; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text[before] === "\\") before--;
    if ((end - before) % 2 === 1) return end + 1;
  }
}

export function treeOf(text: string): Node {
  let at = 0;

  function toNextValue(): void {
    while (isBetweenValues(text.charCodeAt(at))) at++;
  }

  const nodeFrom = (offset: number, type: Node["type"], value?: unknown, children?: Node[]): Node => ({
    type,
    offset,
    length: at - offset,
    value,
    children,
  });

  function member(): Node {
    const key = read();
    toNextValue();
    return nodeFrom(key.offset, "property", undefined, [key, read()]);
  }

  function read(): Node {
    spend(1);
    const offset = at;
    const first = text[at];
    if (first === '"') {
      at = endOfString(text, offset);
      const written = text.slice(offset + 1, at - 1);
      return nodeFrom(offset, "string", written.includes("\\") ? JSON.parse(text.slice(offset, at)) : written);
    }
    if (first !== "{" && first !== "[") {
      while (at < text.length && isInLiteral(text.charCodeAt(at))) at++;
      if (first === "n") return nodeFrom(offset, "null", null);
      if (first === "t" || first === "f") return nodeFrom(offset, "boolean", first === "t");
      return nodeFrom(offset, "number", Number(text.slice(offset, at)));
    }
    const children: Node[] = [];
    at++;
    for (toNextValue(); text[at] !== "}" && text[at] !== "]"; toNextValue())
      children.push(first === "{" ? member() : read());
    at++;
    return nodeFrom(offset, first === "{" ? "object" : "array", undefined, children);
  }

  toNextValue();
  return read();
}
