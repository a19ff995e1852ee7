import type { FastifyError, FastifyReply, FastifyRequest, FastifySchemaValidationError } from "fastify";
import { InvalidEntry } from "../../lib/inject/parse.ts";
import { TooManyStops } from "../../lib/stops/stored-stops.ts";

const STATUS = {
  /** The message names the field. */
  bad_request: 400,
  /** A link or the identity provider's answer was not accepted. */
  sign_in_failed: 400,
  /** There is no valid token or session. */
  unauthenticated: 401,
  /** The caller lacks the permission, or is a sandbox. */
  forbidden: 403,
  /** The rule names other approvers. */
  not_approver: 403,
  /** The namespace has stored as much as it may. */
  quota_exceeded: 403,
  /** There is no such route, object or enabled namespace. */
  not_found: 404,
  /** Another decision won, or the approval expired. */
  already_decided: 409,
  /** The grant would release an approval that `releases` does not name. Nothing was decided. */
  preview_outdated: 409,
  /** Running pods of different users have that sandbox id. */
  ambiguous_sandbox: 409,
  /** The pod still has the stop label. Remove that first. */
  labelled: 409,
  /** The target is closed, or takes no such credential. The message says which. */
  not_connectable: 409,
  /** The whole body was dropped after the decision. */
  body_gone: 410,
  /** The body is over the route's limit. */
  body_too_large: 413,
  /** The body is not `application/json`. */
  unsupported_media_type: 415,
  /** Without TLS, the `Host` must be an address, `localhost` or the host of `--console-url`. */
  misdirected: 421,
  /** An action is not `grantable`. The approval is still pending. */
  not_grantable: 422,
  /** The caller has too many requests waiting, or too many streams. */
  rate_limited: 429,
  /** An OAuth provider failed or refused. */
  provider_error: 502,
  /** The database or Kubernetes did not answer. Try again. */
  unavailable: 503,
} as const;

/** A refusal whose message is meant for the caller. */
export class ApiError extends Error {
  readonly code: keyof typeof STATUS;

  constructor(code: keyof typeof STATUS, message: string) {
    super(message);
    this.code = code;
  }
}

/** The refusal for an error that is the caller's fault, or undefined if the fault is ours. */
export function refusalFor(error: FastifyError, request: FastifyRequest): ApiError | undefined {
  if (error instanceof ApiError) return error;
  if (error instanceof InvalidEntry) return new ApiError("bad_request", error.message);
  if (error instanceof TooManyStops) return new ApiError("quota_exceeded", error.message);
  if (error.statusCode === 413)
    return new ApiError("body_too_large", `A body may hold ${request.routeOptions.bodyLimit} bytes.`);
  if (error.statusCode === 415)
    return new ApiError("unsupported_media_type", "Send the body as JSON, with Content-Type: application/json.");
  return error.statusCode && error.statusCode < 500 ? new ApiError("bad_request", error.message) : undefined;
}

export function sendError(reply: FastifyReply, { code, message }: ApiError): void {
  if (code === "unauthenticated") reply.header("www-authenticate", 'Bearer realm="tidegate"');
  if (code === "rate_limited") reply.header("retry-after", "1");
  reply.code(STATUS[code]).send({ error: code, message });
}

/** Says which field is wrong. A schema's `description` says what a `pattern` or `format` wants. */
export function describeInvalid([fault]: FastifySchemaValidationError[], part: string): Error {
  const { keyword, instancePath = "", params = {}, message } = fault ?? {};
  const { parentSchema } = fault as { parentSchema?: { description?: string } };
  const place = (part === "querystring" ? "query" : part) + instancePath.replaceAll("/", ".");
  if (keyword === "additionalProperties")
    return new Error(`${place} has an unknown field, ${JSON.stringify(params.additionalProperty)}.`);
  if (keyword === "enum") return new Error(`${place} must be one of ${(params.allowedValues as string[]).join(", ")}.`);
  return new Error(`${place} ${parentSchema?.description ? `must be ${parentSchema.description}` : message}.`);
}
