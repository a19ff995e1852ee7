// `tidegate up` on manifests that a test can change, with a stand-in provider behind the shop's host names.
import { readFileSync, writeFileSync } from "node:fs";
import { clientOf } from "../../local/local/shop.ts";
import { startProvider } from "../../local/oauth/provider.ts";
import { startUp } from "../../support/cli.ts";
import { gateFiles } from "../oauth/up.ts";
import { button } from "./desk.ts";

/** `origins` are further stand-ins, by host. */
export async function startStage(resources, { origins = {}, args: more = [], env = {} } = {}) {
  const provider = await startProvider();
  const { args, state } = gateFiles(resources, { "api.shop.test": provider, "auth.shop.test": provider, ...origins });
  const up = await startUp([...args, ...more], { env });

  /** Calls a route of team-a. */
  async function asAdmin(method: string, path: string, body?: object) {
    const authorization = `Bearer ${readFileSync(up.ready.tokenFile, "utf8").trim()}`;
    const url = new URL(path, `${up.ready.api}/v1/namespaces/team-a/`);
    const headers = { authorization, "content-type": "application/json" };
    const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  return {
    ...{ up, state, provider, asAdmin, agent: clientOf(state) },
    apply: (next) => writeFileSync(args[1], next.map((any) => JSON.stringify(any)).join("\n---\n")),
    /** Signs in as the admin, or as a user, and opens a page. */
    async open(page, path: string, user?: string) {
      await page.goto((await asAdmin("POST", user ? `users/${user}/links` : "/v1/links", {})).url);
      await button(page, "Sign in").click();
      await button(page, "Sign out").waitFor();
      await page.goto(up.ready.api + path);
      return page;
    },
  };
}
