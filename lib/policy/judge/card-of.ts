// Lays a request out as a card: what its actions' `card` names comes first, and every other value follows.
import { METHODS } from "node:http";
import { isDeepStrictEqual } from "node:util";
import type { Action, CardField } from "../../../crds/external-app.ts";
import { PLACEHOLDER } from "../../../crds/names.ts";
import type { Card } from "../../cards/card.ts";
import { type Add, brief, Draft, type Entry } from "../../cards/draft.ts";
import { encodedEmailEntries, uploadedEmailEntries } from "../../cards/email.ts";
import { bodyValues, formValues, jsonValues, type Value } from "../../cards/values.ts";
import { type Header, valuesOf } from "../../http/headers.ts";
import { type RequestHead, splitTarget } from "../../http/request.ts";
import { foldKey } from "../../json/parse.ts";
import type { McpBody } from "../protocols/mcp/messages.ts";
import type { Verdict } from "../rules/weigh.ts";
import type { Detail } from "./detail.ts";

/** Headers that say nothing of what a request does. They are in the whole request. */
const ROUTINE =
  /^(accept(-language|-charset)?|content-(type|encoding)|connection|keep-alive|transfer-encoding|te|proxy-.*|sec-fetch-.*|pragma|cache-control|mcp-(protocol-version|method|name)|git-protocol|x-tidegate-session)$/i;

/** The parts of a tool call that the card's heading says, or that only the protocol reads. */
const ENVELOPE = [["jsonrpc"], ["id"], ["method"], ["params", "name"], ["params", "_meta", "progressToken"]];

const MAX_EMAILS = 2;
const MAX_DOUBTS = 5;
const UNDECODED = "An email in this request could not be decoded. Its recipients are not shown.";

function keyOf({ path: [root, ...steps] }: Value): string | undefined {
  // A key is quoted where it could pass for several, or for one from another part of the request.
  const text = steps.map((step) =>
    typeof step === "string" && /^[\w$-]{1,200}$/.test(step)
      ? `.${step}`
      : `[${JSON.stringify(typeof step === "string" ? brief(step) : step)}]`,
  );
  return root === "query" ? `query${text.join("")}` : text.join("").replace(/^\./, "") || undefined;
}

function isSpelling(written: string | undefined, key: string): boolean {
  return (
    written === key || (written !== undefined && written.length <= key.length + 16 && foldKey(written) === foldKey(key))
  );
}

/** An origin may take another spelling for the same key, so that gets the label too, with its own key beside it. */
function labelled(value: Value, named: CardField[]): Entry & { isEmail?: boolean } {
  const keys = value.path.filter((step) => typeof step === "string");
  for (const [rank, { label, from, as }] of named.entries()) {
    const isEmail = as === "email";
    const wanted = from.split(".");
    if (isEmail && (keys.length !== wanted.length || from === "body")) continue;
    if (!wanted.every((key, index) => isSpelling(keys[index], key))) continue;
    const exact = keys.length === wanted.length && wanted.every((key, index) => key === keys[index]);
    return { label, key: exact ? undefined : () => keyOf(value), value: value.text, rank, isEmail };
  }
  return { key: () => keyOf(value), value: value.text };
}

async function addValues(draft: Draft, add: Add, values: Value[], named: CardField[]): Promise<void> {
  let emails = 0;
  for (const value of values) {
    const { isEmail, ...entry } = labelled(value, named);
    // The URL shows a path's parameters already.
    if (value.path[0] === "params" && !entry.label) continue;
    const email = isEmail && emails++ < MAX_EMAILS ? await encodedEmailEntries(value.text) : undefined;
    if (isEmail && !email) draft.note(UNDECODED);
    if (email && emails > 1) draft.note("The request holds more than one email. The origin may send any of them.");
    for (const part of email ?? [{ ...entry, rank: 0 }]) add({ ...part, rank: (entry.rank ?? 0) + (part.rank ?? 0) });
  }
}

const paramValues = ({ params }: Detail): Value[] =>
  Object.entries(params).map(([key, text]) => ({ path: ["params", key], text }));

/** A section for each tool call. Returns the values that belong to none. */
function addToolCalls(draft: Draft, { batch, messages }: McpBody, values: Value[]): Value[] {
  const sections = messages.map(
    ({ kind, name }) => kind === "call" && draft.section(batch ? `Tool ${name}` : undefined),
  );
  return values.filter(({ path: [, ...steps], text }) => {
    const add = sections[batch ? Number(steps.shift()) : 0];
    const [member, part, ...rest] = steps;
    if (!add) return true;
    if (member === "params" && part === "arguments") {
      add({ key: () => keyOf({ path: ["args", ...rest], text }) ?? "arguments", value: text });
      return false;
    }
    return !ENVELOPE.some((keys) => isDeepStrictEqual(keys, steps));
  });
}

