import type { FastifyError, FastifyReply, FastifyRequest, FastifySchemaValidationError } from "fastify";
import { InvalidEntry } from "../../lib/inject/parse.ts";
import { TooManyStops } from "../../lib/stops/stored-stops.ts";

const STATUS = {
  bad_request: 400,
  sign_in_failed: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_approver: 403,
  quota_exceeded: 403,
  not_found: 404,
  already_decided: 409,
  preview_outdated: 409,
  ambiguous_sandbox: 409,
  labelled: 409,
  not_connectable: 409,
  body_gone: 410,
  body_too_large: 413,
  unsupported_media_type: 415,
  misdirected: 421,
  not_grantable: 422,
  rate_limited: 429,
  provider_error: 502,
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
