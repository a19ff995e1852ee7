// Every value in a request, as written: repeated keys repeat, and numbers keep all their digits.
import { isUtf8 } from "node:buffer";
import { visit } from "jsonc-parser";
import { MAX_JSON_DEPTH } from "../policy/document.ts";
import type { Draft } from "./draft.ts";

/** Reading takes the data plane's time. */
const MAX_VALUES = 100_000;
const TOO_MANY = `The request has over ${MAX_VALUES} values, and this card was made from the first of them only.`;

export interface Value {
  /** Such as ["body", "attendees", 0, "email"]. */
  path: (string | number)[];
  text: string;
}

const STOP = Symbol("stop");

/** Undefined if the text is not JSON. */
export function jsonValues(draft: Draft, root: string, json: string): Value[] | undefined {
  const values: Value[] = [];
  const path: Value["path"] = [root];
  const sizes: number[] = [];
  let full = false;

  function enter(): void {
    const [step, size] = [path.at(-1), sizes.pop()];
    if (size === undefined) return;
    if (typeof step === "number") path[path.length - 1] = size;
    sizes.push(size + 1);
  }
  function found(text: string): void {
    full = values.push({ path: [...path], text }) > MAX_VALUES;
    if (full) throw STOP;
  }
  const open = (step: string | number) => (): void => {
    enter();
    path.push(step);
    if (sizes.push(0) > MAX_JSON_DEPTH) throw STOP;
  };
  const close = (empty: string) => (): void => {
    path.pop();
    if (sizes.pop() === 0 && sizes.length > 0) found(empty);
  };

  try {
    visit(
      json,
      {
        onObjectBegin: open(""),
        onArrayBegin: open(0),
        onObjectEnd: close("{}"),
        onArrayEnd: close("[]"),
        onObjectProperty: (key) => void path.splice(-1, 1, key),
        onLiteralValue(value, offset, length): void {
          enter();
          found(typeof value === "string" ? value : json.slice(offset, offset + length));
        },
        onError(): never {
          throw STOP;
        },
      },
      { disallowComments: true },
    );
  } catch (error) {
    if (error !== STOP) throw error;
    if (!full) return undefined;
    draft.gaveUp(TOO_MANY);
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

async function multipartValues(body: Buffer, type: string): Promise<Value[] | undefined> {
  const form = await new Response(new Uint8Array(body), { headers: { "content-type": type } })
    .formData()
    .catch(() => undefined);
  return (
    form &&
    [...form].map(([key, part]) => ({
      path: ["body", key],
      text: typeof part === "string" ? part : describeFile(part.name, part.type, part.size),
    }))
  );
}

export async function bodyValues(draft: Draft, body: Buffer, type: string): Promise<Value[]> {
  const parts = /^multipart\/form-data\b/i.test(type) && (await multipartValues(body, type));
  if (parts) return parts;
  const isForm = /^application\/x-www-form-urlencoded\b/i.test(type);
  const readable = isUtf8(body);
  const text = body.toString();
  const json = jsonValues(draft, "body", text.replace(/^\uFEFF/, ""));
  if (!readable && (json || isForm))
    draft.note("The body is not valid UTF-8, so the origin may read other characters.");
  // curl calls every body a form, and origins differ on whether they believe it.
  if (json && isForm && /&[^&=]{1,256}=/.test(text)) {
    draft.note("The body can be read as JSON and as a form. Both readings are shown.");
    return [...json, ...formValues(draft, "body", text)];
  }
  if (json || isForm) return json ?? formValues(draft, "body", text);
  if (readable) return [{ path: ["body"], text }];
  draft.note("The body is not text, so this card cannot show what is in it.");
  return [{ path: ["body"], text: describeFile(null, type, body.length) }];
}
