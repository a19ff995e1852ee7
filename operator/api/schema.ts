import { ApiError } from "./errors.ts";

export const TEXT = { type: "string", maxLength: 1024 };

/** `description` is what a caller is told that the text must be. */
export const matching = (pattern: string, description: string): object => ({ type: "string", pattern, description });
export const cursorLike = (pattern: string): object => matching(`^(${pattern})?$`, "the `next` of an earlier page");

export const NAME = matching(
  String.raw`^[^\p{Cc}\p{Cs}]{1,253}$`,
  "a string of 1 to 253 characters, none of them a control character",
);

export const LIMIT = matching("^([1-9][0-9]?|1[0-9][0-9]|200)$", "a number from 1 to 200");

export const TIME = {
  type: "string",
  format: "date-time",
  description: "a time such as 2030-01-31T12:00:00Z, in the years 1970 to 9999",
};

export function parseLimit(text = "50"): number {
  return Number(text);
}

/** Reads a TIME. Its format also allows leap seconds, which Date cannot read, and years that the database cannot. */
export function parseTime(text: string | null | undefined, place: string): Date | undefined {
  if (!text) return undefined;
  const time = new Date(text);
  if (time.getUTCFullYear() >= 1970 && time.getUTCFullYear() <= 9999) return time;
  throw new ApiError("bad_request", `${place} must be ${TIME.description}.`);
}

/** The JSON Schema of an object with these fields and no others. */
export function object(properties: Record<string, object>, required: string[] = []): object {
  return { type: "object", properties, required, additionalProperties: false };
}
