// Writes what lookups pin into a request's JSON, so that the origin acts on what was looked up and on nothing newer.
import { applyEdits, findNodeAtLocation, modify } from "jsonc-parser";
import { withHeader } from "../../http/headers.ts";
import { type RequestHead, splitTarget } from "../../http/request.ts";
import { parseJson } from "../../json/parse.ts";
import { spend } from "../../step-budget.ts";
import { formDocument, isAmbiguous, jsonDocument, spellingsOf } from "../cel/document.ts";
import { valueAt } from "../cel/failure.ts";
import type { Edit, Member } from "../protocols/protocol.ts";

export interface Pin {
  /** Such as body.sha or args.input.expectedHeadOid. */
  place: string;
  value: string;
  /** What becomes of another value that the request has there. The name that it was looked up by is replaced. */
  own: "replace" | "keep" | "refuse";
  member?: Member;
}

export interface Pinned {
  body?: Buffer;
  /** The places where the request has a value of its own, which is another. */
  kept: string[];
}

const NOT_PLAIN = (place: string): string =>
  `the gate must set ${place} to what it has looked up, and cannot; send one JSON object, with each field once and none in the URL`;

/** The card and the conditions would speak of one version, and the origin act on another once it has that. */
const NOT_CURRENT = (place: string): string =>
  `its ${place} is not what the origin has now; read that again, or leave the field out`;

function splice(text: string, edits: Edit[]): string {
  const places = new Map(edits.map((edit) => [edit.splice?.start, edit]));
  return [...places.values()]
    .sort((one, other) => (other.splice?.start ?? 0) - (one.splice?.start ?? 0))
    .reduce((whole, { value, splice: at }) => whole.slice(0, at?.start) + value + whole.slice(at?.end), text);
}

/** Gives the reason instead, if an origin might not find the values where the gate would put them. */
export function pinAll(request: RequestHead, body: Buffer | undefined, pins: Pin[]): Pinned | string {
  const json = parseJson(body?.length ? body : Buffer.from("{}"));
  if (json?.tree.type !== "object" || request.upgrade) return NOT_PLAIN(pins[0]?.place ?? "");
  const whole = jsonDocument(json.tree);
  const query = formDocument(splitTarget(request.target).query ?? "");
  const edits: Edit[] = [];
  const kept: string[] = [];
  for (const { place, value, own: conflict, member } of pins) {
    const [root = "", ...keys] = place.split(".");
    const document = root === "args" ? member?.args?.() : whole;
    if (!document || document.doubtful || keys.some((key) => isAmbiguous(document, key))) return NOT_PLAIN(place);
    const own = valueAt(new Map([[root, document.value]]), [root, ...keys]);
    const edit = root === "args" ? member?.edit?.(keys, value) : { keys, value };
    if (!edit || spellingsOf(query, edit.keys[0] ?? "").length > 0) return NOT_PLAIN(place);
    if (own === value) continue;
    // An origin may take an empty value, or one of another type, for none.
    if (typeof own === "string" && own.trim() !== "" && conflict !== "replace") {
      if (conflict === "refuse") return NOT_CURRENT(place);
      kept.push(place);
      continue;
    }
    const above = edit.keys.slice(0, -1).map((_, at) => findNodeAtLocation(json.tree, edit.keys.slice(0, at + 1)));
    const reachable = above.every((node) => (node ? node.type === "object" : root === "body"));
    if (!reachable || (edit.splice && findNodeAtLocation(json.tree, edit.keys)?.value !== edit.splice.of))
      return NOT_PLAIN(place);
    edits.push(edit);
  }
  const splices = edits.filter((edit) => edit.splice);
  const joined = splices.slice(0, 1).map(({ keys, splice: at }) => ({ keys, value: splice(at?.of ?? "", splices) }));
  let { text } = json;
  for (const { keys, value } of [...joined, ...edits.filter((edit) => !edit.splice)]) {
    spend((text.length + value.length) / 4);
    text = applyEdits(text, modify(text, keys, value, {}));
  }
  return { body: edits.length > 0 ? Buffer.from(text) : undefined, kept };
}

const OF_THE_OLD_BODY = /^(content-(encoding|md5|digest)|repr-digest|digest|expect|x-amz-content-sha256)$/i;

/** The head that goes with a pinned body. */
export function pinnedHead<Head extends RequestHead>(request: Head, body: Buffer): Head {
  const kept = request.headers.filter(([name]) => !OF_THE_OLD_BODY.test(name));
  const headers = withHeader(
    withHeader(kept, "Content-Type", "application/json"),
    "Content-Length",
    String(body.length),
  );
  return { ...request, headers, hasBody: true };
}
