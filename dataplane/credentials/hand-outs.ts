// Stamps what an origin hands out. Only places that its protocol fills count, since anyone can store text at an origin.
import type { Transform } from "node:stream";
import { PLACEHOLDER } from "../../crds/names.ts";
import { parseAuthority } from "../../lib/destination/host.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { formDecode } from "../../lib/fields/form.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import { DEFAULT_PORTS, formatOrigin, type RequestHead, splitTarget } from "../../lib/http/request.ts";
import { nameReadings, type Places } from "../../lib/policy/match/credential-places.ts";
import type { Stage } from "../body/stages.ts";
import { whenWhole } from "../body/when-whole.ts";
import type { ResponseHead } from "../exchange/message.ts";
import type { FieldSearch } from "./foreign-fields.ts";
import { type Digest, REALM, type Redeemed, readCookie, stamp, type Use, withoutScheme } from "./stamps.ts";

/** What the check for foreign credentials leaves for the rest of a request's way. */
export interface Screening {
  sent: Redeemed;
  search: FieldSearch;
  /** Whether the body is still to be searched, as it streams. */
  unsearched: boolean;
  /** Undefined for a host without a target, where nothing needs a stamp. */
  hostAt(endpoint: Endpoint): Host | undefined;
  /** The value of TRANSFER_HEADER for a URL. */
  transferTo(url: string, writes: boolean): string;
}

interface Host {
  places: Places;
  digest: Digest;
}

/** Shows that an app has handed this sandbox the URL, which the preset `apps` then covers. */
export const TRANSFER_HEADER = "x-tidegate-transfer";

type Json = Record<string, unknown>;

/**
 * Git LFS asks for 100 objects at a time. A longer answer passes as it is.
 * @limit requests :: An answer with hand-outs in its JSON :: {MAX_ANSWER_BYTES} :: It passes without stamps
 */
const MAX_ANSWER_BYTES = 1024 * 1024;
/** A shorter cookie is part of many a request by chance. */
const MIN_SESSION_LENGTH = 16;
const HANDING_OUT = /^(?:set-cookie|location|x-goog-upload-(?:control-)?url|www-authenticate)$/i;

const isObject = (value: unknown): value is Json => typeof value === "object" && value !== null;

/** An echo of the gate's own credential has been scrubbed, and the gate is to replace it again. */
const isScrubbed = (value: string): boolean => value.includes(PLACEHOLDER) || value.includes("********");

const stamped = ({ digest }: Host, use: Use, text: string, value = text): string =>
  value === "" || isScrubbed(value) ? text : text + stamp(digest, use, value);

function locate(
  { sent: { request }, hostAt }: Screening,
  link: string,
): (Host & { origin: string; path: string }) | undefined {
  const base = formatOrigin(request.origin) + request.target;
  const url = URL.canParse(link, base) ? new URL(link, base) : undefined;
  const scheme = url?.protocol === "http:" ? "http" : "https";
  const endpoint = url && parseAuthority(url.host, DEFAULT_PORTS[scheme]);
  const host = endpoint && hostAt(endpoint);
  return host && { ...host, origin: formatOrigin({ ...endpoint, scheme }), path: url.pathname };
}

/** An open redirect gives back whatever it was sent. */
function isReflected({ request: { target, headers }, parameters, cookies }: Redeemed, value: string): boolean {
  if (parameters.includes(value) || cookies.some((pair) => readCookie(pair)[2] === value)) return false;
  const texts = [target, ...headers.map(([, text]) => text)];
  return texts.some((text) => formDecode(formDecode(formDecode(text))).includes(formDecode(formDecode(value))));
}

