// Every value in a request, as written: repeated keys repeat, and numbers keep all their digits.
import type { Node } from "jsonc-parser";
import { entriesOf, jsonExcess, parseJsonText, sourceOf } from "../json/parse.ts";
import type { Draft } from "./draft.ts";
import { type CarriedFile, decode, describeFile, textOf } from "./files.ts";

/**
 * Reading takes time from every other request on the replica.
 * @limit approvals :: Values that are read for a card :: {MAX_VALUES} :: The card says that there are more
 */
const MAX_VALUES = 20_000;
const TOO_MANY = "The request has too many values to read, and this card was made from the first of them only.";
const MAX_PARTS = 1000;

export interface Value {
  /** Such as ["body", "attendees", 0, "email"]. */
  path: (string | number)[];
  text: string;
  file?: CarriedFile;
}

function* leavesOf(json: string, node: Node, path: Value["path"]): Generator<Value> {
  const { type, value, children } = node;
  if (!children) yield { path, text: type === "string" ? value : sourceOf(json, node) };
  else if (children.length === 0 && path.length > 1) yield { path, text: type === "array" ? "[]" : "{}" };
  else
    for (const [step, child] of type === "array" ? children.entries() : entriesOf(node))
      yield* leavesOf(json, child, [...path, step]);
}

/** Undefined if the text is not a JSON object or array, or is past the limits within which a verdict reads one. */
export function jsonValues(draft: Draft, root: string, json: string): Value[] | undefined {
  if (!/^\s*[{[]/.test(json)) return undefined;
  const tree = parseJsonText(json);
  const excess = !tree && jsonExcess(json);
  if (excess) draft.gaveUp(`The gate cannot list the values in this request, because ${excess}.`);
  if (!tree) return undefined;
  const values: Value[] = [];
  for (const value of leavesOf(json, tree, [root])) {
    if (values.push(value) <= MAX_VALUES) continue;
    draft.gaveUp(TOO_MANY);
    return values.slice(0, MAX_VALUES);
  }
  return values;
}

export function formValues(draft: Draft, root: string, form: string): Value[] {
  const pairs = form.split("&", MAX_VALUES + 1);
  if (pairs.length > MAX_VALUES) draft.gaveUp(TOO_MANY);
  return [...new URLSearchParams(`&${pairs.join("&")}`)].map(([key, text]) => ({ path: [root, key], text }));
}

/** To some origins a part is a plain field although it has a file name, so its text is shown too. */
async function fileValue(draft: Draft, part: File): Promise<Omit<Value, "path">> {
  const file = { name: part.name, type: part.type, bytes: new Uint8Array(await part.arrayBuffer()) };
  const text = textOf(file.bytes);
  if (text !== undefined) return { text: `${describeFile(file)}:\n${text}`, file };
  draft.note("A file in the body is not text, so this card cannot show what is in it.");
  return { text: describeFile(file), file };
}

async function multipartValues(draft: Draft, body: Uint8Array, type: string): Promise<Value[] | undefined> {
  if (decode(body).split("\n--", MAX_PARTS + 1).length > MAX_PARTS) return undefined;
  const form = await new Response(new Uint8Array(body), { headers: { "content-type": type } })
    .formData()
    .catch(() => undefined);
  if (!form) return undefined;
  const values = [...form].map(async ([key, part]) => ({
    path: ["body", key],
    ...(typeof part === "string" ? { text: part } : await fileValue(draft, part)),
  }));
  return Promise.all(values);
}

export async function bodyValues(draft: Draft, body: Uint8Array, type: string): Promise<Value[]> {
  const parts = /^multipart\/form-data\b/i.test(type) && (await multipartValues(draft, body, type));
  if (parts) return parts;
  const isForm = /^application\/x-www-form-urlencoded\b/i.test(type);
  const exact = textOf(body);
  const [readable, text] = [exact !== undefined, exact ?? decode(body)];
  const json = jsonValues(draft, "body", text.replace(/^\uFEFF/, ""));
  if (!readable && (json || isForm))
    draft.note("The body is not valid UTF-8, so the origin may read other characters.");
  // curl calls every body a form, and origins differ on whether they believe it.
  if (json && isForm && text.includes("&") && text.includes("=")) {
    draft.note("The body can be read as JSON and as a form. Both readings are shown.");
    return [...json, ...formValues(draft, "body", text)];
  }
  if (json || isForm) return json ?? formValues(draft, "body", text);
  if (readable) return [{ path: ["body"], text }];
  draft.note("The body is not text, so this card cannot show what is in it.");
  const file = { name: null, type, bytes: body };
  return [{ path: ["body"], text: describeFile(file), file }];
}
