import type { Header } from "../../lib/http/headers.ts";
import { type DetailOf, helpFor, REFUSALS, type RefusalCode } from "../../lib/refusals/codes.ts";
import { NO_TRAILERS, type Response } from "./message.ts";

export interface Refusal {
  kind: "refusal";
  code: RefusalCode;
  status: number;
  /** One word for the log. */
  detail?: DetailOf;
  /** For the agent: what happened, whether a retry helps, and what to tell its user. */
  message: string;
  /** In how many seconds a retry may pass. */
  retryAfter?: number;
}

/** The client has gone, so there is nobody to answer. */
export const LEFT = { kind: "left" } as const;

/** Why a request goes no further. */
export type Stop = Refusal | typeof LEFT;

export function refuse<Code extends RefusalCode>(
  code: Code,
  detail: DetailOf<NoInfer<Code>> | undefined,
  message: string,
  status?: number,
): Refusal {
  return { kind: "refusal", code, status: status ?? REFUSALS[code].status, detail, message };
}

export function badRequest(detail: DetailOf<"bad_request">, why: string): Refusal {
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
    ["X-Tidegate-Help", helpFor(refusal.code)],
  ];
  if (refusal.retryAfter) headers.push(["Retry-After", String(refusal.retryAfter)]);
  if (refusal.status === 407) headers.push(["Proxy-Authenticate", 'Basic realm="Tidegate"']);
  return { status: refusal.status, headers, body: { content, trailers: NO_TRAILERS } };
}
