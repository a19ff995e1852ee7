import type { Header } from "../../lib/http/headers.ts";
import { NO_TRAILERS, type Response } from "./message.ts";

const STATUSES = {
  bad_request: 400,
  unidentified_sandbox: 403,
  stopped: 403,
  destination_blocked: 403,
  policy_denied: 403,
  no_active_session: 403,
  user_rejected: 403,
  approval_expired: 403,
  credential_error: 403,
  foreign_credential: 403,
  body_too_large: 403,
  proxy_authentication_required: 407,
  rate_limited: 429,
  upstream_error: 502,
  internal_error: 503,
} as const;

export type RefusalCode = keyof typeof STATUSES;

export const REFUSAL_CODES = Object.keys(STATUSES);

export interface Refusal {
  kind: "refusal";
  code: RefusalCode;
  status: number;
  /** One word for the log. */
  detail?: string;
  /** For the agent: what happened, whether a retry helps, and what to tell its user. */
  message: string;
  /** In how many seconds a retry may pass. */
  retryAfter?: number;
}

/** The client has gone, so there is nobody to answer. */
export const LEFT = { kind: "left" } as const;

/** Why a request goes no further. */
export type Stop = Refusal | typeof LEFT;

export function refuse(code: RefusalCode, detail: string | undefined, message: string, status?: number): Refusal {
  return { kind: "refusal", code, status: status ?? STATUSES[code], detail, message };
}

export function badRequest(detail: string, why: string): Refusal {
  return refuse(
    "bad_request",
    detail,
    `Tidegate did not send this request, because ${why}. Change it before you retry.`,
  );
}

export const INTERNAL_ERROR = refuse(
  "internal_error",
  undefined,
  "Tidegate failed while it handled this request. Retry in a moment; if it goes on, tell your user that the gate is not working.",
);

/** For a request whose client is still connected, but has cancelled its call or cut its body short. */
export const CANCELLED = refuse("bad_request", "cancelled", "The client withdrew this request, so it was not sent.");

/** Carries a refusal out of a place that can only fail, such as a dial or a stream. */
export class RefusalError extends Error {
  readonly code: RefusalCode;
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.message);
    this.code = refusal.code;
    this.refusal = refusal;
  }
}

export function enforce(refusal: Refusal | undefined): void {
  if (refusal) throw new RefusalError(refusal);
}

export const refusalJson = ({ code, message }: Refusal): string => JSON.stringify({ error: code, message });

/** A protocol whose clients would not show the usual body gives its own. */
export function refusalResponse(refusal: Refusal, text = `${refusalJson(refusal)}\n`): Response<Buffer> {
  const content = Buffer.from(text);
  const headers: Header[] = [
    ["Content-Type", "application/json"],
    ["Content-Length", String(content.length)],
    ["Cache-Control", "no-store"],
    ["X-Tidegate-Error", refusal.code],
  ];
  if (refusal.retryAfter) headers.push(["Retry-After", String(refusal.retryAfter)]);
  if (refusal.status === 407) headers.push(["Proxy-Authenticate", 'Basic realm="Tidegate"']);
  return { status: refusal.status, headers, body: { content, trailers: NO_TRAILERS } };
}
