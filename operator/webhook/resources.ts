// Validates Tidegate's resources when they are applied. Only a fault that the resource has by itself refuses it,
// so that resources may arrive in any order.
import { isDeepStrictEqual } from "node:util";
import type { EgressPolicy } from "../../crds/egress-policy.ts";
import { isClusterScoped } from "../../crds/names.ts";
import { compileCluster } from "../../lib/policy/compile/cluster.ts";
import type { NamespaceInput } from "../../lib/policy/compile/namespace.ts";
import { fieldName, type Problem } from "../../lib/policy/model/problem.ts";
import type { Compiler } from "../compiler/compiler.ts";
import { type AnyResource, readCredentials } from "../controllers/resources.ts";
import type { PodAdmission } from "./pods.ts";
import { readScope } from "./read-scope.ts";
import type { Review, Ruling } from "./review.ts";

type Namespaced = Exclude<AnyResource, EgressPolicy>;

const MAX_LINES = 10;

const describe = ({ path, message }: Problem): string => `${fieldName(path)}: ${message}`;
const isInvalid = ({ severity }: Problem): boolean => severity === "invalid";

function including(input: NamespaceInput, resource: Namespaced): NamespaceInput {
  const put = <T extends Namespaced>(list: T[], one: T): T[] => [
    ...list.filter(({ metadata }) => metadata.name !== one.metadata.name),
    one,
  ];
  if (resource.kind === "ExternalApp") return { ...input, apps: put(input.apps, resource) };
  if (resource.kind === "MCPServer") return { ...input, servers: put(input.servers, resource) };
  return { ...input, policies: put(input.policies, resource) };
}

async function ownFaults(compiler: Compiler, resource: Namespaced, input: NamespaceInput): Promise<string[]> {
  // Without its target a policy is not compiled, but a condition that does not parse is wrong for every target.
  if (resource.kind === "GatedActionPolicy") {
    const conditions = resource.spec.rules.map(({ when }) => when);
    const faults = await compiler.conditionFaults(input.tenant.name, conditions);
    return faults.flatMap((fault, index) => (fault ? [`spec.rules[${index}].when: ${fault}`] : []));
  }
  const alone = including({ ...input, apps: [], servers: [], policies: [], secrets: new Map() }, resource);
  return (await compiler.compile(alone)).problems.filter(isInvalid).map(describe);
}

async function judge(compiler: Compiler, resource: Namespaced, input: NamespaceInput): Promise<Ruling> {
  const refusals = await ownFaults(compiler, resource, input);
  if (refusals.length > 0) return { refusals };
  const named = (problem: Problem): string => `${problem.kind} "${problem.name}": ${describe(problem)}`;
  const isOwn = ({ kind, name }: Problem): boolean => kind === resource.kind && name === resource.metadata.name;
  const before = new Set((await compiler.compile(input)).problems.map(named));
  const after = (await compiler.compile(including(input, resource))).problems;
  return { warnings: after.filter((problem) => isOwn(problem) || !before.has(named(problem))).map(named) };
}

async function rule(admission: PodAdmission, resource: AnyResource, scope: string): Promise<Ruling> {
  const { client, compiler, namespace: ownNamespace } = admission;
  if (resource.kind !== "EgressPolicy" && isClusterScoped(resource.kind)) return {};
  if (resource.kind !== "EgressPolicy") return judge(compiler, resource, await readScope(client, scope));
  const secrets = await readCredentials(client, ownNamespace);
  const { problems } = compileCluster({ policies: [resource], secrets, internalCidrs: [] });
  return {
    refusals: problems.filter(isInvalid).map(describe),
    warnings: problems.filter((problem) => !isInvalid(problem)).map(describe),
  };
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
