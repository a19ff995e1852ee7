export const TEXT = { type: "string", maxLength: 1024 };

/** The JSON Schema of an object with these fields and no others. */
export function object(properties: Record<string, object>, required: string[] = []): object {
  return { type: "object", properties, required, additionalProperties: false };
}
