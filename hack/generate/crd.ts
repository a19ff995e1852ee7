import { GROUP, VERSION } from "../../crds/names.ts";
import type { Schema } from "../../crds/schema.ts";

export interface ResourceType {
  kind: string;
  plural: string;
  description: string;
  /** The texts of the doc comment's tags of this name. */
  tagged(tag: string): string[];
  spec: Schema;
}

const ready = (field: string): string => `.status.conditions[?(@.type=="Ready")].${field}`;
const COMMON_COLUMNS = [
  { name: "Ready", type: "string", jsonPath: ready("status") },
  { name: "Reason", type: "string", jsonPath: ready("reason") },
  { name: "Message", type: "string", jsonPath: ready("message"), priority: 1 },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];

export function definition({ kind, plural, description, tagged, spec }: ResourceType, status: Schema): object {
  const columns = tagged("column").map((column) => {
    const [name, type, jsonPath] = column.split(" ");
    return { name, type, jsonPath };
  });
  const properties = {
    apiVersion: { description: "The version of this resource's schema.", type: "string" },
    kind: { description: "The type of this resource.", type: "string" },
    metadata: { type: "object" },
    spec: { description: "What is wanted.", ...spec },
    // The default keeps kstatus from reading a resource that the operator has not seen yet as current.
    status: { description: "What the operator has observed.", ...status, default: { observedGeneration: -1 } },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: tagged("clusterScoped").length > 0 ? "Cluster" : "Namespaced",
      names: { kind, plural, singular: kind.toLowerCase(), shortNames: tagged("shortName"), categories: ["tidegate"] },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [...columns, ...COMMON_COLUMNS],
          schema: { openAPIV3Schema: { description, type: "object", required: ["spec"], properties } },
        },
      ],
    },
  };
}
