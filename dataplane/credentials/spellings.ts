// The ways to write one character: raw, or escaped for a URL, JSON, JavaScript, HTML, XML or quoted-printable.
import { LRUCache } from "lru-cache";

const ENTITIES: Record<string, string> = {
  "&": "amp",
  "<": "lt",
  ">": "gt",
  '"': "quot",
  "'": "apos",
  "/": "sol",
  "+": "plus",
  "=": "equals",
  _: "lowbar",
  ".": "period",
  ":": "colon",
};

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");
const inString = (text: string): string => JSON.stringify(text).slice(1, -1);

/** Writes each code after a prefix, once in each case. */
function escaped(prefix: string, codes: number[], digits: number, suffix = ""): string[] {
  const lower = codes.map((code) => hex(code, digits));
  return [lower, lower.map((code) => code.toUpperCase())].map((all) =>
    all.map((code) => prefix + code + suffix).join(""),
  );
}

function spell(character: string): string[] {
  const bytes = [...Buffer.from(character)];
  const units = character.split("").map((unit) => unit.charCodeAt(0));
  const point = character.codePointAt(0) ?? 0;
  const inUrl = [...escaped("%", bytes, 2), ...(character === " " ? ["+"] : [])];
  const inJson = [inString(character), ...escaped("\\u", units, 4), ...(character === "/" ? ["\\/"] : [])];
  const inMarkup = [
    `&#${point};`,
    `&#${`${point}`.padStart(3, "0")};`,
    ...escaped("&#x", [point], 2, ";"),
    ...(ENTITIES[character] ? [`&${ENTITIES[character]};`] : []),
  ];
  return [
    character,
    ...inUrl,
    ...inJson,
    ...inMarkup,
    ...escaped("\\x", bytes, 2),
    ...escaped("=", bytes, 2),
    // A link inside a link, such as a redirect to a sign-in page.
    ...inUrl.map(encodeURIComponent),
    // JSON inside a string, as when an MCP tool quotes the error of the API behind it.
    ...inJson.map(inString),
    ...(character === "/" ? ["\\\\\\/"] : []),
    // Markup inside markup or Go's JSON, and JSON inside markup.
    ...inMarkup.flatMap((entity) => [entity.replace("&", "&amp;"), entity.replace("&", "\\u0026")]),
    ...(character === '"' ? inMarkup.map((entity) => `\\${entity}`) : []),
  ];
}

/** `Buffer.from` would keep a whole slab of Node's pool alive for a few bytes. */
export const bytesOf = (text: string, encoding: BufferEncoding = "utf8"): Buffer =>
  Buffer.alloc(Buffer.byteLength(text, encoding), text, encoding);

const spelt = new LRUCache<string, Buffer[]>({
  max: 512,
  memoMethod: (characters) => {
    const all = [...characters].flatMap((any) => (/[A-Za-z0-9]/.test(any) ? [any] : spell(any)));
    return [...new Set(all)].map((spelling) => bytesOf(spelling));
  },
});

/** Every spelling of any one of these characters. No ordinary server escapes a letter or a digit. */
export const spellingsOf = (characters: string): Buffer[] => spelt.memo(characters);
