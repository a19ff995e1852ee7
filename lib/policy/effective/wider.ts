// What the other targets on a host can make of the requests of one action.
import { isDeepStrictEqual } from "node:util";
import type { Action } from "../../../crds/external-app.ts";
import type { Claim, Claims, Target } from "../match/policy-set.ts";
import type { RouteIndex } from "../match/route-index.ts";
import { formatUrl, lengthOf } from "../match/url-pattern.ts";
import { isFloor, isShared, type UrlPattern } from "../model/config.ts";
import { mayBothSelect } from "../model/selector.ts";
import { holds, meet, type Region, regionOfUrl, regionsOf, searchOf } from "./regions.ts";

/** A wider target's view of some requests. */
export interface Overlap {
  target: Target;
  /** Whether it has the very same URL, so that the gate refuses them. */
  tied: boolean;
  /** Whether its URL covers every one of them. */
  whole: boolean;
  actions: {
    /** What they can be there. Without one, `unspecified`. */
    action?: Action;
    /** Whether each of them is that. */
    sure: boolean;
    /** Whether those that are have an action of that name at their owner too, or have it only as a side effect. */
    shared?: boolean;
  }[];
}

interface Routed {
  action: Action;
  region: Region;
  when?: string;
  sideEffect?: boolean;
}

const routedUnder = (url: UrlPattern, actions: Action[]): Routed[] =>
  actions.flatMap((action) =>
    action.match.flatMap((match) =>
      regionsOf(match, url).map((region) => ({ action, region, when: match.when, sideEffect: match.sideEffect })),
    ),
  );

type Search = ReturnType<typeof searchOf<Routed>>;

/** With `unnamed`, the requests are only those of the region that match none of the owner's routes. */
function overlapOf(
  { url, region, own, unnamed }: { url: UrlPattern; region: Region; own: Search; unnamed: boolean },
  wider: Claim,
  owner: Target,
  routes: Search,
): Overlap[] {
  const shared = meet(region, regionOfUrl(wider.url));
  if (!shared) return [];
  const met = routes(shared).flatMap((route) => {
    const both = meet(shared, route.region);
    if (!both) return [];
    const twins = own(both).filter(
      (any) => !any.sideEffect && (!any.when || any.when === route.when) && holds(any.region, both),
    );
    return unnamed && twins.length > 0
      ? []
      : { ...route, twin: twins.some((any) => any.action.id === route.action.id) };
  });
  const sure = met.filter((route) => !route.when && holds(route.region, shared));
  const actions: Overlap["actions"] = [...new Set(met.map(({ action }) => action))].map((action) => ({
    action,
    sure: sure.some((route) => route.action === action),
    shared: met.every((route) => route.action !== action || route.twin || route.sideEffect),
  }));
  // A body can name a field that the wider target lacks, whatever its routes make of the path.
  if (!sure.some((route) => !route.sideEffect && (route.region.member || !shared.member)))
    actions.push({ sure: met.every(({ sideEffect }) => sideEffect) });
  const whole = holds(regionOfUrl(wider.url), region) && (!wider.url.git || region.member?.[0] === "git");
  const rivals = !isFloor(wider.target) && isShared(wider.target) === isShared(owner);
  // Where the sandbox is not known, it may have the owner without this target.
  const { podSelector } = wider.target;
  const present = !podSelector || isDeepStrictEqual(podSelector, owner.podSelector);
  const tied = rivals && formatUrl(wider.url) === formatUrl(url);
  return [{ target: wider.target, tied, whole: whole && present, actions }];
}

/** The requests of an action, or of none, split by route and URL. Each part has its wider targets, longest URL first. */
type Split = (action?: Action) => Overlap[][];

function splitterOf(claims: Claims, target: Target): Split {
  const places = target.urls.map((url) => {
    const wider = [...claims.floors(url.host), ...claims.claims(url)].filter((claim) => {
      const own = claim.target.kind === target.kind && claim.target.name === target.name;
      // Where a shared app and a tenant's meet, the rules of both hold, whichever URL is longer.
      const behind = isShared(claim.target) !== isShared(target) || lengthOf(claim.url) <= lengthOf(url);
      const applies = isFloor(claim.target) || (!isFloor(target) && claim.url.scheme === url.scheme && behind);
      const together = mayBothSelect(claim.target.podSelector, target.podSelector);
      return !own && applies && together && meet(regionOfUrl(url), regionOfUrl(claim.url));
    });
    const search = (under: UrlPattern, { actions }: Target): Search => searchOf(routedUnder(under, actions));
    const own = wider.length > 0 ? search(url, target) : searchOf([]);
    return { url, own, wider: wider.map((claim) => ({ claim, routes: search(claim.url, claim.target) })) };
  });
  if (places.every(({ wider }) => wider.length === 0)) return () => [];
  const methods = target.kind === "MCPServer" ? ["POST"] : undefined;
  return (action) =>
    places.flatMap(({ url, own, wider }) => {
      const regions = action
        ? routedUnder(url, [action]).flatMap(({ region, sideEffect }) => (sideEffect ? [] : region))
        : [{ ...regionOfUrl(url), methods }];
      return regions.map((region) =>
        wider.flatMap(({ claim, routes }) => overlapOf({ url, region, own, unnamed: !action }, claim, target, routes)),
      );
    });
}

/** It is the same for every sandbox, and large for one catalog inside another. */
const known = new WeakMap<RouteIndex, { claims: Claims; split: Split; parts: Map<Action | undefined, Overlap[][]> }>();

/** A target that no other surrounds has no parts. */
export function overlapsOf(claims: Claims, target: Target, action?: Action): Overlap[][] {
  const last = known.get(target.routes);
  const memo = last?.claims === claims ? last : { claims, split: splitterOf(claims, target), parts: new Map() };
  known.set(target.routes, memo);
  if (!memo.parts.has(action)) memo.parts.set(action, memo.split(action));
  return memo.parts.get(action);
}
