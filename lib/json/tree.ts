// The tree of JSON that JSON.parse has accepted. Since it need check nothing, it can jump from quote to quote, which
// makes it several times faster than jsonc-parser's own `parseTree`. Every MCP call is read this way.
import type { Node } from "jsonc-parser";

const BETWEEN_VALUES = /[\s,:]*/y;
const LITERAL = /[^\s,\]}]+/y;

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

  function pass(pattern: RegExp): void {
    pattern.lastIndex = at;
    pattern.test(text);
    at = pattern.lastIndex;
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
    pass(BETWEEN_VALUES);
    return nodeFrom(key.offset, "property", undefined, [key, read()]);
  }

  function read(): Node {
    const offset = at;
    const first = text[at];
    if (first === '"') {
      at = endOfString(text, offset);
      const written = text.slice(offset + 1, at - 1);
      return nodeFrom(offset, "string", written.includes("\\") ? JSON.parse(text.slice(offset, at)) : written);
    }
    if (first !== "{" && first !== "[") {
      pass(LITERAL);
      const value: number | boolean | null = JSON.parse(text.slice(offset, at));
      return nodeFrom(offset, value === null ? "null" : typeof value === "number" ? "number" : "boolean", value);
    }
    const children: Node[] = [];
    at++;
    for (pass(BETWEEN_VALUES); text[at] !== "}" && text[at] !== "]"; pass(BETWEEN_VALUES))
      children.push(first === "{" ? member() : read());
    at++;
    return nodeFrom(offset, first === "{" ? "object" : "array", undefined, children);
  }

  pass(BETWEEN_VALUES);
  return read();
}