function stampLink(screening: Screening, link: string, kind: "link" | "download"): string {
  const there = locate(screening, link);
  if (!there) return link;
  const { places, origin, path } = there;
  const inQuery = link.replace(/(?<=[?&])([^?&=#]+)=([^&#]*)/g, (field, name: string, text: string) => {
    const value = formDecode(text);
    const isCredential = nameReadings(formDecode(name)).some((any) => places.query.has(any));
    return isCredential && !isReflected(screening.sent, value)
      ? stamped(there, [kind, origin + path], field, value)
      : field;
  });
  const inPath = places.paths.find((any) => path.toLowerCase().startsWith(any));
  if (!inPath || isReflected(screening.sent, path.slice(inPath.length))) return inQuery;
  return inQuery.replace(/^[^?#]*/, (start) => stamped(there, [kind, origin], start, path));
}

function stampCookie({ sent, hostAt }: Screening, header: string): string {
  const { origin } = sent.request;
  const host = hostAt(origin);
  return header.replace(/^[^;=]+=[^;]*/, (pair) => {
    const [name, quote, value] = readCookie(pair);
    if (!host || (value.length >= MIN_SESSION_LENGTH && isReflected(sent, value))) return pair;
    return `${name}=${quote}${stamped(host, ["cookie", origin.host, name], value)}${quote}`;
  });
}

/** A registry names the URL that gives tokens for it. The mark lets any replica know the answer from there. */
function markRealm(screening: Screening, challenge: string): string {
  const { origin, target } = screening.sent.request;
  if (!target.startsWith("/v2/")) return challenge;
  return challenge.replace(/(?<=^bearer .*\brealm=")https?:[^"#]+(?=")/i, (realm) => {
    const there = locate(screening, realm);
    if (!there) return realm;
    const registry = formatOrigin(origin);
    const mark = stamped(there, ["realm", there.origin + there.path], encodeURIComponent(registry), registry);
    return `${realm}${realm.includes("?") ? "&" : "?"}${REALM}=${mark}`;
  });
}

/** Whether a session that the answer opens is the gate's. An anonymous one could become a stranger's by a sign-in. */
function isOurs({ sent, search }: Screening, vouched: boolean): boolean {
  const redeemed = sent.link !== undefined || sent.cookies.length + sent.parameters.length > 0;
  return (vouched || redeemed) && !search.signsIn;
}

/** `vouched` says that the request went out with a credential of the gate's, or as a judged message of MCP. */
export function stampHead<T extends ResponseHead>(head: T, screening: Screening | undefined, vouched: boolean): T {
  if (!screening || !head.headers.some(([name]) => HANDING_OUT.test(name))) return head;
  const { method } = screening.sent.request;
  const uploads = method !== "GET" && method !== "HEAD" && ![301, 302, 303].includes(head.status);
  const headers = head.headers.map((header): Header => {
    const [name, value] = header;
    if (/^www-authenticate$/i.test(name)) return [name, markRealm(screening, value)];
    if (!HANDING_OUT.test(name) || !isOurs(screening, vouched)) return header;
    if (/^set-cookie$/i.test(name)) return [name, stampCookie(screening, value)];
    return [name, stampLink(screening, value, uploads ? "link" : "download")];
  });
  return { ...head, headers };
}

/** Each action of an LFS batch has a URL, and headers that are good only there. */
function stampActions(screening: Screening, { objects }: Json): void {
  const all = (Array.isArray(objects) ? objects : []).flatMap((object) => Object.entries(object?.actions ?? {}));
  for (const [operation, action] of all) {
    if (!isObject(action) || typeof action.href !== "string" || !URL.canParse(action.href)) continue;
    const { href } = action;
    const header: Json = isObject(action.header) ? action.header : {};
    const link = stampLink(screening, href, "link");
    Object.assign(action, { href: link, header });
    const there = locate(screening, href);
    for (const [name, value] of Object.entries(header)) {
      if (typeof value === "string" && there?.places.header.test(name))
        header[name] = stamped(there, ["header", there.origin + there.path], value, withoutScheme(value));
    }
    header[TRANSFER_HEADER] = screening.transferTo(link, operation !== "download");
  }
}

function stampMembers(screening: Screening, answer: Json, fields: string[], tokensFor: string): void {
  const there = locate(screening, tokensFor);
  for (const field of fields) {
    const value = answer[field];
    if (typeof value !== "string" || !there) continue;
    answer[field] = /^(?:https?:\/)?\//.test(value)
      ? stampLink(screening, value, "link")
      : stamped(there, ["token", there.origin], value, withoutScheme(value));
  }
}

function editJson(edit: (answer: Json) => void): Transform {
  return whenWhole(MAX_ANSWER_BYTES, async (body) => {
    try {
      const answer = JSON.parse(body.toString());
      const before = JSON.stringify(answer);
      edit(answer);
      return JSON.stringify(answer) === before ? body : JSON.stringify(answer);
    } catch {
      return body;
    }
  });
}

const isLfsBatch = ({ method, target }: RequestHead, { headers }: ResponseHead): boolean =>
  method === "POST" &&
  splitTarget(target).path.endsWith("/objects/batch") &&
  valuesOf(headers, "content-type").join().startsWith("application/vnd.git-lfs+json");

/** They come after the scrubber. A token of LFS or of a registry that nobody signed in for is no stranger's. */
export function stampStages(head: ResponseHead, screening: Screening | undefined, vouched: boolean): Stage[] {
  if (!screening || head.status > 299 || screening.search.signsIn) return [];
  const { request, registry } = screening.sent;
  const stage = (edit: (answer: Json) => void): Stage[] => [{ changes: "length", stream: () => editJson(edit) }];
  if (isLfsBatch(request, head)) return stage((answer) => stampActions(screening, answer));
  if (registry) return stage((answer) => stampMembers(screening, answer, ["token", "access_token"], registry));
  const { handOuts } = screening.search.places;
  const fields = handOuts.flatMap(({ path, field }) => (path === splitTarget(request.target).path ? field : []));
  if (fields.length === 0 || !isOurs(screening, vouched)) return [];
  return stage((answer) => stampMembers(screening, answer, fields, "/"));
}
