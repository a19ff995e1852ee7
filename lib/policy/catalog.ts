// The built-in providers. A catalog's notation is spelt out when an app first uses it, and only once.
import type { Catalog } from "../../crds/catalog.ts";
import type { Action } from "../../crds/external-app.ts";
import generated from "../../crds/generated/providers.json" with { type: "json" };
import { expandMatch } from "./catalog-match.ts";
import type { TargetConfig } from "./config.ts";

export const CATALOGS: ReadonlyMap<string, Catalog> = new Map(Object.entries(generated as Record<string, Catalog>));

export function catalogOf(provider: string | undefined): Catalog | undefined {
  return CATALOGS.get(provider ?? "");
}

const expanded = new WeakMap<Catalog, Action[]>();

export function catalogActions(catalog: Catalog): Action[] {
  const actions =
    expanded.get(catalog) ??
    Object.entries(catalog.actions).map(([id, { match, why: _, ...action }]) => ({
      id,
      default: "ASK" as const,
      ...action,
      match: match.flatMap((line) => expandMatch(line, catalog)),
    }));
  expanded.set(catalog, actions);
  return actions;
}

/** A target's actions: its provider's, then its own. An id that is in both has the routes of both. */
export function actionsOf({ provider, actions }: Pick<TargetConfig, "provider" | "actions">): Action[] {
  const catalog = catalogOf(provider);
  return catalog ? [...catalogActions(catalog), ...actions] : actions;
}
