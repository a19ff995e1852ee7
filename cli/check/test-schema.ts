// One test in the file that `check --tests` reads.
import { REFUSAL_CODES } from "../../lib/refusals/codes.ts";
import type { ManifestSchema } from "../manifests/schemas.ts";

const text = { type: "string", minLength: 1 } as const;
const texts: ManifestSchema = { type: "object", additionalProperties: { type: "string" } };
const refs = { type: "array", minItems: 1, items: text } as const;

export const TEST: ManifestSchema = {
  type: "object",
  required: ["request", "expect"],
  properties: {
    name: text,
    request: { ...text, description: "Write a method and a URL, such as GET https://api.github.com/user" },
    expect: { type: "string", enum: ["ALWAYS", "ASK", "DENY"], description: "Write ALWAYS, ASK or DENY" },
    action: text,
    rule: text,
    error: { type: "string", enum: REFUSAL_CODES },
    user: text,
    connected: { type: "boolean" },
    labels: texts,
    namespace: text,
    headers: texts,
    data: text,
    json: { type: "object" },
    tool: text,
    args: { type: "object" },
    graphql: text,
    variables: { type: "object" },
    push: refs,
    force: refs,
    delete: refs,
    found: texts,
    did: { type: "array", items: text },
    message: text,
  },
};
