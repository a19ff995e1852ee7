import { closest, distance } from "fastest-levenshtein";
import { CATALOGS } from "../../lib/policy/match/catalog.ts";
import type { WantedApp } from "./resources.ts";

function appNamed(name: string): WantedApp {
  const catalog = CATALOGS.get(name);
  const known = [...CATALOGS.keys()];
  if (!catalog) {
    const near = closest(name, known);
    const advice = distance(name, near) <= 2 ? `Did you mean ${near}?` : `There are ${known.join(", ")}.`;
    throw new Error(`--with: there is no provider ${JSON.stringify(name)}. ${advice}`);
  }
  const parameter = /\{(\w+)\}/.exec(catalog.urls.join())?.[1];
  if (parameter)
    throw new Error(`--with: ${name} needs its ${parameter}, so write its ExternalApp and give it with -f.`);
  return { name };
}

/** Each once. Where a bare name and a whole app meet, the app holds, and is no longer optional. */
export function wantedApps(wanted: (string | WantedApp)[]): WantedApp[] {
  const apps = new Map(wanted.flatMap((any) => (typeof any === "string" ? [] : [[any.name, any] as const])));
  const named = wanted.flatMap((any) =>
    typeof any === "string" ? [{ ...(apps.get(any) ?? appNamed(any)), optional: false }] : [],
  );
  const rest = [...apps.values()].filter(({ name }) => !wanted.includes(name));
  return [...new Map([...named, ...rest].map((app) => [app.name, app])).values()];
}
