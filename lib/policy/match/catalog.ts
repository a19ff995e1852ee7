// The built-in providers. A catalog's notation is spelt out when an app first uses it, and only once.

import type { Catalog } from "../../../crds/catalog.ts";
import type { Action, Lookup, Matching } from "../../../crds/external-app.ts";
import generated from "../../../crds/generated/providers.json" with { type: "json" };
import type { TokenUsage } from "../../../crds/usage.ts";
import { memoize } from "../../memoize.ts";
import { isFloor, type TargetConfig } from "../model/config.ts";
import { expandCard, expandLookups, expandMatch, expandUsage } from "./catalog-match.ts";
import { indexRoutes, type RouteIndex } from "./route-index.ts";

export const CATALOGS: ReadonlyMap<string, Catalog> = new Map(Object.entries(generated as Record<string, Catalog>));

export function catalogOf(provider: string | undefined): Catalog | undefined {
  return CATALOGS.get(provider ?? "");
}

export const catalogActions = memoize((catalog: Catalog): Action[] =>
  Object.entries(catalog.actions).map(([id, written]) => ({
    id,
    description: written.description,
    default: written.default ?? "ASK",
    card: written.card && expandCard(written.card),
    caution: written.caution,
    resource: written.resource ?? catalog.resource,
    match: written.match.flatMap((line) => expandMatch(line, catalog)),
  })),
);

const catalogLookups = memoize(expandLookups);
const catalogUsage = memoize(expandUsage);

const catalogRoutes = memoize((catalog: Catalog) => indexRoutes(catalogActions(catalog), catalog.matching));

/** The fields whose values the sandbox may not read in the answer to these actions. */
export function maskedFields(
  target: Pick<TargetConfig, "kind" | "name" | "provider">,
  actions: { id: string }[],
): string[] {
  // A floor adds no credential, so the answer is the sandbox's own.
  const catalog = isFloor(target) ? undefined : catalogOf(target.provider);
  return catalog?.mask && !actions.every(({ id }) => catalog.actions[id]?.verbatim) ? catalog.mask : [];
}

type Provided = Pick<TargetConfig, "provider" | "actions" | "lookups" | "matching">;

/** A target's actions: its provider's, then its own. An id that is in both has the routes of both. */
export function actionsOf({ provider, actions }: Provided): Action[] {
  const catalog = catalogOf(provider);
  return catalog ? [...catalogActions(catalog), ...actions] : actions;
}

export function lookupsOf({ provider, lookups = [] }: Provided): Lookup[] {
  const catalog = catalogOf(provider);
  return catalog ? [...catalogLookups(catalog), ...lookups] : lookups;
}

/** A target's own entries come first. Undefined if there is none. */
export function usagesOf({ provider, usage }: Pick<TargetConfig, "provider" | "usage">): TokenUsage[] | undefined {
  const catalog = catalogOf(provider);
  return catalog?.usage ? [...(usage ?? []), ...catalogUsage(catalog)] : usage;
}

function merged(one: Matching = {}, other: Matching = {}): Matching {
  return {
    lowerCase: [...(one.lowerCase ?? []), ...(other.lowerCase ?? [])],
    suffixes: [...(one.suffixes ?? []), ...(other.suffixes ?? [])],
    verbs: one.verbs || other.verbs,
    doubleSlash: one.doubleSlash || other.doubleSlash,
  };
}

/** The target as if it had written out its provider's actions, lookups and matching itself. */
export function withProvided<T extends Provided>(target: T): T {
  return {
    ...target,
    actions: actionsOf(target),
    lookups: lookupsOf(target),
    matching: merged(catalogOf(target.provider)?.matching, target.matching),
  };
}

/** Throws if the target names a provider that this release lacks. */
export function routesOf({ provider, actions, matching }: Provided): RouteIndex {
  if (provider === undefined) return indexRoutes(actions, matching);
  const catalog = catalogOf(provider);
  if (!catalog) throw new Error(`there is no provider ${provider}`);
  return indexRoutes(actions, merged(catalog.matching, matching), catalogRoutes(catalog));
}
