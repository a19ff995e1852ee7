// The names under which `did` finds an action.
import { memoize } from "../../memoize.ts";
import { spend } from "../../step-budget.ts";
import type { TargetConfig } from "../model/config.ts";
import { type History, type NamedAction, names } from "../model/history.ts";
import { catalogOf } from "./catalog.ts";

const MATCH_STEPS = 3;

export type Naming = Pick<TargetConfig, "kind" | "name" | "displayName" | "provider">;

/** What all of a catalog's ids begin with, such as "gcal". */
export function prefixOf(provider: string | undefined): string | undefined {
  for (const id in catalogOf(provider)?.actions) return id.slice(0, id.indexOf("."));
  return undefined;
}

/**
 * An action's id, and the same behind its target's name and its catalog's prefix, so that "gmail.*" is everything
 * that was sent to Gmail. A sandbox chooses a tool's name, which therefore never stands alone.
 */
export function namesOf({ kind, name, provider }: Naming, id: string): string[] {
  if (kind === "MCPServer") return [`${name}.${id}`];
  const all = [id];
  for (const prefix of [kind === "ClusterActionPolicy" ? undefined : name, prefixOf(provider)])
    if (prefix && !id.startsWith(`${prefix}.`) && !all.includes(`${prefix}.${id}`)) all.push(`${prefix}.${id}`);
  return all;
}

/** It is said in the gate's voice, so it holds nothing that a sandbox has written. */
export const whatOf = ({ displayName }: Naming, id: string): string =>
  `${/[./]read$/.test(id) ? "read" : "used"} ${displayName}`;

const knownUnder = memoize((_: string[]) => memoize((_: Naming) => new Map<string, NamedAction[] | undefined>()));

/** Every name of an action, if a condition asks for one of them. So a pattern that is edited finds it too. */
export function remembered({ patterns }: History, target: Naming, id: string): NamedAction[] | undefined {
  if (target.kind === "MCPServer") return namesAskedFor(patterns, target, id, spend);
  // An app has only so many actions. Their work is done once, and so counts for no request.
  const known = knownUnder(patterns)(target);
  if (!known.has(id)) known.set(id, namesAskedFor(patterns, target, id));
  return known.get(id);
}

function namesAskedFor(patterns: string[], target: Naming, id: string, pay?: typeof spend): NamedAction[] | undefined {
  const all = namesOf(target, id);
  pay?.(MATCH_STEPS * all.length * patterns.length);
  if (!patterns.some((pattern) => all.some((name) => names(pattern, name)))) return undefined;
  const what = whatOf(target, id);
  return all.map((name) => ({ name, what }));
}
