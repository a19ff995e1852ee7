import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { ADA } from "../../local/oauth/world.ts";
import { folderWith } from "../../support/cli.ts";
import { basic, start, tunnel } from "../../support/client.ts";
import { originAuthority } from "../../support/origin.ts";

/** The arguments of `up` for these resources, with Ada as the sandbox's user and each host at its stand-in. */
export function gateFiles(resources, origins) {
  const manifests = resources.map((any) => JSON.stringify(any)).join("\n---\n");
  const folder = folderWith({ "gate.yaml": manifests, "ca.pem": originAuthority.certificate });
  const state = join(folder, "state");
  const detours = Object.entries(origins).flatMap(([host, { port }]) => ["--connect-to", `${host}::127.0.0.1:${port}`]);
  const files = ["-f", join(folder, "gate.yaml"), "--upstream-ca", join(folder, "ca.pem"), "--state", state];
  return { state, args: [...files, "--user", ADA, ...detours] };
}

/** A connection of the local sandbox's to a URL's host. */
export async function connectAs({ ready }, state, url, options?) {
  const { host } = new URL(url);
  const password = readFileSync(join(state, "proxy-password"), "utf8").trim();
  const proxyHeaders = { "Proxy-Authorization": basic("tidegate", password) };
  const { socket } = await tunnel({ port: Number(new URL(ready.proxy).port) }, `${host}:443`, { proxyHeaders });
  return connect({ socket, servername: host, ca: readFileSync(ready.caFile), ...options });
}

/** GETs a URL as the local sandbox. */
export const agentOf = (up, state) => async (url) => {
  const { host, pathname: path } = new URL(url);
  const socket = await connectAs(up, state, url);
  const { request, whole } = start(socket, { path, host });
  request.end();
  return whole().finally(() => socket.destroy());
};
