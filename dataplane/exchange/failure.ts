import { type Endpoint, formatEndpoint } from "../../lib/endpoint.ts";
import type { Log } from "../../lib/log.ts";
import type { SystemCode } from "../../lib/refusals/codes.ts";
import type { Body } from "./message.ts";
import { INTERNAL_ERROR, type Refusal, RefusalError, refuse } from "./refusal.ts";

const codeOf = (error: unknown): SystemCode | "failed" => (error as { code?: SystemCode }).code ?? "failed";

/** The connection was never made, so the origin has seen nothing of the request. */
export class DialError extends Error {
  readonly stage: "connect" | "tls";
  readonly code: string;

  constructor(stage: "connect" | "tls", cause: NodeJS.ErrnoException) {
    super(`${stage} failed`, { cause });
    this.stage = stage;
    this.code = cause.code ?? "failed";
  }
}

const PARENT_FAULTS = {
  parent_unreachable: "it cannot be reached",
  parent_untrusted: "its certificate cannot be verified",
  parent_login: "it wants a login, or has rejected the gate's",
  parent_denied: "it does not allow that",
  parent_failed: "it could not get there",
};

/** The parent proxy has given no way to the origin. The message is a clause that holds none of its own words. */
export class ParentError extends DialError {
  declare readonly code: keyof typeof PARENT_FAULTS;

  constructor(code: keyof typeof PARENT_FAULTS, sign: string) {
    super("connect", Object.assign(new Error(sign), { code }));
    this.message = `${PARENT_FAULTS[code]} (${sign})`;
  }
}

/** Never a 407, which the client would take for the gate's own. */
function parentRefusal(where: string, { code, message }: ParentError): Refusal {
  const what = `Tidegate did not reach ${where} through its parent proxy, because ${message}. Nothing was sent.`;
  if (code === "parent_denied")
    return refuse("destination_blocked", code, `${what} A retry will not help. If you need it, tell your user.`);
  const advice = code === "parent_failed" ? "Check the name; a retry may help." : "If it goes on, tell your user.";
  return refuse("upstream_error", code, `${what} ${advice}`);
}

/** The origin answered, in a way that the gate may not pass on. The message says why, and quotes nothing. */
export class UnreadableResponse extends Error {}

/** The origin may have dropped an idle connection just as the request went out on it. */
export class StaleConnection extends Error {
  readonly code = "ECONNRESET";
}

/** The origin provably did not process the request: it has said so, or the request was never written. */
export class Unprocessed extends Error {
  /** The request's body from its start, unless some of it is lost. */
  readonly body?: Body;
  /** Whether the origin has only run out of room on the connection, and is serving other requests. */
  readonly displaced: boolean;

  constructor(body: Body | undefined, displaced = false) {
    super("the request was not processed");
    this.body = body;
    this.displaced = displaced;
  }
}

export const connectionReset = (): Error => Object.assign(new Error("it was cut off"), { code: "ECONNRESET" });

/** Only an error's code is repeated, since its message could quote the request with its credential. */
export function upstreamRefusal(origin: Endpoint, error: unknown): Refusal {
  if (error instanceof RefusalError) return error.refusal;
  const where = formatEndpoint(origin);
  if (error instanceof ParentError) return parentRefusal(where, error);
  if (error instanceof UnreadableResponse) {
    const message = `${where} answered, but Tidegate withheld the answer, because ${error.message}. The request itself was carried out, so do not simply repeat it.`;
    return refuse("upstream_error", "unreadable_response", message);
  }
  if (error instanceof Unprocessed) {
    const message = `${where} did not accept the request, so it was not carried out. It is safe to send it again.`;
    return refuse("upstream_error", "not_processed", message);
  }
  const code = codeOf(error);
  if (!(error instanceof DialError)) {
    const message = `The connection to ${where} failed before a whole answer came (${code}). The request may have been carried out; check before you repeat it.`;
    return refuse("upstream_error", code, message);
  }
  const status = code === "ETIMEDOUT" ? 504 : 502;
  const message =
    error.stage === "tls" && !["ETIMEDOUT", "ECONNRESET"].includes(code)
      ? `Tidegate could not set up verified TLS with ${where} (${code}), so nothing was sent. If the origin's certificate is from a private CA, tell your user that the gate must be told to trust it.`
      : `Tidegate could not connect to ${where} (${code}), so nothing was sent. A retry may help.`;
  return refuse("upstream_error", code, message, status);
}

/** An error's message may quote a request, so only its kind and place are logged. */
export function logFailure(log: Log, error: unknown): void {
  const { name, code, stack = "" } = error as NodeJS.ErrnoException;
  const frames = stack.split("\n").filter((line) => /^ {4}at .*:\d+:\d+\)?$/.test(line));
  log.error({ event: "gate_failed", error: name, code, at: frames.slice(0, 5).map((line) => line.trim()) });
}

/** An exception in any phase refuses the request. */
export function refusalFor(log: Log, error: unknown): Refusal {
  if (error instanceof RefusalError) return error.refusal;
  logFailure(log, error);
  return INTERNAL_ERROR;
}
