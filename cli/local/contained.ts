// What `run`'s flags and its gate mean for the sandbox.
import { basename, dirname } from "node:path";
import { endpointOf } from "../../lib/endpoint.ts";
import type { Containment, GateAccess } from "../contain/containment.ts";
import type { Paths } from "../contain/files.ts";
import { statsOf } from "../paths.ts";
import type { Gate } from "./gate.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";

export function gateAccess(
  gate: Gate,
  { namespaces, cluster, home }: Plan,
  variables: Record<string, string>,
): GateAccess {
  return {
    variables,
    proxy: endpointOf(gate.url),
    door: endpointOf(gate.doorUrl),
    trustFolder: dirname(gate.trust.files.caFile),
    apps: namespaces.find(({ name }) => name === home)?.targets.flatMap(({ urls }) => urls) ?? [],
    registries: cluster.registries ?? [],
    socks: gate.socksUrl === undefined ? undefined : endpointOf(gate.socksUrl),
    internal: cluster.egressPolicies.flatMap(({ internal }) => internal),
    ports: cluster.egressPolicies.flatMap(({ allow }) => allow.flatMap(({ ports = [] }) => ports)),
  };
}

export function pathsOf(options: LocalOptions): Paths {
  return {
    mounts: options.mount ?? [],
    readOnly: [
      ...(options.file ?? []),
      ...(options.upstreamCa ?? []),
      ...(options.parentProxyCa ? [options.parentProxyCa] : []),
    ].filter((path) => statsOf(path)),
    hidden: options.state === undefined ? [] : [options.state],
  };
}

/** `env` is what the command would get with no sandbox, so it holds no credential of the gate's. */
export function containmentOf(command: string, options: LocalOptions, env: NodeJS.ProcessEnv): Containment {
  const passed = (options.env ?? []).map(([name, value = env[name]]) => {
    if (value === undefined) throw new Error(`--env ${name}: it is not set, or the gate keeps it from the command`);
    return [name, value];
  });
  return {
    home: basename(command),
    ...pathsOf(options),
    env: Object.fromEntries(passed),
    files: [],
    publish: options.publish ?? [],
  };
}
