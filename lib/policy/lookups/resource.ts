// What a match acts on, and so what a session grant for it covers.
import { sha256 } from "../../digest.ts";
import type { Params } from "../match/route.ts";
import { fieldsOf } from "../model/template.ts";
import type { Match } from "../protocols/protocol.ts";

const MAX_LENGTH = 200;

/** Undefined unless all of its params are known. It runs for every request, so it makes one pass. */
export function filled(template: string, params: Params): string | undefined {
  let text = "";
  let from = 0;
  for (let open = template.indexOf("{"); open >= 0; open = template.indexOf("{", from)) {
    const close = template.indexOf("}", open);
    const value = params.get(template.slice(open + 1, close));
    if (close < 0 || value === undefined) return undefined;
    text += template.slice(from, open) + value;
    from = close + 1;
  }
  return text + template.slice(from);
}

/** Two long ones stay apart. */
const shortened = (text: string): string =>
  text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH - 40)}… ${sha256(text).slice(0, 32)}` : text;

/** The one that its action names. */
export function namedResource({ action, params }: Match): string | undefined {
  for (const template of action?.resource ?? []) {
    const text = filled(template, params);
    if (text !== undefined) return shortened(text);
  }
  return undefined;
}

/** The params of which that is made. */
export function resourceParams({ action, params }: Match): Record<string, string> | undefined {
  const template = action?.resource?.find((any) => filled(any, params) !== undefined);
  if (template === undefined) return undefined;
  return Object.fromEntries(fieldsOf(template).map((name) => [name, params.get(name) ?? ""]));
}

/** Where it names none, a grant is as narrow as the request. Null if the gate cannot tell. */
export function impliedResource({ member, route }: Match, path: string): string | null | undefined {
  const text = member ? member.resource?.() : route?.includes("{") ? path : undefined;
  return text && shortened(text);
}
