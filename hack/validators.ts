// The code that checks each schema of local mode. Compiling it at each start was a third of `check`'s time.
import { _, Ajv, type ValidateFunction } from "ajv";
import standalone from "ajv/dist/standalone/index.js";
import { TEST } from "../cli/check/test-schema.ts";
import { FORMATS } from "../cli/manifests/formats.ts";
import { type ManifestSchema, SCHEMAS } from "../cli/manifests/schemas.ts";

/** In Kubernetes, an object has only the fields that its schema lists. */
function closed(schema: ManifestSchema): ManifestSchema {
  const { properties, items, additionalProperties } = schema;
  if (items) return { ...schema, items: closed(items) };
  if (typeof additionalProperties === "object")
    return { ...schema, additionalProperties: closed(additionalProperties) };
  if (!properties) return schema;
  const entries = Object.entries(properties).map(([name, property]) => [name, closed(property)]);
  return { additionalProperties: false, ...schema, properties: Object.fromEntries(entries) };
}

const ajv = new Ajv({
  code: { source: true, formats: _`require("./formats.ts").FORMATS` },
  allErrors: true,
  useDefaults: true,
  verbose: true,
  strict: false,
  validateSchema: false,
  formats: FORMATS,
});

export const validatorOf = (schema: ManifestSchema): ValidateFunction => ajv.compile(closed(schema));

/** V8 compiles a function along with its file only if it is in parentheses, and Node's code cache holds nothing else. */
function moduleOf(schema: ManifestSchema): string {
  const [, constants, validate] =
    /(const schema\d+ = .*)(function validate\d+\(.*)$/s.exec(standalone.default(ajv, validatorOf(schema))) ?? [];
  if (!validate) throw new Error("ajv has changed the form of its code");
  return `"use strict";${constants}module.exports = (${validate});`;
}

/** CommonJS modules by name, which stand in cli/manifests/. */
export function validators(): Record<string, string> {
  const all = Object.entries({ ...SCHEMAS, Test: TEST });
  return Object.fromEntries(all.map(([name, schema]) => [name, moduleOf(schema)]));
}
