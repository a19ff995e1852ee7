// The whole schema of each kind that local mode reads.
import specs from "../../crds/generated/specs.json" with { type: "json" };
import type { Kind } from "../../crds/names.ts";
import type { Schema } from "../../crds/schema.ts";

export const CORE_KINDS = ["Secret", "Namespace", "Pod"] as const;
export type KnownKind = Kind | (typeof CORE_KINDS)[number];

export interface ManifestSchema extends Schema {
  properties?: Record<string, ManifestSchema>;
  additionalProperties?: ManifestSchema | boolean;
  items?: ManifestSchema;
  propertyNames?: ManifestSchema;
  pattern?: string;
  format?: string;
  maxLength?: number;
}

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`;
const WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

const anything: ManifestSchema = {};
const text: ManifestSchema = { type: "string" };
const matching = (pattern: string, hint: string, maxLength?: number): ManifestSchema => ({
  type: "string",
  pattern: `^${pattern}$`,
  "x-hint": hint,
  maxLength,
});
const mapOf = (keys: ManifestSchema, values: ManifestSchema): ManifestSchema => ({
  type: "object",
  propertyNames: keys,
  additionalProperties: values,
});
const partly = (properties: Record<string, ManifestSchema>): ManifestSchema => ({
  type: "object",
  properties,
  additionalProperties: true,
});

const namespaceName = matching(LABEL, "lower-case letters, digits and -, such as team-a", 63);
const objectName = matching(SUBDOMAIN, "lower-case letters, digits, - and ., such as my-shop", 253);
const qualifiedName = matching(`(${SUBDOMAIN}/)?${WORD}`, "a name such as team or example.com/team");
const secretKey = matching("[-._a-zA-Z0-9]+", "letters, digits, -, _ and ., followed by a colon and a space", 253);
const address: ManifestSchema = { type: "string", format: "ip", "x-hint": "an IP address such as 127.0.0.2" };

const UNREAD_METADATA = `generateName resourceVersion generation creationTimestamp deletionGracePeriodSeconds
  finalizers managedFields ownerReferences selfLink`.split(/\s+/);

function resource(fields: Record<string, ManifestSchema>, required: string[] = [], name = objectName): ManifestSchema {
  const metadata: ManifestSchema = {
    type: "object",
    required: ["name"],
    properties: {
      name,
      namespace: matching(`(${LABEL})?`, namespaceName["x-hint"] ?? "", 63),
      uid: text,
      deletionTimestamp: text,
      labels: mapOf(qualifiedName, matching(`(${WORD})?`, "at most 63 letters, digits, -, _ and .")),
      annotations: mapOf(text, text),
      ...Object.fromEntries(UNREAD_METADATA.map((field) => [field, anything])),
    },
  };
  return {
    type: "object",
    required: ["metadata", ...required],
    properties: { apiVersion: text, kind: text, metadata, ...fields },
  };
}

const custom = (kind: Kind): ManifestSchema => resource({ spec: specs[kind], status: anything }, ["spec"]);

export const SCHEMAS: Record<KnownKind, ManifestSchema> = {
  ExternalApp: custom("ExternalApp"),
  MCPServer: custom("MCPServer"),
  GatedActionPolicy: custom("GatedActionPolicy"),
  EgressPolicy: custom("EgressPolicy"),
  ClusterExternalApp: custom("ClusterExternalApp"),
  ClusterActionPolicy: custom("ClusterActionPolicy"),
  Secret: resource({
    type: text,
    immutable: { type: "boolean" },
    data: mapOf(secretKey, { type: "string", format: "base64", "x-hint": "base64; plain text belongs in stringData" }),
    stringData: mapOf(secretKey, text),
  }),
  Namespace: resource({ spec: anything, status: anything }, [], namespaceName),
  Pod: resource({
    spec: partly({ hostNetwork: { type: "boolean" } }),
    status: partly({ phase: text, podIP: address, podIPs: { type: "array", items: partly({ ip: address }) } }),
  }),
};

export function isNamespaceName(name: string): boolean {
  return name.length <= 63 && new RegExp(`^${LABEL}$`).test(name);
}
