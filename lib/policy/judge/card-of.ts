// Lays a request out as a card: what its actions' `card` names comes first, and every other value follows.
import { METHODS } from "node:http";
import type { Card } from "../../cards/card.ts";
import { Draft } from "../../cards/draft.ts";
import { uploadedEmailEntries } from "../../cards/email.ts";
import { addValues, namedBy, signatureOf, UNDECODED } from "../../cards/fields.ts";
import { bodyValues, formValues, type Value } from "../../cards/values.ts";
import { type Header, valuesOf } from "../../http/headers.ts";
import { type RequestHead, splitTarget } from "../../http/request.ts";
import { placeholdersOf } from "../match/declared-places.ts";
import { nameOf } from "../match/policy-set.ts";
import { isFloor } from "../model/config.ts";
import { askedBecause, mergeCauses } from "../model/history.ts";
import { PROTOCOLS } from "../protocols/all.ts";
import type { Carded, Detail } from "../protocols/protocol.ts";

/** Headers that say nothing of what a request does. They are in the whole request. */
const ROUTINE =
  /^(accept(-language|-charset)?|content-(type|encoding)|connection|keep-alive|transfer-encoding|te|proxy-.*|sec-fetch-.*|pragma|cache-control|mcp-(protocol-version|method|name)|git-protocol|x-tidegate-session)$/i;

const MAX_DOUBTS = 5;

const paramValues = ({ params }: Detail): Value[] =>
  Object.entries(params).map(([key, text]) => ({ path: ["params", key], text }));

/** `headers` are as an approver may see them. */
export async function cardOf(verdict: Carded, request: RequestHead, headers: Header[], body?: Buffer): Promise<Card> {
  const { target, details = [], summary, lookedUp } = verdict;
  const draft = new Draft();
  for (const floor of verdict.floors ?? []) draft.note(`The platform's ${floor} asks for this approval.`);
  const named = verdict.actions.flatMap(({ id }) => namedBy(target.actions, id));
  for (const { id, caution } of target.actions)
    if (caution && verdict.actions.some((action) => action.id === id)) draft.note(caution);
  const because = mergeCauses(...verdict.actions.map((action) => action.because));
  if (because) draft.note(askedBecause(because));
  for (const note of lookedUp?.notes ?? []) draft.note(note);
  for (const { fields } of lookedUp?.sections ?? []) fields.forEach(draft.section());
  for (const why of [...new Set(details.flatMap(({ unclear }) => unclear ?? []))].slice(0, MAX_DOUBTS))
    draft.note(`The gate cannot tell what this does: ${why}.`);
  const asked = verdict.actions.filter(({ policy }) => policy === "ASK");
  for (const cause of [...new Set(asked.flatMap(({ unevaluated }) => unevaluated?.cause ?? []))].slice(0, MAX_DOUBTS))
    draft.note(`This is asked because a condition could not be evaluated: ${cause}.`);
  for (const other of asked.flatMap((action) => action.target ?? []))
    if (!isFloor(other)) draft.note(`${nameOf(other)} also covers this URL, and asks for this approval.`);
  // A note is in the gate's voice, and an override can be any text.
  const methods = new Set(verdict.methods.map((method) => (METHODS.includes(method) ? method : "another")));
  if (verdict.methods.length > 1) draft.note(`The origin may take the method for ${[...methods].join(" or ")}.`);

  const type = valuesOf(request.headers, "content-type")[0] ?? "";
  const isUpload = named.some(({ from, as }) => as === "email" && from === "body");
  const upload = body && isUpload ? await uploadedEmailEntries(body, type) : undefined;
  if (isUpload && !upload && /^(message|multipart)\//i.test(type)) draft.note(UNDECODED);
  let values = body?.length && !upload && !summary ? await bodyValues(draft, body, type) : [];
  for (const { show } of new Set(Object.values(PROTOCOLS).flat()))
    values = (await show?.(draft, verdict, values)) ?? values;

  const add = draft.section();
  for (const entry of upload ?? []) add(entry);
  // First, so that no number of other values can crowd them out.
  for (const [name, value] of headers)
    if (!ROUTINE.test(name) && !placeholdersOf(verdict.target).includes(value.replace(/^(Bearer|token) /i, "")))
      add({ key: `header ${name}`, value, rank: 1 });
  const params = new Map(summary ? [] : details.flatMap(paramValues).map((value) => [signatureOf(value), value]));
  const query = formValues(draft, "query", splitTarget(request.target).query ?? "");
  await addValues(draft, add, [...params.values(), ...query, ...values], named);
  return draft.finish();
}
