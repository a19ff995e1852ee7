// The message that tells a client of a refusal, in the shape that its API gives to errors.
import { entriesOf, parseJson, parseJsonText } from "../../../json/parse.ts";

/** The `error` message of graphql-transport-ws, which clients of the older graphql-ws read too. */
export const GRAPHQL_REFUSAL = JSON.stringify({
  type: "error",
  id: "{body.id}",
  payload: [{ message: "{message}", extensions: { code: "{code}" } }],
});

interface Told {
  code: string;
  message: string;
  status: number;
}

const FIELD = /^\{(?:(code|message|status)|body\.([\w-]+))\}$/;

/** Says what is wrong with a template. */
export function checkRefusal(template: string): string | undefined {
  if (!parseJsonText(template)) return 'refusal is JSON, such as {"error": "{message}"}';
  let stray: string | undefined;
  JSON.parse(template, (_, value: unknown) => {
    if (typeof value === "string" && /\{[^{}]*\}/.test(value) && !FIELD.test(value)) stray ??= value;
  });
  return stray && `"${stray}" stands for nothing; write {code}, {message}, {status} or {body.KEY} as a whole string`;
}

/** A key of the refused message is left out unless it holds a string, a number or a boolean. */
export function fillRefusal(template: string, refusal: Told, message?: Buffer): string {
  const tree = message && template.includes("{body.") ? parseJson(message)?.tree : undefined;
  const members = new Map(tree ? entriesOf(tree) : []);
  const filled: unknown = JSON.parse(template, (_, value: unknown) => {
    const [, own, key] = (typeof value === "string" && FIELD.exec(value)) || [];
    if (key) return members.get(key)?.value ?? undefined;
    return own ? refusal[own as keyof Told] : value;
  });
  return JSON.stringify(filled ?? null);
}
