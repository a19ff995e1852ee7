// Reads an origin's answer for its usage, as the answer passes. It holds none of it back.
import type { TokenUsage } from "../../crds/usage.ts";
import { splitTarget } from "../http/request.ts";
import { Picker, type Places, placesOf, valueIn } from "../json/pick.ts";
import { memoize } from "../memoize.ts";
import { Counts, listOf, type Tokens } from "./tokens.ts";

/** A client may choose the name, and the origin repeat it. */
const modelName = (text: string): string => (/^[\w.:/@-]{1,128}$/.test(text) ? text : "other");

export function modelIn(target: string, { modelParameter }: TokenUsage): string | undefined {
  const name = modelParameter && new URLSearchParams(splitTarget(target).query).get(modelParameter);
  return name ? modelName(name) : undefined;
}

const literal = (text: string): string => text.replace(/\W/g, "\\$&");

const lastKey = (place: string): string => place.slice(place.lastIndexOf(".") + 1);

/** Goes by the key alone, since its value may be megabytes of sound. */
export const isAnswering = ({ answering }: TokenUsage, message: Buffer): boolean =>
  listOf(answering).some((place) => message.includes(`"${lastKey(place)}"`));

/** `sign` is in every event that matters and in few others, since the quotes inside a string are escaped. */
const soughtBy = memoize(({ at, model, error, messages }: TokenUsage): { places: Places; sign: RegExp } => {
  const keys = [at, error].flatMap(listOf).map(lastKey);
  const types = messages ? [messages.begun, messages.refused, ...messages.ended] : [];
  const words = [...new Set([...keys, ...types])].map(literal).join("|");
  return {
    places: placesOf([at, model, error, messages && "type"].flatMap(listOf)),
    sign: new RegExp(`"(?:${words})"(?! ?: ?null)`, "g"),
  };
});

/** Takes each piece, one character a byte. */
export type Read = (piece: string) => void;

/** The place after the last blank line before `end`. */
function startOfEvent(piece: string, from: number, end: number): number {
  for (let at = piece.lastIndexOf("\n", end - 1); at > from; at = piece.lastIndexOf("\n", at - 1))
    if (piece[at - 1] === "\n" || (piece[at - 1] === "\r" && piece[at - 2] === "\n")) return at + 1;
  return from;
}

const DATA = "data:";
const BLANK_LINE = /\n\r?\n/g;
/** Some origins repeat their counts in every event. Then only so many of the first and of the last are parsed. */
const AT_EACH_END = 4;

/** What one call's answer, or one message, has reported so far. Reading the same again changes nothing. */
export class Reading {
  model?: string;
  /** A message's. */
  type?: string;
  failed = false;
  readonly #usage: TokenUsage;
  readonly #counts: Counts;
  /** The latest whole events with the sign, which have yet to be parsed. */
  readonly #latest: string[] = [];

  constructor(usage: TokenUsage) {
    this.#usage = usage;
    this.#counts = new Counts(usage);
  }

  /** Ask for it before the other findings, which it completes. */
  get tokens(): Tokens | undefined {
    for (const event of this.#latest.splice(0)) this.events()(event);
    return this.#counts.tokens;
  }

  json(): Read {
    const picker = new Picker(soughtBy(this.#usage).places, (place, text) => this.#take(place, valueIn(text)));
    return (piece) => picker.push(piece);
  }

  /** Reads only the start of a message, where a client puts its type. */
  start(message: Buffer): this {
    this.json()(message.toString("latin1", 0, 16 * 1024));
    return this;
  }

  message(message: Buffer): this {
    const text = message.toString("latin1");
    if (text.search(soughtBy(this.#usage).sign) >= 0) this.json()(text);
    return this;
  }

  /** Of server-sent events, it reads only those with the sign, and one that a piece ends in. */
  events(): Read {
    const { sign } = soughtBy(this.#usage);
    let event: Read | undefined;
    /** The start of the line, as far as it tells data from another field. */
    let start = "";
    const readLine = (piece: string, from: number): number => {
      const feed = piece.indexOf("\n", from);
      const end = feed < 0 ? piece.length : feed;
      const value = Math.min(from + DATA.length - start.length, end);
      start += piece.slice(from, value);
      event ??= this.json();
      if (start === DATA) event(piece.slice(value, end));
      if (feed < 0) return end;
      if (start === "" || start === "\r") event = undefined;
      start = "";
      return end + 1;
    };
    let signed = 0;
    const skip = (piece: string, from: number): number => {
      for (let at = from; ; at = BLANK_LINE.lastIndex) {
        sign.lastIndex = at;
        if (!sign.test(piece)) return startOfEvent(piece, at, piece.length);
        const begin = startOfEvent(piece, at, sign.lastIndex);
        BLANK_LINE.lastIndex = sign.lastIndex;
        if (++signed <= AT_EACH_END || !BLANK_LINE.test(piece)) return begin;
        if (this.#latest.push(piece.slice(begin, BLANK_LINE.lastIndex)) > AT_EACH_END) this.#latest.shift();
      }
    };
    return (piece) => {
      for (let at = 0; at < piece.length; ) {
        if (!event) at = skip(piece, at);
        if (at < piece.length) at = readLine(piece, at);
      }
    };
  }

  #take(place: string, value: unknown): void {
    const { at, model, error } = this.#usage;
    if (listOf(at).includes(place)) this.#counts.take(value);
    else if (listOf(error).includes(place)) this.failed ||= Boolean(value);
    else if (typeof value !== "string") return;
    else if (listOf(model).includes(place)) this.model = modelName(value);
    else this.type = value;
  }
}
