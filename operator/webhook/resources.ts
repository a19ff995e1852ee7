// Validates Tidegate's resources when they are applied. Only a fault that the resource has by itself refuses it,
// so that resources may arrive in any order.
import { isDeepStrictEqual } from "node:util";
import type { Rule } from "../../crds/gated-action-policy.ts";
import { isClusterScoped } from "../../crds/names.ts";
import { CLUSTER } from "../../lib/kube/config-secret.ts";
import { type ClusterInput, compileCluster } from "../../lib/policy/compile/cluster.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import { fieldName, isInvalid, type Problem } from "../../lib/policy/model/problem.ts";
import type { Compiler } from "../compiler/compiler.ts";
import {
  type AnyResource,
  readClusterContents,
  readCredentials,
  type TenantResource,
} from "../controllers/resources.ts";
import type { PodAdmission } from "./pods.ts";
import { readScope } from "./read-scope.ts";
import type { Review, Ruling } from "./review.ts";

const MAX_LINES = 10;

const describe = ({ path, message }: Problem): string => `${fieldName(path)}: ${message}`;

const named = (problem: Problem): string => `${problem.kind} "${problem.name}": ${describe(problem)}`;
const isOf = (resource: AnyResource, { kind, name }: Problem): boolean =>
  kind === resource.kind && name === resource.metadata.name;

/** The resource's own problems, and those that it causes for others. */
function newsOf(resource: AnyResource, before: Problem[], after: Problem[]): Problem[] {
  const known = new Set(before.map(named));
  return after.filter((problem) => isOf(resource, problem) || !known.has(named(problem)));
}

const put = <T extends AnyResource>(list: T[] | undefined, one: T): T[] => [
  ...(list ?? []).filter(({ metadata }) => metadata.name !== one.metadata.name),
  one,
];

async function conditionFaults(compiler: Compiler, scope: string, rules: Rule[]): Promise<string[]> {
  const faultsIn = async (field: string, texts: (string | undefined)[], gives?: "amount"): Promise<string[]> =>
    (await compiler.conditionFaults(scope, texts, gives)).flatMap((fault, index) =>
      fault ? [`spec.rules[${index}].${field}: ${fault}`] : [],
    );
  const [conditions, amounts] = [rules.map(({ when }) => when), rules.map(({ rateLimit }) => rateLimit?.of)];
  return [...(await faultsIn("when", conditions)), ...(await faultsIn("rateLimit.of", amounts, "amount"))];
}

function including(input: NamespaceInput, resource: TenantResource): NamespaceInput {
  if (resource.kind === "ExternalApp") return { ...input, apps: put(input.apps, resource) };
  if (resource.kind === "MCPServer") return { ...input, servers: put(input.servers, resource) };
  return { ...input, policies: put(input.policies, resource) };
}

async function ownFaults(compiler: Compiler, resource: TenantResource, input: NamespaceInput): Promise<string[]> {
  // Without its target a policy is not compiled, but a condition that does not parse is wrong for every target.
  if (resource.kind === "GatedActionPolicy") return conditionFaults(compiler, input.tenant.name, resource.spec.rules);
  const alone = including({ ...input, apps: [], servers: [], policies: [], secrets: new Map() }, resource);
  return (await compiler.compile(alone)).problems.filter(isInvalid).map(describe);
}

async function judge(compiler: Compiler, resource: TenantResource, input: NamespaceInput): Promise<Ruling> {
  const refusals = await ownFaults(compiler, resource, input);
  if (refusals.length > 0) return { refusals };
  const before = (await compiler.compile(input)).problems;
  const after = (await compiler.compile(including(input, resource))).problems;
  return { warnings: newsOf(resource, before, after).map(named) };
}

function includingInCluster(input: ClusterInput, resource: Exclude<AnyResource, TenantResource>): ClusterInput {
  if (resource.kind === "EgressPolicy") return { ...input, policies: put(input.policies, resource) };
  if (resource.kind === "ClusterExternalApp") return { ...input, sharedApps: put(input.sharedApps, resource) };
  return { ...input, floors: put(input.floors, resource) };
}

const isTenants = (resource: AnyResource): resource is TenantResource => !isClusterScoped(resource.kind);

async function rule(admission: PodAdmission, resource: AnyResource, scope: string): Promise<Ruling> {
  const { client, compiler, namespace: ownNamespace } = admission;
  if (isTenants(resource)) return judge(compiler, resource, await readScope(client, scope));
  const [contents, secrets] = await Promise.all([readClusterContents(client), readCredentials(client, ownNamespace)]);
  const problemsIn = (input: ClusterInput): Problem[] => compileCluster(input).problems;
  const bare = { policies: [], secrets, internalCidrs: [] };
  const refusals = problemsIn(includingInCluster(bare, resource)).filter(isInvalid).map(describe);
  // Without its shared app a floor is not compiled.
  if (resource.kind === "ClusterActionPolicy" && resource.spec.sharedApp)
    refusals.push(...(await conditionFaults(compiler, CLUSTER, resource.spec.rules)));
  if (refusals.length > 0) return { refusals };
  const input = { ...bare, ...contents };
  const warnings = newsOf(resource, problemsIn(input), problemsIn(includingInCluster(input, resource)));
  return { warnings: warnings.map((problem) => (isOf(resource, problem) ? describe(problem) : named(problem))) };
}

export async function validateResource(
  admission: PodAdmission,
  { object, oldObject, namespace = "" }: Review<AnyResource>,
): Promise<Ruling> {
  // A resource that is stored and invalid must still be able to lose a finalizer.
  if (isDeepStrictEqual(object.spec, oldObject?.spec)) return {};
  const { refusals, warnings } = await rule(admission, object, namespace);
  return { refusals: refusals?.slice(0, MAX_LINES), warnings: warnings?.slice(0, MAX_LINES) };
}
