// Tenants' resources and Secrets are not cached, since tenants decide how many there are. A watch on their metadata
// says which namespace has changed, and that one is then read, up to a limit.
import type { ClusterActionPolicy } from "../../crds/cluster-action-policy.ts";
import type { ClusterExternalApp } from "../../crds/cluster-external-app.ts";
import type { ObjectMeta, Status } from "../../crds/common.ts";
import type { EgressPolicy } from "../../crds/egress-policy.ts";
import type { ExternalApp } from "../../crds/external-app.ts";
import type { GatedActionPolicy } from "../../crds/gated-action-policy.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import { CLUSTER_KINDS, type Kind, LABELS } from "../../crds/names.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import { CLUSTER } from "../../lib/kube/config-secret.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import {
  collectionOf,
  identityOf,
  type KubeObject,
  pathOf,
  SECRETS,
  type Secret,
  secretValues,
} from "../../lib/kube/objects.ts";
import { isMarked } from "../../lib/kube/operator-down.ts";
import { Watch } from "../../lib/kube/watch.ts";
import type { ClusterInput } from "../../lib/policy/compile/cluster.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import type { SecretData, Secrets } from "../../lib/policy/compile/secret.ts";
import type { Finding, Problem } from "../../lib/policy/model/problem.ts";

export type TenantResource = ExternalApp | MCPServer | GatedActionPolicy;
export type AnyResource = TenantResource | EgressPolicy | ClusterExternalApp | ClusterActionPolicy;

const TENANT_KINDS = ["ExternalApp", "MCPServer", "GatedActionPolicy"] as const;
const CREDENTIALS = `${LABELS.credential}=true`;
const STEADY_TRIES = 5;

/** What is kept of a resource until its status has been written. */
export interface Compiled {
  kind: Kind;
  metadata: ObjectMeta;
  status?: Status;
  findings: Finding[];
}

export function compiledOf(resources: AnyResource[], problems: Problem[]): Compiled[] {
  const findings = new Map(resources.map(({ kind, metadata }) => [`${kind}/${metadata.name}`, [] as Finding[]]));
  for (const problem of problems) findings.get(`${problem.kind}/${problem.name}`)?.push(problem);
  return resources.map(({ kind, metadata, status }) => ({
    ...{ kind, status, findings: findings.get(`${kind}/${metadata.name}`) ?? [] },
    metadata: { ...identityOf(metadata), generation: metadata.generation },
  }));
}

/** Names one spec of one resource. */
export function revisionOf({ metadata }: KubeObject): string {
  return `${metadata.uid}/${metadata.generation}`;
}

export function contentOf(secret: Secret): SecretData {
  return { labels: secret.metadata.labels ?? {}, data: secretValues(secret) };
}

export async function readCredentials(client: KubeClient, namespace: string): Promise<Secrets> {
  const secrets = await client.list<Secret>(SECRETS, namespace, CREDENTIALS);
  return new Map(secrets.map((one) => [one.metadata.name, contentOf(one)]));
}

export async function readClusterContents(
  client: KubeClient,
): Promise<Required<Pick<ClusterInput, "policies" | "sharedApps" | "floors">>> {
  const [policies, sharedApps] = await Promise.all([
    client.list<EgressPolicy>(collectionOf("EgressPolicy")),
    client.list<ClusterExternalApp>(collectionOf("ClusterExternalApp")),
  ]);
  // Last, so that an app or a host which was allowed after its floor is never seen without it.
  return { policies, sharedApps, floors: await client.list<ClusterActionPolicy>(collectionOf("ClusterActionPolicy")) };
}

export type Contents = Pick<NamespaceInput, "apps" | "servers" | "policies" | "secrets">;

/** Rejects with TooLarge past the limits of a list. */
export async function readContents(client: KubeClient, namespace: string): Promise<Contents> {
  const [apps, servers, secrets] = await Promise.all([
    client.list<ExternalApp>(collectionOf("ExternalApp"), namespace),
    client.list<MCPServer>(collectionOf("MCPServer"), namespace),
    readCredentials(client, namespace),
  ]);
  // Last, so that a target which was created after its policy is never seen without it.
  const policies = await client.list<GatedActionPolicy>(collectionOf("GatedActionPolicy"), namespace);
  return { apps, servers, policies, secrets };
}

/**
 * As `readContents`, but with targets and policies as they were at one moment. A target that is deleted just before its
 * policy could otherwise be seen without it. A namespace whose policies never hold still gets the last try.
 */
export async function readSteadyContents(client: KubeClient, namespace: string): Promise<Contents> {
  const stateOf = (policies: KubeObject[]): string => policies.map(revisionOf).join();
  let before = stateOf(await client.list(collectionOf("GatedActionPolicy"), namespace));
  for (let tries = 1; ; tries++) {
    const contents = await readContents(client, namespace);
    const after = stateOf(contents.policies);
    if (after === before || tries === STEADY_TRIES) return contents;
    before = after;
  }
}

/** The first page of each kind: those that are told why their scope is not compiled. */
export async function readSome(client: KubeClient, scope: string): Promise<AnyResource[]> {
  const namespace = scope === CLUSTER ? undefined : scope;
  const found: AnyResource[] = [];
  for (const kind of namespace ? TENANT_KINDS : CLUSTER_KINDS) {
    const first = await client.pages<AnyResource>({ path: pathOf(collectionOf(kind), { namespace }) }).next();
    if (!first.done) found.push(...first.value.items);
  }
  return found;
}

export interface ChangeListener {
  /** `revision` is absent for a Secret, and for a resource that has been deleted or whose status the data plane wrote. */
  changed(scope: string, revision?: string): void;
  /** Deletions may have been missed. */
  relisted(): void;
}

/** Resolves once every watch runs. */
export function watchResources(kube: Kube, { changed, relisted }: ChangeListener): Promise<unknown> {
  const collections = [...[...TENANT_KINDS, ...CLUSTER_KINDS].map(collectionOf), SECRETS];
  const watches = collections.map((collection) => {
    const isSecret = collection === SECRETS;
    const change = (object: KubeObject, deleted: boolean): void =>
      changed(
        object.metadata.namespace ?? CLUSTER,
        isSecret || deleted || isMarked(object) ? undefined : revisionOf(object),
      );
    async function list(pages: AsyncIterable<KubeObject[]>): Promise<void> {
      const scopes = new Set<string>();
      for await (const page of pages) for (const { metadata } of page) scopes.add(metadata.namespace ?? CLUSTER);
      for (const scope of scopes) changed(scope);
      relisted();
    }
    const options = { metadataOnly: true, labelSelector: isSecret ? CREDENTIALS : undefined };
    return new Watch(kube, collection, options, { list, change });
  });
  return Promise.all(watches.map(({ synced }) => synced));
}
