// A misspelt pattern would be false for ever, and so would quietly leave open what it was to close.
import { parseCondition } from "../cel/condition.ts";
import { namesOf, prefixOf } from "../match/action-names.ts";
import { actionsOf, CATALOGS } from "../match/catalog.ts";
import type { TargetConfig } from "../model/config.ts";
import { names } from "../model/history.ts";
import { nearest, suggestion } from "../model/nearest.ts";
import type { FieldPath, Report } from "../model/problem.ts";
import { INTROSPECTION } from "../protocols/graphql/classify.ts";
import { UNSPECIFIED } from "../rules/weigh.ts";

type Named = Pick<TargetConfig, "kind" | "name" | "displayName" | "provider" | "actions">;

export function patternsIn(when: string | undefined): string[] {
  const condition = when?.includes("did") ? parseCondition(when) : "";
  return typeof condition === "string" ? [] : condition.did;
}

/** An app of each provider, for a policy that serves namespaces which it does not know. */
export const providedApps = (): Named[] =>
  [...CATALOGS.keys()].map((provider) => ({
    kind: "ExternalApp",
    name: provider,
    displayName: provider,
    provider,
    actions: [],
  }));

/** Whether a pattern can only be meant for a provider's actions, and not for a tenant's own. */
export const isProvided = (pattern: string): boolean =>
  [...CATALOGS.keys()].some((provider) => pattern.startsWith(`${prefixOf(provider)}.`));

function mayMatch(pattern: string, target: Named): boolean {
  if (target.kind !== "MCPServer") {
    const ids = [...actionsOf(target).map(({ id }) => id), UNSPECIFIED, INTROSPECTION.id];
    return ids.some((id) => namesOf(target, id).some((name) => names(pattern, name)));
  }
  // Its tools are not known, so any name behind the server's may be one.
  const [start = "", ...rest] = pattern.toLowerCase().split("*");
  return start.startsWith(`${target.name}.`) || (rest.length > 0 && `${target.name}.`.startsWith(start));
}

function adviceFor(pattern: string, targets: Named[]): string {
  const apps = targets.filter(({ kind }) => kind !== "MCPServer");
  const ids = apps.flatMap(actionsOf).map(({ id }) => id);
  const wholes = targets.map((target) => `${prefixOf(target.provider) ?? target.name}.*`);
  const guess = nearest(pattern, [...ids, ...wholes, ...ids.map((id) => id.replace(/\.[^.]+\./, ".*."))]);
  const server = targets.find(({ kind }) => kind === "MCPServer");
  if (guess) return `; did you mean "${guess}"?`;
  return server && !pattern.includes(".")
    ? `; write a tool behind its server's name, as in "${server.name}.${pattern}"`
    : suggestion(pattern, [...new Set(wholes)]);
}

export function checkPatterns(patterns: string[], targets: Named[], path: FieldPath, report: Report): void {
  for (const pattern of patterns.filter((any) => !targets.some((target) => mayMatch(any, target)))) {
    const message = `did("${pattern}") matches no action, so it is never true${adviceFor(pattern, targets)}`;
    report({ severity: "notice", reason: "UnknownAction", path, message });
  }
}

/** For the platform's conditions, which may also mean apps that only a tenant has. */
export function checkProvided(when: string | undefined, path: FieldPath, report: Report): void {
  const patterns = patternsIn(when).filter(isProvided);
  if (patterns.length > 0) checkPatterns(patterns, providedApps(), path, report);
}
