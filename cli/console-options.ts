// The console's flags, which `up` and `operator` share.

import { type Command, InvalidArgumentError } from "commander";
import { canonicalHost } from "../lib/destination/host.ts";
import { endpointOf } from "../lib/endpoint.ts";
import type { ApiOptions } from "../operator/api/server.ts";

export interface ConsoleOptions {
  consoleUrl?: string;
  oidcIssuer?: string;
  oidcClientId?: string;
  oidcScopes?: string;
  oidcUserClaim?: string;
  oidcGroupsClaim?: string;
}

const SECRET_VARIABLE = "TIDEGATE_OIDC_CLIENT_SECRET";
const DEFAULTS = { scopes: "openid email profile", userClaim: "email", groupsClaim: "groups" };

function parseOrigin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new InvalidArgumentError("Write an origin with no path, such as https://tidegate.example.com.");
}

function parseIssuer(text: string): string {
  if (URL.canParse(text) && /^(https:\/\/|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/|$))/.test(text))
    return text;
  throw new InvalidArgumentError("Write an https:// URL. Only a provider on this machine may use http://.");
}

export function withConsoleOptions(command: Command): Command {
  return command
    .option("--console-url <origin>", "where people reach the console, for links and single sign-on", parseOrigin)
    .option("--oidc-issuer <url>", "an OpenID Connect provider for signing in", parseIssuer)
    .option("--oidc-client-id <id>", `Tidegate's client there; its secret is in ${SECRET_VARIABLE}`)
    .option("--oidc-scopes <scopes>", `the scopes to ask for (default: "${DEFAULTS.scopes}")`)
    .option("--oidc-user-claim <claim>", `the claim that names a user (default: ${DEFAULTS.userClaim})`)
    .option("--oidc-groups-claim <claim>", `the claim that lists their groups (default: ${DEFAULTS.groupsClaim})`);
}

/** Behind an ingress the API cannot tell a sandbox by its address, so the gate refuses the names. */
export function ownHosts({ consoleUrl, apiHost = [] }: ConsoleOptions & { apiHost?: string[] }): string[] {
  const names = consoleUrl ? [...apiHost, endpointOf(consoleUrl).host] : apiHost;
  return [...new Set(names.flatMap((name) => canonicalHost(name) ?? []))];
}

export function siteOptions(options: ConsoleOptions): Pick<ApiOptions, "consoleUrl" | "oidc"> {
  const { consoleUrl, oidcIssuer: issuer, oidcClientId: clientId } = options;
  if (!issuer && !clientId) return { consoleUrl };
  if (!issuer || !clientId || !consoleUrl)
    throw new Error("Single sign-on needs all of --oidc-issuer, --oidc-client-id and --console-url.");
  const oidc = {
    issuer,
    clientId,
    clientSecret: process.env[SECRET_VARIABLE]?.trim(),
    scopes: [...new Set(["openid", ...(options.oidcScopes || DEFAULTS.scopes).trim().split(/[\s,]+/)])].join(" "),
    userClaim: options.oidcUserClaim || DEFAULTS.userClaim,
    groupsClaim: options.oidcGroupsClaim || DEFAULTS.groupsClaim,
  };
  return { consoleUrl, oidc };
}
