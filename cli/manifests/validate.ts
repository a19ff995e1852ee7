// Validates as an API server does: drop nulls, apply defaults, check the structure, then run the CEL rules.

import { parse } from "@marcbachmann/cel-js";
import type { ValidateFunction } from "ajv";
import { memoize } from "../../lib/memoize.ts";
import { requireNamed } from "../../lib/package.ts";
import type { FieldPath } from "../../lib/policy/model/problem.ts";
import { type Fault, schemaFaults } from "./schema-faults.ts";
import { type KnownKind, type ManifestSchema, SCHEMAS } from "./schemas.ts";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function fieldSchema(
  { properties = {}, additionalProperties }: ManifestSchema,
  key: string,
): ManifestSchema | undefined {
  if (Object.hasOwn(properties, key)) return properties[key];
  return typeof additionalProperties === "object" ? additionalProperties : undefined;
}

/** A copy, so that defaults never reach another use of the same anchor. A null in a list stays, and is an error. */
function withoutNulls(value: unknown, schema: ManifestSchema | undefined): unknown {
  if (!schema) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, schema.items));
  if (!isRecord(value)) return value;
  const kept = Object.entries(value).flatMap(([key, field]) => {
    const known = fieldSchema(schema, key);
    if (field !== null || !known) return [[key, withoutNulls(field, known)]];
    // The maps of the built-in types (labels, a Secret's data) read null as an empty string.
    return schema.propertyNames ? [[key, ""]] : [];
  });
  return Object.fromEntries(kept);
}

/** cel-js cannot read a plain object that has a key named constructor. */
function celValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(celValue);
  if (isRecord(value)) return new Map(Object.entries(value).map(([key, field]) => [key, celValue(field)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

function* repeatedKeys(items: Record<string, unknown>[], key: string, path: FieldPath): Generator<Fault> {
  for (const [index, item] of items.entries()) {
    const first = items.findIndex((other) => other[key] === item[key]);
    if (first === index) continue;
    const message = `repeats the ${key} of ${path.at(-1)}[${first}]; rename one, or merge the two`;
    yield { reason: "Duplicate", path: [...path, index, key], message };
  }
}

const programOf = memoize(({ rule }: { rule: string }) => parse(rule));

function addBrokenRules(value: unknown, schema: ManifestSchema | undefined, path: FieldPath, faults: Fault[]): void {
  if (!schema) return;
  let self: unknown;
  for (const validation of schema["x-kubernetes-validations"] ?? []) {
    const { rule, message } = validation;
    // A rule about oldSelf judges an update, and a file has no earlier version.
    if (rule.includes("oldSelf")) continue;
    self ??= celValue(value);
    if (!programOf(validation)({ self })) faults.push({ reason: "Invalid", path, message });
  }
  if (Array.isArray(value)) {
    for (const key of schema["x-kubernetes-list-map-keys"] ?? [])
      for (const fault of repeatedKeys(value, key, path)) faults.push(fault);
    value.forEach((item, index) => {
      addBrokenRules(item, schema.items, [...path, index], faults);
    });
  } else if (isRecord(value)) {
    for (const key of Object.keys(value)) addBrokenRules(value[key], fieldSchema(schema, key), [...path, key], faults);
  }
}

/** Fills in the defaults, and checks the structure. Unlike in a resource, an empty value is a mistake. */
export function faultsUnder(name: KnownKind | "Test", schema: ManifestSchema, value: unknown): Fault[] {
  // hack/validators.ts writes these.
  const isValid = requireNamed<ValidateFunction>(`#validators/${name}`);
  return isValid(value) ? [] : schemaFaults(isValid.errors ?? [], schema, value, name === "Secret");
}

/** The resource with its defaults, which has its kind's type if there are no faults. */
export function validate(kind: KnownKind, written: unknown): { resource: unknown; faults: Fault[] } {
  const resource = withoutNulls(written, SCHEMAS[kind]);
  const faults = faultsUnder(kind, SCHEMAS[kind], resource);
  if (faults.length === 0) addBrokenRules(resource, SCHEMAS[kind], [], faults);
  return { resource, faults };
}
