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

/** Lists of options, to which the gate's are added. */
const EXTENDED = ["NODE_OPTIONS", "JAVA_TOOL_OPTIONS"];

/** A sandbox's loopback is its own and skips the proxy. Without one it is the user's machine, which the gate guards. */
function withoutBypass(variables: Record<string, string>): [string, string][] {
  const JAVA_TOOL_OPTIONS = `${variables.JAVA_TOOL_OPTIONS ?? ""} -Dhttp.nonProxyHosts=`.trim();
  const NODE_OPTIONS = `--require "${namedFile("#preload").replace(/["\\]/g, "\\$&")}"`;
  const all = { ...variables, JAVA_TOOL_OPTIONS, NODE_OPTIONS };
  return Object.entries(all).filter(([name]) => name.toLowerCase() !== "no_proxy");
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
  const ours = withoutBypass(gate).map(([name, value]) => [
    name,
    EXTENDED.includes(name) ? `${inherited[name] ?? ""} ${value}`.trim() : value,
  ]);
  return Object.fromEntries([...kept, ...ours]);
}

export const shellQuoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** The same for a shell, which may read it more than once. */
export function environmentFile(gate: Record<string, string>, secretVariables: string[]): string {
  const secrets = secretVariables.filter((name) => /^[A-Za-z_]\w*$/.test(name));
  const unset = [...BYPASSES.flatMap((name) => [name, name.toUpperCase()]), ...WITHHELD, ...secrets];
  const lines = withoutBypass(gate).map(([name, value]) => {
    const word = shellQuoted(value);
    if (!EXTENDED.includes(name)) return `export ${name}=${word}\n`;
    return `case "\${${name}-}" in *${word}) ;; *) export ${name}="\${${name}:+$${name} }"${word} ;; esac\n`;
  });
  return `unset ${unset.join(" ")}\n${lines.join("")}`;
}
