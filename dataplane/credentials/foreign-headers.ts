// Looks for a credential of the sandbox's own in a request's headers.
import { PLACEHOLDER } from "../../crds/names.ts";
import type { Header } from "../../lib/http/headers.ts";
import type { Places } from "../../lib/policy/match/credential-places.ts";
import type { Refusal } from "../exchange/refusal.ts";
import { foreignCredential } from "./foreign-fields.ts";
import type { Injection } from "./inject.ts";
import { readAuthorization } from "./placeholders.ts";
import { type Redeemed, readCookie } from "./stamps.ts";

const listsSubprotocols = (name: string): boolean =>
  name.length === 22 && /^sec[\W_]websocket[\W_]protocol$/i.test(name);

/** A scheme or a user name is too short to be a token, or is an email address. */
const isName = (text: string): boolean => text.trim().length < 20 || /^[^@\s]+@[\w.-]+(?:\/token)?$/.test(text);

/** A credential follows its prefix after a separator, or is the next member. */
function inSubprotocols(value: string, prefixes: string[], own: string[]): boolean {
  const members = value.split(",").map((member) => member.trim());
  return members.some((member, index) =>
    prefixes.some((prefix) => {
      const joint = member.slice(prefix.length - 1, prefix.length + 1);
      if (!member.toLowerCase().startsWith(prefix) || /^[a-z0-9]{2}$/i.test(joint)) return false;
      const rest = member.slice(prefix.length).replace(/^(?:[\W_]|%20)/, "") || members[index + 1];
      return rest !== undefined && !own.includes(rest);
    }),
  );
}

/** What becomes of a header in which the origin reads a credential. `filled` says that an inject entry went into it. */
function fateOf(value: string, filled: boolean, own: string[]): "pass" | "drop" | "refuse" {
  if (value === "" || own.includes(value)) return "pass";
  const { scheme, rest, halves } = readAuthorization(value);
  if (own.includes(rest)) return isName(scheme) ? "pass" : "refuse";
  if (!halves.some((half) => own.includes(half)))
    return halves.join() === "," || rest.includes(`=${PLACEHOLDER}/`) ? "drop" : "refuse";
  // A stranger can choose the placeholder as a password, so it vouches for nothing beside it.
  if (!filled) return "drop";
  return halves.every((half) => own.includes(half) || isName(half)) ? "pass" : "refuse";
}

/**
 * Gives the headers that may go out. A cookie that the origin did not set is dropped, since a client sends its whole
 * jar, and a page's scripts add to that.
 */
export function screenHeaders(sent: Redeemed, injection: Injection, places: Places, own: string[]): Header[] | Refusal {
  const { headers } = injection.request;
  let changes: Map<Header, Header[]> | undefined;
  let outgoing: Set<Header> | undefined;
  for (const header of sent.request.headers) {
    const { 0: name, 1: value } = header;
    if (listsSubprotocols(name) && inSubprotocols(value, places.subprotocols, own))
      return foreignCredential("subprotocol", "WebSocket subprotocol");
    if (!places.header.test(name) || injection.replaced.includes(name.toLowerCase())) continue;
    if (sent.headers.includes(header)) continue;
    outgoing ??= new Set(headers);
    const filled = !outgoing.has(header);
    const fate = fateOf(value, filled, own);
    if (fate === "pass") continue;
    const isCookie = !filled && /^cookie$/i.test(name);
    if (fate === "refuse" ? !isCookie : filled) return foreignCredential("header", `header ${name.slice(0, 64)}`);
    const isOwn = (pair: string): boolean => sent.cookies.includes(pair) || own.includes(readCookie(pair)[2]);
    const cookies = isCookie ? value.split(/; */).filter(isOwn) : [];
    changes ??= new Map();
    changes.set(header, cookies.length > 0 ? [[name, cookies.join("; ")]] : []);
  }
  return changes ? headers.flatMap((header) => changes.get(header) ?? [header]) : headers;
}
