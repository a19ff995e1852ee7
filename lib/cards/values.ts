// Every value in a request, as written: repeated keys repeat, and numbers keep all their digits.
import { isUtf8 } from "node:buffer";
import type { Node } from "jsonc-parser";
import { entriesOf, jsonExcess, parseJsonText, sourceOf } from "../json/parse.ts";
import type { Draft } from "./draft.ts";

/** Reading takes time from every other request on the replica. */
const MAX_VALUES = 20_000;
const TOO_MANY = "The request has too many values to read, and this card was made from the first of them only.";
const MAX_PARTS = 1000;

export interface Value {
  /** Such as ["body", "attendees", 0, "email"]. */
  path: (string | number)[];
  text: string;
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

export function describeFile(name: string | null, type: string, bytes: number): string {
  return `${bytes} bytes of ${type || "data"}${name ? `, named ${name}` : ""}`;
}

/** To some origins a part is a plain field although it has a file name, so its text is shown too. */
async function fileText(draft: Draft, file: File): Promise<string> {
  const content = Buffer.from(await file.arrayBuffer());
  const description = describeFile(file.name, file.type, file.size);
  if (isUtf8(content)) return `${description}:\n${content}`;
  draft.note("A file in the body is not text, so this card cannot show what is in it.");
  return description;
}

async function multipartValues(draft: Draft, body: Buffer, type: string): Promise<Value[] | undefined> {
  if (body.toString("latin1").split("\n--", MAX_PARTS + 1).length > MAX_PARTS) return undefined;
  const form = await new Response(new Uint8Array(body), { headers: { "content-type": type } })
    .formData()
    .catch(() => undefined);
  if (!form) return undefined;
  const values = [...form].map(async ([key, part]) => ({
    path: ["body", key],
    text: typeof part === "string" ? part : await fileText(draft, part),
  }));
  return Promise.all(values);
}

export async function bodyValues(draft: Draft, body: Buffer, type: string): Promise<Value[]> {
  const parts = /^multipart\/form-data\b/i.test(type) && (await multipartValues(draft, body, type));
  if (parts) return parts;
  const isForm = /^application\/x-www-form-urlencoded\b/i.test(type);
  const readable = isUtf8(body);
  const text = body.toString();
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
  return [{ path: ["body"], text: describeFile(null, type, body.length) }];
}
