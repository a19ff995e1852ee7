// How the gate's variables reach a command or a shell.

import { namedFile } from "../../../lib/package.ts";

import { LOGIN_VARIABLES } from "../../parent-proxy.ts";

// Inherited, these would take some client around the gate or to another proxy.
const BYPASSES = ["all_proxy", "no_proxy", "ftp_proxy", "ws_proxy", "wss_proxy", "grpc_proxy", "no_grpc_proxy"]
  .concat(["proxy", "http_proxy", "https_proxy", "noproxy", "no_proxy"].map((name) => `npm_config_${name}`))
  .concat(["proxy", "http_proxy", "https_proxy"].map((name) => `yarn_${name}`))
  .concat(["http_proxy", "https_proxy", "no_proxy"].map((name) => `global_agent_${name}`))
  .concat(["pip_proxy", "cargo_http_proxy"]);
// With these, a command could approve its own requests.
const ADMIN = ["TIDEGATE_TOKEN", "TIDEGATE_TOKEN_FILE"];
const WITHHELD = [...ADMIN, ...LOGIN_VARIABLES];

/** A sandbox's loopback is its own and skips the proxy. Without one it is the user's machine, which the gate guards. */
function withoutBypass(variables: Record<string, string>): [string, string][] {
  const JAVA_TOOL_OPTIONS = `${variables.JAVA_TOOL_OPTIONS ?? ""} -Dhttp.nonProxyHosts=`;
  return Object.entries({ ...variables, JAVA_TOOL_OPTIONS }).filter(([name]) => name.toLowerCase() !== "no_proxy");
}

export function childEnvironment(
  inherited: NodeJS.ProcessEnv,
  gate: Record<string, string>,
  secretVariables: string[],
): NodeJS.ProcessEnv {
  // npm reads its variables in any case, and with - or _.
  const leadsAround = (name: string): boolean => BYPASSES.includes(name.toLowerCase().replaceAll("-", "_"));
  const kept = Object.entries(inherited).filter(
    ([name]) => !leadsAround(name) && !secretVariables.includes(name) && !WITHHELD.includes(name),
  );
  const preload = namedFile("#preload");
  const NODE_OPTIONS = `${inherited.NODE_OPTIONS ?? ""} --require "${preload.replace(/["\\]/g, "\\$&")}"`.trim();
  const ours = Object.fromEntries(withoutBypass(gate));
  const JAVA_TOOL_OPTIONS = `${inherited.JAVA_TOOL_OPTIONS ?? ""} ${ours.JAVA_TOOL_OPTIONS}`.trim();
  return { ...Object.fromEntries(kept), ...ours, NODE_OPTIONS, JAVA_TOOL_OPTIONS };
}

export const shellQuoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

export function environmentFile(gate: Record<string, string>): string {
  const unset = `unset ${BYPASSES.flatMap((name) => [name, name.toUpperCase()]).join(" ")}\n`;
  return (
    unset +
    withoutBypass(gate)
      .map(([name, value]) => `export ${name}=${shellQuoted(value)}\n`)
      .join("")
  );
}
