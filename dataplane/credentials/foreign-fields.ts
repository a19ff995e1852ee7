// Looks for a credential of the sandbox's own among a request's fields. A body is searched piece by piece.

import { PLACEHOLDER } from "../../crds/names.ts";
import type { Field, FieldReader } from "../../lib/fields/field.ts";
import { formReader } from "../../lib/fields/form.ts";
import { jsonReader } from "../../lib/fields/json.ts";
import { multipartReader } from "../../lib/fields/multipart.ts";
import { valuesOf } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { nameReadings, type Places } from "../../lib/policy/match/credential-places.ts";
import type { DetailOf } from "../../lib/refusals/codes.ts";
import { CHECKED_AT_ONCE, type Check } from "../body/tripwire.ts";
import { badRequest, type Refusal, refuse } from "../exchange/refusal.ts";

/** An answer to these may hand out a session of whoever they name. Elsewhere they are data, so they are not refused. */
const SIGN_IN = /pass(?:word|wd)$|^(?:refreshtoken|clientsecret|assertion|idtoken)$/;
const OTHER_CHARSET = /charset(?!\s*=\s*"?(?:utf-?8|us-ascii|iso-8859-\d+|latin-?1|windows-125\d)"?\s*(?:;|$))/;
const PLAIN_JSON = /^application\/json(?:; ?charset=utf-8)?$/i;
const PLACE_NAMES = { form: "form field", json: "JSON member", query: "query parameter", header: "header" };

export const UNSEARCHABLE = badRequest(
  "unreadable_body",
  "its body is written in a way that cannot be checked for a credential; send plain JSON or a plain form, in UTF-8",
);

/** `where` may quote a name, and never a value. */
export function foreignCredential(detail: DetailOf<"foreign_credential">, where: string): Refusal {
  const file = detail === "form" ? " If the body is a file and no form, send it with its own Content-Type." : "";
  const message = `Tidegate refused this request, because its ${where} holds a credential that the gate did not issue. Leave it out, or send "${PLACEHOLDER}" in its place: the gate adds the real one where there is one. If your user has not connected this app, ask them to.${file} Do not look for another way.`;
  return refuse("foreign_credential", detail, message);
}

export class FieldSearch {
  readonly places: Places;
  /** The first reason found to refuse the request. */
  refusal?: Refusal;
  /** Whether the request signs in with something that is not the gate's. */
  signsIn = false;
  readonly #placeholders: string[];

  /** `placeholders` are those of the sandbox's inject entries. */
  constructor(places: Places, placeholders: string[]) {
    this.places = places;
    this.#placeholders = placeholders;
  }

  /** `own` are more values that the field may have. */
  check({ place, name, value, open }: Field, own: string[] = []): void {
    const readings = nameReadings(name);
    const isOneOf = (values: string[]): boolean => {
      const text = value();
      return text !== undefined && values.some((any) => (open ? any.startsWith(text) : any === text));
    };
    const { places } = this;
    if (place === "header" ? places.header.test(name) : readings.some((any) => places[place].has(any))) {
      if (isOneOf(["", ...places.placeholders, ...this.#placeholders, ...own])) return;
      const detail = place === "header" ? "batch" : place;
      this.refusal ??= foreignCredential(detail, `${PLACE_NAMES[place]} ${JSON.stringify(name.slice(0, 64))}`);
    } else if (readings.some((any) => SIGN_IN.test(any)) && !isOneOf(["", ...this.#placeholders, ...own])) {
      this.signsIn = true;
    }
  }

  /** Whether a search would find nothing in strict JSON with only these outermost members. */
  ignores({ headers }: RequestHead, members: string[]): boolean {
    const isPlain = (name: string): boolean => !this.places.json.has(name) && !SIGN_IN.test(name);
    return PLAIN_JSON.test(valuesOf(headers, "content-type").join()) && members.every(isPlain);
  }

  #readers({ method, target, headers }: RequestHead): FieldReader[] {
    const { form, json } = this.places;
    if (form.size + json.size === 0) return [];
    const written = valuesOf(headers, "content-type").join();
    const type = written.toLowerCase();
    const onField = (field: Field): void => this.check(field);
    // An origin that takes a credential in JSON may take its fields under any type that a client sends by default.
    const untyped = method === "POST" && (type === "" || (json.size > 0 && type.includes("text/plain")));
    const isForm = untyped || type.includes("x-www-form-urlencoded");
    const isJson = type.includes("json") && !/^multipart\/[^,]*$/.test(type);
    const readers: FieldReader[] = [];
    if (isForm) readers.push(formReader(onField));
    if (json.size > 0 && (isJson || isForm)) readers.push(jsonReader(onField, isJson));
    if (type.includes("multipart/")) readers.push(multipartReader(onField, written, /^\/batch\b/i.test(target)));
    return readers.length > 0 && OTHER_CHARSET.test(type) ? [() => false] : readers;
  }

  /** Gives a function that takes each piece of a body. Undefined if no origin reads a credential in one of its type. */
  body(request: RequestHead): Check | undefined {
    const readers = this.#readers(request);
    if (readers.length === 0) return undefined;
    return (piece) => {
      const text = piece.toString("latin1");
      if (!readers.every((read) => read(text))) this.refusal ??= UNSEARCHABLE;
      return this.refusal;
    };
  }

  /** The steps that search each form of a body that is held. */
  *steps(request: RequestHead, bodies: Buffer[]): Generator<() => void> {
    for (const body of bodies) {
      const check = this.body(request);
      for (let at = 0; check && !this.refusal && at < body.length; at += CHECKED_AT_ONCE)
        yield () => check(body.subarray(at, at + CHECKED_AT_ONCE));
    }
  }
}
