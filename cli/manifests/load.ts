import { basename } from "node:path";
import type { ClusterActionPolicy } from "../../crds/cluster-action-policy.ts";
import type { ClusterExternalApp } from "../../crds/cluster-external-app.ts";
import type { ObjectMeta } from "../../crds/common.ts";
import type { EgressPolicy } from "../../crds/egress-policy.ts";
import type { ExternalApp } from "../../crds/external-app.ts";
import type { GatedActionPolicy } from "../../crds/gated-action-policy.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import { isClusterScoped } from "../../crds/names.ts";
import { memoize } from "../../lib/memoize.ts";
import type { SecretData } from "../../lib/policy/compile/secret.ts";
import { type FieldPath, fieldName } from "../../lib/policy/model/problem.ts";
import type { Pod } from "../../lib/sandbox/sandbox.ts";
import { type Diagnostic, formatPlace, inFileOrder, isError, type Place } from "./diagnostic.ts";
import { parseDocuments, type SourceDocument } from "./documents.ts";
import type { ManifestFile } from "./files.ts";
import { recognise } from "./kinds.ts";
import type { Fault } from "./schema-faults.ts";
import type { KnownKind } from "./schemas.ts";
import { withInvisibleCause } from "./syntax.ts";
import { isRecord, validate } from "./validate.ts";

export interface NamedSecret extends SecretData {
  namespace: string;
  name: string;
}

export type PodManifest = Omit<Pod, "metadata"> & { metadata: ObjectMeta & { namespace: string } };

/** Valid resources, with their defaults and namespaces filled in. */
export interface Manifests {
  apps: ExternalApp[];
  servers: MCPServer[];
  policies: GatedActionPolicy[];
  egressPolicies: EgressPolicy[];
  sharedApps: ClusterExternalApp[];
  floors: ClusterActionPolicy[];
  secrets: NamedSecret[];
  /** Only those with an address. */
  pods: PodManifest[];
  namespaces: ObjectMeta[];
  /** Where each resource's fields are written, by `resourceName`. */
  places: Map<string, (path: FieldPath) => Place>;
  errors: Diagnostic[];
  /** About files that add less than they seem to. */
  warnings: Diagnostic[];
}

interface Written {
  metadata: ObjectMeta;
  data?: Record<string, string>;
  stringData?: Record<string, string>;
}

const RESOURCE_FIELD = /^(apiVersion|kind|metadata|spec|items)$/i;

export function resourceName(kind: string, { namespace, name }: { namespace?: string; name: string }): string {
  return `${kind} ${namespace && !isClusterScoped(kind) ? `${namespace}/` : ""}${name}`;
}

function secretOf({ metadata, data = {}, stringData }: Written): NamedSecret {
  const decoded = Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]);
  const { name, namespace = "", labels = {} } = metadata;
  return { name, namespace, labels, data: { ...Object.fromEntries(decoded), ...stringData } };
}

function keep(manifests: Manifests, kind: KnownKind, resource: Written): void {
  if (kind === "ExternalApp") manifests.apps.push(resource as ExternalApp);
  else if (kind === "MCPServer") manifests.servers.push(resource as MCPServer);
  else if (kind === "GatedActionPolicy") manifests.policies.push(resource as GatedActionPolicy);
  else if (kind === "EgressPolicy") manifests.egressPolicies.push(resource as EgressPolicy);
  else if (kind === "ClusterExternalApp") manifests.sharedApps.push(resource as ClusterExternalApp);
  else if (kind === "ClusterActionPolicy") manifests.floors.push(resource as ClusterActionPolicy);
  else if (kind === "Secret") manifests.secrets.push(secretOf(resource));
  else if (kind === "Pod") manifests.pods.push(resource as PodManifest);
  else manifests.namespaces.push(resource.metadata);
}

/** Such as a package.json, a values.yaml or a list of tests beside the manifests. */
function isForeign({ value }: SourceDocument): boolean {
  return [value].flat().every((item) => isRecord(item) && !Object.keys(item).some((key) => RESOURCE_FIELD.test(key)));
}

export function diagnosticOf({ placeOf }: SourceDocument, fault: Fault, resource?: string): Diagnostic {
  const { reason, path, shown = path, message } = fault;
  return { severity: "error", reason, ...placeOf(path), resource, field: fieldName(shown) || undefined, message };
}

/** A start reads its files up to three times: for --with, for the registries, and for the plan. */
const documentsOf = memoize(parseDocuments);
const validated = memoize((value: { kind: KnownKind }) => validate(value.kind, value));

