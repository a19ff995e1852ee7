// Whether a sandbox's apps and MCP servers work. No request goes to an origin.
import type { ExternalApp } from "../../crds/external-app.ts";
import type { MCPServer } from "../../crds/mcp-server.ts";
import type { Connection, SelfView } from "../../dataplane/self/view.ts";
import { lackingPlaceholders } from "../../lib/kube/pod.ts";
import { isFloor } from "../../lib/policy/model/config.ts";

const FAULTS: Partial<Record<Connection, string>> = {
  closed: "is closed by a fault in its configuration",
  broken: "has a credential that is broken",
  not_connected: "has no credential: the user has not connected it, and it has no Secret",
};

/** Throws unless the gate, by its own account to this sandbox, would carry each target's requests with a credential. */
export function checkTargets(view: SelfView): string {
  // A floor may well cover hosts that the sandbox cannot reach.
  const targets = view.targets.filter((target) => !isFloor(target) || target.connection === "closed");
  const faults = targets.flatMap(({ kind, name, connection, blockedUrls }) => {
    const blocked = blockedUrls.length > 0 && `is blocked by the EgressPolicy at ${blockedUrls.join(", ")}`;
    return [FAULTS[connection], blocked].flatMap((fault) => (fault ? `${kind} "${name}" ${fault}.` : []));
  });
  if (faults.length > 0) throw new Error(faults.join(" "));
  return targets.length > 0 ? `The gate serves it ${targets.map(({ name }) => name).join(", ")}.` : "It has none.";
}

/** Throws if the workload, which has `variables`, lacks a placeholder. */
export function checkPlaceholders({ targets, credentials }: SelfView, variables: string[]): string {
  const wanted = [...targets.flatMap(({ env }) => env), ...credentials.flatMap(({ env }) => env ?? [])];
  const fault = lackingPlaceholders(wanted, variables);
  if (fault) throw new Error(fault);
  return "It has every one that is configured.";
}

/** What the gate cannot tell: a target that it has never got, one that the guard refuses, and a change that waits. */
export function statusFaults(resources: (ExternalApp | MCPServer)[]): string[] {
  return resources.flatMap(({ kind, metadata, status }) => {
    const ready = status?.conditions?.find(({ type }) => type === "Ready");
    const about = `${kind} "${metadata.name}"`;
    if (!ready || ready.observedGeneration !== metadata.generation)
      return `${about}: no operator has seen it as it is.`;
    const works = ready.status === "True" && ready.reason !== "Unreachable";
    return works ? [] : `${about} is ${ready.reason}: ${ready.message}`;
  });
}
