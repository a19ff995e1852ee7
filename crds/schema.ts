/** The part of OpenAPI v3 that Tidegate's CRDs use. */
export interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  "x-kubernetes-validations"?: { rule: string; message: string }[];
  "x-kubernetes-list-type"?: string;
  "x-kubernetes-list-map-keys"?: string[];
  /** What a value that fails `pattern` should look like. For offline validation only. */
  "x-hint"?: string;
  /** Paragraphs for the manual's reference only. */
  "x-remarks"?: string[];
}
