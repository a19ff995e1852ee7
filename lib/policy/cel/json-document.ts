// A body in JSON as a document. All its keys are noted, but a value is built only when a condition reads it.
import { isUtf8 } from "node:buffer";
import { textOf } from "../../json/parse.ts";
import { type Flaw, scanJson } from "../../json/scan.ts";
import { spend } from "../../step-budget.ts";
import { type Document, noteKey } from "./document.ts";

interface Key {
  name: string;
  /** Where it was written last. */
  start: number;
  end: number;
  /** The number of the last object that had it. */
  object: number;
}

/** A body repeats a few keys thousands of times, so most are known by their bytes and are not decoded again. */
function keysIn(bytes: Buffer, spellings: Document["spellings"]): (start: number, end: number) => Key {
  const named = new Map<string, Key>();
  const recent: (Key | undefined)[] = new Array(256);
  return (start, end) => {
    const slot = ((end - start) * 31 + (bytes[start + 1] as number) * 7 + (bytes[end - 2] as number)) & 255;
    const likely = recent[slot];
    if (likely && likely.end - likely.start === end - start) {
      let at = start;
      for (const shift = likely.start - start; at < end && bytes[at] === bytes[at + shift]; ) at++;
      if (at === end) return likely;
    }
    spend(2 + (end - start) / 16);
    const written = bytes.toString("utf8", start + 1, end - 1);
    const name: string = written.includes("\\") ? JSON.parse(`"${written}"`) : written;
    let key = named.get(name);
    if (key) Object.assign(key, { start, end });
    else {
      key = { name, start, end, object: 0 };
      named.set(name, key);
      noteKey(spellings, name, false);
    }
    recent[slot] = key;
    return key;
  };
}

export function readJsonDocument(bytes: Buffer): Document | Flaw {
  if (!isUtf8(bytes)) return {};
  const spellings: Document["spellings"] = new Map();
  const keyAt = keysIn(bytes, spellings);
  let objects = 0;
  let last = { places: [] as number[], to: 0 };
  const flaw = scanJson(bytes, (places, from, to) => {
    objects++;
    for (let at = from; at < to; at += 3) {
      const key = keyAt(places[at] as number, places[at + 1] as number);
      if (key.object === objects) noteKey(spellings, key.name, true);
      key.object = objects;
    }
    if (from === 0) last = { places, to };
  });
  if (flaw) return flaw;

  const built = new Map<number, unknown>();
  function build(start: number, end = bytes.length): unknown {
    if (!built.has(start)) built.set(start, withMaps(JSON.parse(textOf(bytes, start, end))));
    return built.get(start);
  }
  const isObject = bytes.find((byte) => byte > 0x20) === 0x7b;
  let outermost: Map<string, [start: number, end: number]> | undefined;
  function only(keys: string[]): unknown {
    if (!isObject) return build(0);
    outermost ??= membersAt(bytes, last.places.slice(0, last.to), keyAt);
    const members = new Map<string, unknown>();
    for (const key of keys) {
      const place = outermost.get(key);
      if (place) members.set(key, build(...place));
    }
    return members;
  }
  return {
    spellings,
    only,
    get value(): unknown {
      return build(0);
    },
  };
}

function membersAt(bytes: Buffer, places: number[], keyAt: ReturnType<typeof keysIn>): Map<string, [number, number]> {
  const members = new Map<string, [number, number]>();
  for (let at = 0; at < places.length; at += 3) {
    const [start = 0, end = 0, value = 0, next] = places.slice(at, at + 4);
    members.set(keyAt(start, end).name, [value, bytes.lastIndexOf(next === undefined ? "}" : ",", next)]);
  }
  return members;
}

function withMaps(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  spend(2);
  if (Array.isArray(value)) return value.map(withMaps);
  const members = new Map<string, unknown>();
  for (const key of Object.keys(value)) members.set(key, withMaps((value as Record<string, unknown>)[key]));
  return members;
}
