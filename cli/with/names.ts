import { CATALOGS } from "../../lib/policy/match/catalog.ts";
import { nearest } from "../../lib/policy/model/nearest.ts";
import type { WantedApp } from "./resources.ts";

function appNamed(name: string): WantedApp {
  const catalog = CATALOGS.get(name);
  const known = [...CATALOGS.keys()];
  if (!catalog) {
    const near = nearest(name, known);
    const advice = near ? `Did you mean ${near}?` : `There are ${known.join(", ")}.`;
    throw new Error(`--with: there is no provider ${JSON.stringify(name)}. ${advice}`);
  }
  const parameter = /\{(\w+)\}/.exec(catalog.urls.join())?.[1];
  if (parameter)
    throw new Error(`--with: ${name} needs its ${parameter}, so write its ExternalApp and give it with -f.`);
  return { name };
}

/** Each once. An agent's own app holds over a name, but is then no longer optional. */
export function wantedApps(names: string[], models: WantedApp[]): WantedApp[] {
  const named = [...new Set(names)].map((name) => models.find((app) => app.name === name) ?? appNamed(name));
  return [...named, ...models.filter((app) => !named.includes(app)).map((app) => ({ ...app, optional: true }))];
}