function addPush(draft: Draft, details: Detail[]): void {
  const add = draft.section();
  for (const value of new Set(details.flatMap(({ git }) => git?.repository ?? []))) add({ label: "Repository", value });
  for (const { ref, old = "", new: next = "", delete: deletes, options = [] } of details.flatMap(
    ({ git }) => git ?? [],
  )) {
    const [from, to] = [old.slice(0, 10), next.slice(0, 10)];
    if (ref && deletes) add({ label: "Deletes", value: `${ref} (at ${from})`, rank: 1 });
    else if (ref && /^0+$/.test(old)) add({ label: "Creates", value: `${ref} at ${to}`, rank: 3 });
    else if (ref) add({ label: "Moves", value: `${ref} from ${from} to ${to}`, rank: 2 });
    for (const value of options) add({ label: "Option", value, rank: 4 });
  }
  draft.note(
    "The gate does not read a push's commits, so it cannot say what is in them or whether the push is forced.",
  );
}

/** What a card needs of a verdict. */
export interface Carded extends Pick<Verdict, "details" | "mcp" | "push" | "methods"> {
  target: { actions: Action[] };
  actions: { id: string }[];
}

/** `headers` are as an approver may see them. */
export async function cardOf(verdict: Carded, request: RequestHead, headers: Header[], body?: Buffer): Promise<Card> {
  const { target, details = [], mcp, push } = verdict;
  const draft = new Draft();
  const namedBy = (...ids: string[]): CardField[] =>
    ids.flatMap((id) => target.actions.flatMap((action) => (action.id === id && action.card) || []));
  const named = namedBy(...verdict.actions.map(({ id }) => id));
  for (const { id, caution } of target.actions)
    if (caution && verdict.actions.some((action) => action.id === id)) draft.note(caution);
  for (const why of [...new Set(details.flatMap(({ unclear }) => unclear ?? []))].slice(0, MAX_DOUBTS))
    draft.note(`The gate cannot tell what this does: ${why}.`);
  // A note is in the gate's voice, and an override can be any text.
  const methods = new Set(verdict.methods.map((method) => (METHODS.includes(method) ? method : "another")));
  if (verdict.methods.length > 1) draft.note(`The origin may take the method for ${[...methods].join(" or ")}.`);

  const type = valuesOf(request.headers, "content-type")[0] ?? "";
  const isUpload = named.some(({ from, as }) => as === "email" && from === "body");
  const upload = body && isUpload ? await uploadedEmailEntries(body, type) : undefined;
  if (isUpload && !upload && /^(message|multipart)\//i.test(type)) draft.note(UNDECODED);
  let values = body?.length && !upload && !push ? await bodyValues(draft, body, type) : [];
  if (mcp) values = addToolCalls(draft, mcp, values);
  if (push) addPush(draft, details);

  const shown = new Set<string>();
  const signature = ({ path, text }: Value): string =>
    `${brief(path.findLast((step) => typeof step === "string") ?? "")} ${text}`;
  for (const { action, graphql } of details) {
    if (!graphql) continue;
    const args = jsonValues(draft, "args", JSON.stringify(graphql.args ?? {})) ?? [];
    if (graphql.args === undefined)
      draft.note("Some GraphQL arguments are too long or unclear to list. Read the query.");
    await addValues(draft, draft.section(`${graphql.operation} ${graphql.field}`), args, namedBy(action));
    for (const value of args) shown.add(signature(value));
  }
  if (shown.size > 0)
    values = values.filter((value) => !(value.path.includes("variables") && shown.has(signature(value))));

  const add = draft.section();
  for (const entry of upload ?? []) add(entry);
  // First, so that no number of other values can crowd them out.
  for (const [name, value] of headers)
    if (!ROUTINE.test(name) && value.replace(/^(Bearer|token) /i, "") !== PLACEHOLDER)
      add({ key: `header ${name}`, value, rank: 1 });
  const params = new Map(push ? [] : details.flatMap(paramValues).map((value) => [signature(value), value]));
  const query = formValues(draft, "query", splitTarget(request.target).query ?? "");
  await addValues(draft, add, [...params.values(), ...query, ...values], named);
  return draft.finish();
}
