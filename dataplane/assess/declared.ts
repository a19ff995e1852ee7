// Looks for a credential of the sandbox's own in the places that only `auth` can name: in a path, and deep in JSON.
import type { Node } from "jsonc-parser";
import { MAX_PLACED_JSON } from "../../lib/fields/fill.ts";
import { isMessage, type RequestHead } from "../../lib/http/request.ts";
import { entriesOf, parseJson } from "../../lib/json/parse.ts";
import { pathsOf } from "../../lib/policy/judge/attribute.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { type Declared, nameReadings, plainName } from "../../lib/policy/match/credential-places.ts";
import { isFor, valuesInPath } from "../../lib/policy/match/declared-places.ts";
import { pathReadings } from "../../lib/policy/match/path-readings.ts";
import { foreignCredential } from "../credentials/foreign-fields.ts";
import { badRequest, type Refusal, refuse } from "../exchange/refusal.ts";

const UNJUDGED = refuse(
  "policy_denied",
  "unjudged_socket",
  "This host takes a credential in a WebSocket's messages, and Tidegate cannot read them at this path, so the socket was not opened. Tell your user that the app needs a websocket match here.",
);
const UNSEARCHABLE = badRequest(
  "unreadable_body",
  `it cannot be checked for a credential; send strict JSON in UTF-8, of at most ${MAX_PLACED_JSON / 1024} KiB`,
);

/** A lenient parser may skip a byte order mark or a comment first. */
const MIGHT_BE_OBJECT = /^[\s\0\xef\xbb\xbf\xfe\xff]*(?:[{/#]|$)/;

const lower = (text: string): string => text.toLowerCase();

/** `own` are the values that stand for a credential. */
export function checkDeclaredHead(
  { paths, inMessages }: Declared,
  request: RequestHead,
  verdict: Verdict | undefined,
  own: string[],
): Refusal | undefined {
  if (inMessages && request.upgrade && !verdict?.socket && !isMessage(request)) return UNJUDGED;
  if (paths.length === 0) return undefined;
  const holdsOne = (reading: string): boolean =>
    paths.some(({ template, parameters }) =>
      [...(valuesInPath(template, reading, lower) ?? [])].some(
        ([name, sent]) => !Object.hasOwn(parameters, name) && !own.includes(sent),
      ),
    );
  return (pathReadings(pathsOf(request))?.some(holdsOne) ?? true) ? foreignCredential("path", "path") : undefined;
}

/** The fields that the search of a streamed body does not reach. A message may be another action than it seems. */
export function nestedFields({ body }: Declared, request: RequestHead, verdict?: Verdict): string[] {
  return body
    .filter(({ field }) => field.includes("."))
    .filter((place) => isMessage(request) || verdict?.actions.some((action) => isFor(place, action)))
    .map(({ field }) => field);
}

/** Every spelling and every repeat of each key. */
function nodesAt(tree: Node, field: string): Node[] {
  const members = (node: Node, key: string): Node[] =>
    entriesOf(node).flatMap(([name, value]) => (nameReadings(name).includes(plainName(key)) ? [value] : []));
  return field.split(".").reduce((nodes, key) => nodes.flatMap((node) => members(node, key)), [tree]);
}

export function checkNested(fields: string[], body: Buffer, own: string[]): Refusal | undefined {
  if (body.length === 0 || !MIGHT_BE_OBJECT.test(body.toString("latin1", 0, 1024))) return undefined;
  const json = body.length <= MAX_PLACED_JSON ? parseJson(body) : undefined;
  if (!json) return UNSEARCHABLE;
  const isForeign = ({ type, value }: Node): boolean => type !== "null" && value !== "" && !own.includes(value);
  const field = fields.find((any) => nodesAt(json.tree, any).some(isForeign));
  return field === undefined ? undefined : foreignCredential("json", `JSON member ${JSON.stringify(field)}`);
}
