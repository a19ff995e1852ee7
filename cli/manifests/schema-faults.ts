// ajv's errors as advice. No message repeats a value, which may be a secret in any kind of resource.
import type { ErrorObject } from "ajv";
import { nearest } from "../../lib/policy/model/nearest.ts";
import type { FieldPath } from "../../lib/policy/model/problem.ts";
import type { ManifestSchema } from "./schemas.ts";

export interface Fault {
  reason: string;
  path: FieldPath;
  /** The path to print, where it is shorter than the one that finds the line. */
  shown?: FieldPath;
  message: string;
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  integer: "a whole number, without quotes",
  boolean: "true or false, without quotes",
  array: "a list, such as [a, b]",
  object: "a map of keys and values",
};

function pathOf(pointer: string, resource: unknown): FieldPath {
  let parent = resource;
  return pointer
    .split("/")
    .slice(1)
    .map((escaped) => {
      const key = escaped.replaceAll("~1", "/").replaceAll("~0", "~");
      const step = Array.isArray(parent) ? Number(key) : key;
      parent = (parent as Record<string, unknown>)[key];
      return step;
    });
}

function wrongType(wanted: string, value: unknown, { required, properties }: ManifestSchema): string {
  const names = required ?? (properties && Object.keys(properties).slice(0, 1));
  const example = names ? `, such as {${names.map((name) => `${name}: …`).join(", ")}}` : "";
  const needed = `must be ${TYPE_NAMES[wanted]}${example}`;
  if (value === null) return `is empty, but ${needed}`;
  if (wanted !== "string") return needed;
  if (Array.isArray(value)) return `${needed}, not a list`;
  return `${needed}, but YAML reads it as a ${typeof value === "object" ? "map" : typeof value}; put it in quotes`;
}

function adviceOn({ keyword, params, data, message, parentSchema }: ErrorObject): string {
  const { limit } = params;
  const schema = parentSchema as ManifestSchema;
  switch (keyword) {
    case "type":
      return wrongType(params.type, data, schema);
    case "enum": {
      const guess = nearest(String(data).normalize("NFKC"), params.allowedValues);
      return `must be one of ${params.allowedValues.join(", ")}${guess ? `; did you mean ${guess}?` : ""}`;
    }
    case "pattern":
    case "format":
      return `must be ${schema["x-hint"] ?? `text that matches ${schema.pattern}`}`;
    case "minLength":
    case "minItems":
      return "must not be empty";
    case "maxLength":
      return `is too long; the limit is ${limit} characters`;
    case "maxItems":
    case "maxProperties":
      return `has too many entries; the limit is ${limit}`;
    case "minimum":
      return `must be at least ${limit}`;
    case "maximum":
      return `must be at most ${limit}`;
    default:
      return message ?? "is not valid";
  }
}

/** Where a field belongs that is one level too shallow, or too deep. */
function misplaced(name: string, path: FieldPath, root: ManifestSchema): string | undefined {
  const chain = [root];
  for (const step of path)
    chain.unshift((typeof step === "number" ? chain[0]?.items : chain[0]?.properties?.[step]) ?? {});
  const takes = ({ properties = {} }: ManifestSchema = {}): boolean => Object.hasOwn(properties, name);
  const [here, ...outer] = chain;
  const inner = Object.entries(here?.properties ?? {}).find(([, child]) => takes(child) || takes(child.items));
  if (inner) return `it belongs under ${inner[0]}, so indent it further`;
  return outer.some(takes) ? "it belongs further out, so indent it less" : undefined;
}

/** In a Secret, a key that is out of place may be a piece of a value, so `secret` leaves it unnamed. */
export function schemaFaults(errors: ErrorObject[], root: ManifestSchema, resource: unknown, secret: boolean): Fault[] {
  const faults = new Map<string, Fault>();
  const misspelt = new Set<string>();
  const add = (fault: Fault): void => {
    const key = JSON.stringify(fault.path);
    if (!faults.has(key)) faults.set(key, fault);
  };

  for (const error of errors) {
    const path = pathOf(error.instancePath, resource);
    const properties = (error.parentSchema as ManifestSchema).properties ?? {};
    if (error.keyword === "additionalProperties") {
      const name: string = error.params.additionalProperty;
      const guess = nearest(name, Object.keys(properties));
      if (guess) misspelt.add(JSON.stringify([...path, guess]));
      const hint = guess ? `did you mean ${guess}?` : misplaced(name, path, root);
      const advice = hint ?? `the fields here are ${Object.keys(properties).join(", ")}`;
      const shown = secret && !hint ? path : undefined;
      add({ reason: "UnknownField", path: [...path, name], shown, message: `unknown field; ${advice}` });
    } else if (error.keyword === "required") {
      const name: string = error.params.missingProperty;
      const { description } = properties[name] ?? {};
      add({
        reason: "Required",
        path: [...path, name],
        message: `is required${description ? `. ${description}` : ""}`,
      });
    } else if (error.propertyName !== undefined) {
      add({ reason: "Invalid", path: [...path, error.propertyName], shown: path, message: `a key ${adviceOn(error)}` });
    } else if (error.keyword !== "propertyNames") add({ reason: "Invalid", path, message: adviceOn(error) });
  }
  return [...faults]
    .filter(([key, { reason }]) => reason !== "Required" || !misspelt.has(key))
    .map(([, fault]) => fault);
}
