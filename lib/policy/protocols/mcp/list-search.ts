// Finds what some client could take for a list of tools, in bytes that pass by. Clients match an answer to its request by
// the id alone, whichever reply or stream it comes on.
import { Picker, placesOf, valueIn } from "../../../json/pick.ts";

const TOOLS = placesOf(["result.tools"]);
/** It leads to the same keys, and keeps no value. */
const KEYS = placesOf(["result.tools.none"]);

/** Whether it says more of a tool than its name. */
export const describesTool = (item: unknown): boolean =>
  typeof item === "object" && Object.keys(item ?? {}).some((key) => key !== "name");

/** Takes each piece, one character a byte. It is true no later than for the piece that completes a list. */
export type Search = (piece: string) => boolean;

function inMessage(): { search: Search; picker: Picker } {
  let found = false;
  const picker = new Picker(TOOLS, (_, text) => {
    const value = valueIn(text);
    found ||= value === undefined || (Array.isArray(value) && value.some(describesTool));
  });
  function search(piece: string): boolean {
    picker.push(piece);
    return found || picker.doubtful;
  }
  return { search, picker };
}

const bytesOf = (text: string): string => Buffer.from(text).toString("latin1");

export const mayHoldList = (message: string): boolean => inMessage().search(bytesOf(message));

/** Whether a parser that ignores case could find a second list. */
export function spellsListOtherwise(message: string): boolean {
  const picker = new Picker(KEYS, () => {});
  picker.push(bytesOf(message));
  return picker.doubtful;
}

function inJson(): Search {
  const { search } = inMessage();
  let first: string | undefined;
  return (piece) => {
    first ??= /[!-~]/.exec(piece)?.[0];
    return (first === "{" || first === "[") && search(piece);
  };
}

/** With room for a byte order mark. */
const DATA = /^(?:\xef\xbb\xbf)?data:/;
const START = 8;

/** Clients differ in what ends a line. So if it is `declared` a stream, JSON must be whole, and in data lines only. */
function inEvents(declared: boolean): Search {
  let event: ReturnType<typeof inMessage> | undefined;
  let [start, isData, afterReturn] = ["", false, false];
  function inLine(part: string): boolean {
    if (isData && event) return event.search(part);
    const line = start + part;
    [start, isData] = [line.slice(0, START), DATA.test(line)];
    if (!isData) return declared && part.includes("{");
    event ??= inMessage();
    return event.search(line.slice(line.indexOf(":") + 1));
  }
  function endLine(): boolean {
    const unfinished = start === "" && event?.picker.complete === false;
    if (start === "") event = undefined;
    [start, isData] = ["", false];
    return unfinished;
  }
  return (piece) => {
    const rest = afterReturn && piece[0] === "\n" ? piece.slice(1) : piece;
    if (piece) afterReturn = piece.endsWith("\r");
    const lines = rest.split(rest.includes("\r") ? /\r\n?|\n/ : "\n");
    return lines.some((part, index) => (index > 0 && endLine()) || inLine(part));
  };
}

/** It reads a body both as JSON and as events, since not every client heeds its type. */
export function listSearch(isEventStream: boolean): Search {
  const [json, events] = [inJson(), inEvents(isEventStream)];
  return (piece) => json(piece) || events(piece);
}
