import type { Action } from "../../crds/external-app.ts";
import { ANY_METHOD } from "./method-override.ts";
import { lenientForms, matchLeniently, matchRoute, type Params } from "./route.ts";
import type { Target } from "./rulebook.ts";

export const UNSPECIFIED = "unspecified";

/** One thing that a request might do. Without an action, it is `unspecified`. */
export interface Occurrence {
  action?: Action;
  method: string;
  params: Params;
}

const COMMON_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];

function classifyReading({ routes }: Target, method: string, path: string): Occurrence[] {
  const parts = path.split("/").slice(1);
  const forms = lenientForms(parts);
  const found: Occurrence[] = [];
  let known = false;
  for (const { action, methods, path: route } of routes) {
    const sameMethod = methods?.includes(method) ?? true;
    // Most frameworks answer HEAD by running the GET handler.
    if (!sameMethod && !(method === "HEAD" && methods?.includes("GET"))) continue;
    const exact = matchRoute(route, parts);
    const params = exact ?? matchLeniently(route, forms);
    if (params) found.push({ action, method, params });
    known ||= sameMethod && exact !== undefined;
  }
  // A lenient match may make the verdict stricter, never weaker: a strict origin would not take it.
  return known ? found : [...found, { method, params: new Map() }];
}

/** Every action that any reading of the method and the path matches. */
export function classifyRest(target: Target, methods: string[], paths: string[]): Occurrence[] {
  const named = target.routes.flatMap((route) => (methods.includes(ANY_METHOD) ? (route.methods ?? []) : []));
  const all = new Set(methods.flatMap((method) => (method === ANY_METHOD ? [...COMMON_METHODS, ...named] : method)));
  return [...all].flatMap((method) => paths.flatMap((path) => classifyReading(target, method, path)));
}
