// What kubectl follows, and the library does not.

import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { dirname, resolve } from "node:path";
import { parse } from "yaml";
import { anyDirect, parseDirect } from "../../lib/destination/parent.ts";
import { endpointOf } from "../../lib/endpoint.ts";

/** As in Go, the names in upper case come first, and loopback has no proxy. */
export function proxyFor(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  const entries = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ""}`.split(/[\s,]+/);
  const isDirect = anyDirect(entries.flatMap((entry) => (entry && parseDirect(entry)) || []));
  const { host, port } = endpointOf(server, 443);
  if (!proxy || isDirect(host, port, isIP(host) ? [host] : [])) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

/** The `tokenFile` of the first user of that name. */
export function tokenFileOf(files: string[], name: string): string | undefined {
  for (const file of files) {
    const users: { name: string; user?: { tokenFile?: string } }[] = parse(readFileSync(file, "utf8"))?.users ?? [];
    const found = users.find((any) => any.name === name);
    if (found) return found.user?.tokenFile && resolve(dirname(file), found.user.tokenFile);
  }
  return undefined;
}