function addResource(manifests: Manifests, kind: KnownKind, document: SourceDocument, namespace: string): Diagnostic[] {
  const shared = validated(document.value as { kind: KnownKind });
  const written = { ...(shared.resource as Written) };
  const faults = [...shared.faults];
  const { metadata } = written;
  let name: string = kind;
  if (!faults.some(({ path }) => path[0] === "metadata") && metadata?.name) {
    const namespaced = !isClusterScoped(kind) && kind !== "Namespace";
    written.metadata = { ...metadata, namespace: namespaced ? metadata.namespace || namespace : undefined };
    name = resourceName(kind, written.metadata);
  }

  const earlier = manifests.places.get(name)?.(["metadata", "name"]);
  if (earlier) {
    const message = `is also defined at ${formatPlace(earlier)}; rename or remove one`;
    faults.push({ reason: "Duplicate", path: ["metadata", "name"], message });
  }
  const { spec } = document.value as { spec?: unknown };
  const auditOnly = (kind.endsWith("ActionPolicy") && !earlier && isRecord(spec) && spec.mode === "Audit") || undefined;
  if (faults.length === 0 || (auditOnly && name !== kind)) manifests.places.set(name, document.placeOf);
  if (faults.length === 0) keep(manifests, kind, written);
  return faults.map((fault) => ({ ...diagnosticOf(document, fault, name), auditOnly }));
}

/** Adds what is valid in a document, and returns what is not. */
function addDocument(manifests: Manifests, document: SourceDocument, namespace: string): Diagnostic[] {
  const { value, placeOf } = document;
  const refusal = (reason: string, path: FieldPath, message: string): Diagnostic[] => [
    diagnosticOf(document, { reason, path, message }),
  ];
  if (Array.isArray(value) && value.some((item) => item?.kind)) {
    return refusal("NotAResource", [], "a bare list is no resource; make it the items of a `kind: List`");
  }
  if (!isRecord(value) || isForeign(document)) {
    return refusal(
      "NotAResource",
      [],
      "not a Kubernetes resource: it needs apiVersion, kind and metadata, in UTF-8 text",
    );
  }
  const recognition = recognise(value);
  switch (recognition.is) {
    case "unrelated":
      return [];
    case "mistaken":
      return refusal("UnknownKind", [recognition.field], recognition.message);
    case "list":
      if (!Array.isArray(value.items)) return refusal("Invalid", ["items"], "must be a list");
      return value.items.flatMap((item, index) =>
        addDocument(manifests, { value: item, placeOf: (path) => placeOf(["items", index, ...path]) }, namespace),
      );
    case "known": {
      const addressed = isRecord(value.status) && (value.status.podIP || value.status.podIPs);
      return recognition.kind === "Pod" && !addressed
        ? []
        : addResource(manifests, recognition.kind, document, namespace);
    }
  }
}

/** A file that a failed export left empty, or that kustomize would change, must not pass for the rules that were meant. */
function addFile(manifests: Manifests, file: ManifestFile, namespace: string): Diagnostic[] {
  const { documents, errors: syntax } = documentsOf(file);
  const remark = (reason: string, message: string, severe = !file.found): Diagnostic[] => [
    { severity: severe ? "error" : "warning", reason, file: file.name, message },
  ];
  if (documents.length + syntax.length === 0) return remark("Empty", "is empty, or holds only comments");
  // Beside other documents, such as a policy after Flux's Kustomization, it is one more unrelated resource.
  const sole = documents.length + syntax.length === 1 ? documents[0]?.value : undefined;
  if (isRecord(sole) && (sole.kind === "Kustomization" || /^kustomization\.ya?ml$/.test(basename(file.name)))) {
    const inert = file.found && Object.keys(sole).every((key) => /^(apiVersion|kind|metadata|resources)$/.test(key));
    return inert ? [] : remark("Kustomization", "is not applied; pipe `kubectl kustomize FOLDER` into -f -");
  }
  if (file.found && (documents.every(isForeign) || basename(file.name) === "Chart.yaml")) return syntax;

  const before = manifests.places.size;
  const errors = [...syntax, ...documents.flatMap((document) => addDocument(manifests, document, namespace))];
  if (errors.length > 0 || file.found || manifests.places.size > before) return withInvisibleCause(errors, file);
  return remark("Unrelated", "holds no resource that Tidegate reads", false);
}

export function parseManifests(files: ManifestFile[], defaultNamespace = "default"): Manifests {
  const manifests: Manifests = {
    apps: [],
    servers: [],
    policies: [],
    egressPolicies: [],
    sharedApps: [],
    floors: [],
    secrets: [],
    pods: [],
    namespaces: [],
    places: new Map(),
    errors: [],
    warnings: [],
  };
  const found = inFileOrder(files.flatMap((file) => addFile(manifests, file, defaultNamespace)));
  return { ...manifests, errors: found.filter(isError), warnings: found.filter((any) => !isError(any)) };
}
