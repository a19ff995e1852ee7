// The Kubernetes objects that Tidegate touches, with only the fields that it uses.
import type { V1Secret } from "@kubernetes/client-node";
import type { ObjectMeta } from "../../crds/common.ts";
import { API_VERSION, type Kind, PLURALS } from "../../crds/names.ts";

export interface KubeObject {
  metadata: ObjectMeta;
}

/** Its `data` is in base64. */
export type Secret = KubeObject & Pick<V1Secret, "type" | "immutable" | "data">;

/** A type of object, and where the API server keeps it. */
export interface Collection {
  apiVersion: string;
  kind: string;
  plural: string;
}

const collection = (apiVersion: string, kind: string): Collection => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
});

export const CONFIG_MAPS = collection("v1", "ConfigMap");
export const EVENTS = collection("v1", "Event");
export const LIMIT_RANGES = collection("v1", "LimitRange");
export const NAMESPACES = collection("v1", "Namespace");
export const NODES = collection("v1", "Node");
export const PODS = collection("v1", "Pod");
export const SECRETS = collection("v1", "Secret");
export const SERVICES = collection("v1", "Service");
export const LEASES = collection("coordination.k8s.io/v1", "Lease");
export const SERVICE_CIDRS = collection("networking.k8s.io/v1", "ServiceCIDR");
export const TOKEN_REVIEWS = collection("authentication.k8s.io/v1", "TokenReview");
export const ACCESS_REVIEWS = collection("authorization.k8s.io/v1", "SubjectAccessReview");

export function collectionOf(kind: Kind): Collection {
  return { apiVersion: API_VERSION, kind, plural: PLURALS[kind] };
}

export interface Place {
  namespace?: string;
  name?: string;
}

export function pathOf({ apiVersion, plural }: Collection, { namespace, name }: Place = {}): string {
  const steps = [...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])];
  return `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}/${steps.map(encodeURIComponent).join("/")}`;
}

/** What a cache needs of any object. The rest of the metadata is as large as a tenant likes. */
export function identityOf<M extends ObjectMeta>(
  metadata: M,
): Pick<M, "namespace" | "name" | "uid" | "resourceVersion"> {
  const { namespace, name, uid, resourceVersion } = metadata;
  return { namespace, name, uid, resourceVersion };
}

/** On everything that the operator creates. */
export const MANAGED = { "app.kubernetes.io/managed-by": "tidegate" } as const;

export function secretData(values: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([key, text]) => [key, Buffer.from(text).toString("base64")]));
}

export function secretValues({ data = {} }: Secret): Record<string, string> {
  return Object.fromEntries(Object.entries(data).map(([key, bytes]) => [key, Buffer.from(bytes, "base64").toString()]));
}
