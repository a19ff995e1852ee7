// Takes the values at a few places out of JSON that arrives in pieces, and keeps nothing else of it. A place is known by
// the structure alone, so neither a string nor a nested object can pass for one.
import { afterString } from "./outermost.ts";
import { foldKey } from "./parse.ts";

export interface Places {
  members: Map<string, Places>;
  /** Set where a value is wanted: its keys with dots. */
  place?: string;
}

export function placesOf(wanted: string[]): Places {
  const root: Places = { members: new Map() };
  for (const place of wanted) {
    let node = root;
    for (const key of place.split(".")) {
      const next = node.members.get(key) ?? { members: new Map() };
      node.members.set(key, next);
      node = next;
    }
    node.place = place;
  }
  return root;
}

/** `end` is how many characters came before the end of the value's text. */
export type OnValue = (place: string, text: string, end: number) => void;

const MAX_TEXT = 64 * 1024;
const STRUCTURE = /["[\]{}:,]/g;
const NESTING = /["[\]{}]/g;

export function valueIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The items of an outermost list are read as documents of their own. */
export class Picker {
  /** Set if another parser might find other values: a key is malformed or spelt another way, or a value is too long. */
  doubtful = false;
  readonly #root: Places;
  readonly #onValue: OnValue;
  /** The open objects that lead to a place, and how many brackets are open inside the last of them. */
  readonly #open: Places[] = [];
  #nested = 0;
  readonly #string = { quoted: false, escaped: false };
  /** What the value that comes now leads to. */
  #next?: Places;
  #reading?: "key" | "value";
  #text = "";
  #before = 0;

  constructor(root: Places, onValue: OnValue) {
    this.#root = root;
    this.#next = root;
    this.#onValue = onValue;
  }

  /** Whether all that was opened has been closed. */
  get complete(): boolean {
    return this.#open.length + this.#nested === 0 && !this.#string.quoted;
  }

  /** Takes the next piece, one character a byte. */
  push(piece: string): void {
    let from = 0;
    for (let at = this.#string.quoted ? afterString(piece, 0, this.#string) : 0; at < piece.length; ) {
      const pattern = this.#nested > 0 ? NESTING : STRUCTURE;
      pattern.lastIndex = at;
      if (!pattern.test(piece)) break;
      at = pattern.lastIndex;
      const mark = piece[at - 1];
      if (mark === '"') at = afterString(piece, at, this.#string);
      else if (this.#nested > 0) this.#nested += mark === "{" || mark === "[" ? 1 : -1;
      else if (mark === "[") this.#nested += Math.min(this.#open.length, 1);
      else if (mark === "{" && (!this.#next || this.#reading)) this.#nested++;
      else {
        if (this.#reading) this.#keep(piece.slice(from, at - 1));
        this.#step(mark, this.#before + at - 1);
        from = at;
      }
    }
    if (this.#reading) this.#keep(piece.slice(from));
    this.#before += piece.length;
  }

  #keep(text: string): void {
    if (this.#text.length + text.length <= MAX_TEXT) this.#text += text;
    else [this.doubtful, this.#reading, this.#next] = [true, undefined, undefined];
  }

  #step(mark: string | undefined, end: number): void {
    const [reading, text, next] = [this.#reading, this.#text, this.#next];
    this.#text = "";
    if (mark === ":" && this.#open.length > 0) {
      this.#next = reading === "key" ? this.#member(text) : undefined;
      this.#reading = this.#next?.place === undefined ? undefined : "value";
      return;
    }
    if (reading === "value" && next?.place !== undefined) this.#onValue(next.place, text, end);
    if (mark === "{" && next) this.#open.push(next);
    if (mark === "}") this.#open.pop();
    this.#next = this.#open.length === 0 ? this.#root : undefined;
    this.#reading = this.#open.length > 0 && mark !== "}" ? "key" : undefined;
  }

  #member(text: string): Places | undefined {
    const { members } = this.#open.at(-1) as Places;
    const key = valueIn(/[\x80-\xff]/.test(text) ? Buffer.from(text, "latin1").toString() : text);
    const member = members.get(key as string);
    if (!member) this.doubtful ||= typeof key !== "string" || members.has(foldKey(key));
    return member;
  }
}
