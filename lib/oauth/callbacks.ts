// Where a provider sends a person back to. Each client has a page of its own, and a code is passed on only if it came
// to the page of the attempt that its state names. Otherwise a provider could send the person on to another one's
// consent, and be handed that one's code (RFC 9700, section 4.4.2.2).
import type { TargetRef } from "../../crds/gated-action-policy.ts";

export const DOCUMENTS_PATH = "/oauth/clients";

/** The console's pages that pass on what a provider has sent. No path lies below another client's. */
export const isCallbackPath = (path: string): boolean =>
  /^\/oauth\/callback\/(app|mcp|shared|managed|client)\//.test(path);

/** For a client of the tenant's own, or of a shared app, whose endpoints no tenant can change. */
export function targetCallback(namespace: string, { kind, name }: TargetRef): string {
  if (kind === "ClusterExternalApp") return `/oauth/callback/shared/${name}`;
  return `/oauth/callback/${kind === "MCPServer" ? "mcp" : "app"}/${namespace}/${name}`;
}

/** Tenants can share it, since none can change a managed client's endpoints. */
export const managedCallback = (provider: string): string => `/oauth/callback/managed/${provider}`;

/** For a client that Tidegate makes for one MCP server, which therefore gets no consent that was given for another. */
export function clientUrls(origin: string, tag: string): { redirectUri: string; documentUrl: string } {
  return { redirectUri: `${origin}/oauth/callback/client/${tag}`, documentUrl: `${origin}${DOCUMENTS_PATH}/${tag}` };
}
