// Puts a request's values on a card, under the labels that its actions' `card` gives them.
import type { Action, CardField } from "../../crds/external-app.ts";
import { foldKey } from "../json/parse.ts";
import { type Add, brief, type Draft, type Entry } from "./draft.ts";
import { encodedEmailEntries } from "./email.ts";
import type { Value } from "./values.ts";

const MAX_EMAILS = 2;
export const UNDECODED = "An email in this request could not be decoded. Its recipients are not shown.";

export const namedBy = (actions: Action[], id: string): CardField[] =>
  actions.flatMap((action) => (action.id === id && action.card) || []);

/** Equal for a value that a request holds in two places. */
export const signatureOf = ({ path, text }: Value): string =>
  `${brief(path.findLast((step) => typeof step === "string") ?? "")} ${text}`;

export function keyOf({ path: [root, ...steps] }: Value): string | undefined {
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

export async function addValues(draft: Draft, add: Add, values: Value[], named: CardField[]): Promise<void> {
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
