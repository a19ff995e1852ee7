// MCP repeats parts of a message in headers, for routers. The gate judges the body, so the two must say the same.
import { isUtf8 } from "node:buffer";
import type { Header } from "../../../http/headers.ts";
import type { ParsedMessage } from "./messages.ts";

export const HEADER_MISMATCH = "header_mismatch";

// CGI and its descendants read _ in a header's name as -.
const MIRRORED = /^mcp[-_](?:(method|name)|protocol[-_](version)|param[-_](.*))$/i;

/** Undefined if the base64 form is not the one encoding of some UTF-8 text, since decoders differ on the rest. */
function decoded(value: string): string | undefined {
  const encoded = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
  const bytes = encoded === undefined ? Buffer.from(value, "latin1") : Buffer.from(encoded, "base64");
  const canonical = encoded === undefined || encoded === bytes.toString("base64");
  return canonical && isUtf8(bytes) ? bytes.toString() : undefined;
}

const lettersOf = (name: string): string => name.replace(/[-_]/g, "").toLowerCase();

/** Each argument that a header can mirror, at any depth of objects, under the letters of its name. */
function mirrorable(value: unknown, found = new Map<string, Set<unknown>>()): Map<string, Set<unknown>> {
  for (const [key, member] of value instanceof Map ? value : []) {
    if (typeof member === "object") mirrorable(member, found);
    else for (const name of [lettersOf(key), ""]) found.set(name, (found.get(name) ?? new Set()).add(member));
  }
  return found;
}

/**
 * Only the tool's schema says which argument a header mirrors, and the gate keeps no schemas. So the header must equal
 * the argument of its own name, or, if there is none, some other argument.
 */
function mirrors(found: Map<string, Set<unknown>>, name: string, text: string): boolean {
  const values = found.get(lettersOf(name)) ?? found.get("");
  const typed = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?)$/.test(text) ? JSON.parse(text) : text;
  return values !== undefined && (values.has(text) || values.has(typed));
}

/** Says which header disagrees with a message, if one does. A missing header is the server's to refuse. */
export function disagreement(headers: Header[], messages: ParsedMessage[]): string | undefined {
  for (const message of messages) {
    let found: Map<string, Set<unknown>> | undefined;
    for (const [header, value] of headers) {
      const [mirrored, field, version, parameter = ""] = MIRRORED.exec(header) ?? [];
      if (!mirrored) continue;
      const text = version ? value : decoded(value);
      let agrees = text !== undefined;
      if (version) agrees = value === (message.version ?? value);
      else if (field) agrees &&= field.toLowerCase() === "name" ? text === message.name : value === message.method;
      else {
        found ??= mirrorable(message.args?.().value);
        agrees &&= mirrors(found, parameter, text ?? "");
      }
      if (!agrees) return `the header ${header.slice(0, 64)} disagrees with the body`;
    }
  }
  return undefined;
}
