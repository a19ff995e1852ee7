// What a browser adds to the API: a session, and the defences that a page on the web needs.

import { isIP } from "node:net";
import type { CookieSerializeOptions } from "@fastify/cookie";
import type { FastifyReply, FastifyRequest } from "fastify";
import { isSameSecret } from "../../lib/digest.ts";
import { unbracket } from "../../lib/endpoint.ts";
import { type Identity, issue, LIFETIME_MS, useUp } from "../../lib/sign-in/sign-ins.ts";
import type { Store } from "../../lib/store/store.ts";
import { ApiError } from "./errors.ts";
import { vouched } from "./vouched.ts";

export interface Site {
  store: Store;
  /** The origin at which people reach the console, if that is not the listener's own. */
  consoleUrl?: string;
}

export const CSRF_HEADER = "x-tidegate-csrf";

export const SECURITY_HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

export function originOf({ consoleUrl }: Site, request: FastifyRequest): string {
  if (!consoleUrl && vouched.has(request.raw))
    throw new ApiError("bad_request", "The console has no address to link to. Set the chart's console.url.");
  return consoleUrl ?? `${request.protocol}://${request.host}`;
}

function isLoopback(address = ""): boolean {
  return /^(::ffff:)?127\.|^::1$/.test(address);
}

/**
 * Any web page can point its own name at this machine. TLS rules that out; without it, only names that no stranger
 * controls are served. From the network, a caller with a token may use any name, such as a container's.
 */
export function checkHost({ consoleUrl }: Site, { protocol, hostname, headers, socket }: FastifyRequest): void {
  const name = hostname.toLowerCase();
  if (protocol === "https" || name === "localhost" || isIP(unbracket(name))) return;
  if (consoleUrl && name === new URL(consoleUrl).hostname) return;
  if (headers.authorization && !isLoopback(socket.localAddress)) return;
  throw new ApiError("misdirected", `Tidegate does not answer to the name ${name}. Use its address, or --console-url.`);
}

export function checkSameOrigin({ headers }: FastifyRequest): void {
  if ((headers["sec-fetch-site"] ?? "same-origin") !== "same-origin")
    throw new ApiError("forbidden", "Only the console's own pages may make this request.");
}

/** Cookies know nothing of ports, so each gate on a machine names its own. */
export function cookie(site: Site, request: FastifyRequest, purpose: string): [string, CookieSerializeOptions] {
  const origin = originOf(site, request);
  const secure = origin.startsWith("https:");
  const name = `${secure ? "__Host-" : ""}tidegate-${purpose}${/:(\d+)$/.exec(origin)?.[1] ?? ""}`;
  return [name, { path: "/", httpOnly: true, sameSite: "strict", secure }];
}

const csrfToken = ({ store }: Site, session: string): string => store.keyring.digest(["csrf", session]);

/**
 * Returns the CSRF token, which is given out this once and which reads need too. A browser sends the cookie to every
 * port of a host, also to a server that an agent has started there, so the cookie alone must be worth nothing.
 */
export async function startSession(
  site: Site,
  request: FastifyRequest,
  reply: FastifyReply,
  identity: Identity,
): Promise<string> {
  const [name, attributes] = cookie(site, request, "session");
  const previous = request.cookies[name];
  if (previous) await useUp(site.store, "session", previous);
  const { secret } = await issue(site.store, "session", identity);
  reply.setCookie(name, secret, { ...attributes, maxAge: LIFETIME_MS.session / 1000 });
  return csrfToken(site, secret);
}

/** Undefined if the request claims no session. */
export function sessionOf(site: Site, request: FastifyRequest): string | undefined {
  const session = request.cookies[cookie(site, request, "session")[0]];
  if (!session) return undefined;
  checkSameOrigin(request);
  if (isSameSecret(String(request.headers[CSRF_HEADER]), csrfToken(site, session))) return session;
  throw new ApiError("unauthenticated", "The session's CSRF token is missing or wrong. Sign in again.");
}

export async function endSession(site: Site, request: FastifyRequest, reply: FastifyReply): Promise<void> {
  const session = sessionOf(site, request);
  if (session) await useUp(site.store, "session", session);
  reply.clearCookie(...cookie(site, request, "session"));
}
