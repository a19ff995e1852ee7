// The flags for a parent proxy, which the roles and the local commands share.
import { isIP } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import { inRanges } from "../lib/destination/cidr.ts";
import {
  createParent,
  type Direct,
  type Parent,
  type ParentProxy,
  parseDirect,
  parseProxyUrl,
} from "../lib/destination/parent.ts";
import type { Endpoint } from "../lib/endpoint.ts";
import { UNTAGGED } from "../lib/sandbox/sandbox.ts";
import { someText } from "./arguments.ts";

export interface ParentFlags {
  /** False says to ignore the proxy variables. */
  parentProxy?: ParentProxy | false;
  parentProxyCa?: string;
  parentProxyDirect?: Direct[];
  parentProxyGuarded?: boolean;
}

const USERNAME = "TIDEGATE_PARENT_PROXY_USERNAME";
const PASSWORD = "TIDEGATE_PARENT_PROXY_PASSWORD";
export const LOGIN_VARIABLES = [USERNAME, PASSWORD];

const FORM = "http://HOST:PORT or https://HOST:PORT, with any USER:PASSWORD@ percent-encoded";

// No InvalidArgumentError, which commander prints with the argument and so with its password.
function proxyUrl(text: string): ParentProxy {
  const proxy = parseProxyUrl(text);
  if (proxy) return proxy;
  throw new Error(`Write --parent-proxy as ${FORM}.`);
}

const entriesOf = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

function directHosts(text: string, earlier: Direct[] = []): Direct[] {
  const parsed = entriesOf(text).map((entry) => {
    const direct = parseDirect(entry);
    if (direct) return direct;
    throw new InvalidArgumentError(`${JSON.stringify(entry)} is no domain, HOST:PORT, address or CIDR.`);
  });
  return [...earlier, ...parsed];
}

/** With `variables`, the command follows HTTPS_PROXY and its kin. */
export function withParentOptions(command: Command, variables = false): Command {
  const fallback = variables ? " (default: HTTPS_PROXY and HTTP_PROXY)" : "";
  command.option("--parent-proxy <url>", `reach public hosts through this HTTP proxy${fallback}`, proxyUrl);
  if (variables) command.option("--no-parent-proxy", "ignore the proxy variables");
  return command
    .option("--parent-proxy-ca <file>", "also trust these PEM certificates for an https:// parent", someText)
    .option("--parent-proxy-direct <hosts>", "reach these without the parent, as in NO_PROXY (repeats)", directHosts)
    .option("--parent-proxy-guarded", "the parent refuses internal addresses itself, so it may resolve any name");
}

const isLoopback = inRanges(["127.0.0.0/8", "::1", "0.0.0.0", "::"]);
const isHere = (host: string): boolean => host === "localhost" || (isIP(host) !== 0 && isLoopback(host));

const isAt = ({ host, port }: Endpoint, listen?: Endpoint): boolean =>
  port === listen?.port && (host === listen.host || (isHere(host) && isHere(listen.host)));

/** Whether these are the variables that a gate gives its sandbox, as in a shell that has sourced its `env`. */
const isGate = ({ login = "" }: ParentProxy, env: NodeJS.ProcessEnv): boolean =>
  login.startsWith(`${UNTAGGED}:`) && env.GIT_HTTP_PROXY_AUTHMETHOD === "basic" && env.NODE_USE_ENV_PROXY === "1";

/** As in curl, the name in lower case wins, even if its value is empty. */
function fromVariable(env: NodeJS.ProcessEnv, lower: string, listen?: Endpoint): ParentProxy | undefined {
  const name = lower in env ? lower : lower.toUpperCase();
  const text = env[name]?.trim();
  if (!text) return undefined;
  const proxy = parseProxyUrl(text);
  if (!proxy) throw new Error(`Tidegate cannot follow ${name}. Write it as ${FORM}, or pass --no-parent-proxy.`);
  return isAt(proxy, listen) || isGate(proxy, env) ? undefined : proxy;
}

function withLogin(proxy: ParentProxy | undefined, env: NodeJS.ProcessEnv): ParentProxy | undefined {
  // A Secret that was made from a file often ends in a line break.
  const [user, password] = LOGIN_VARIABLES.map((name) => env[name]?.replace(/[\r\n]+$/, "") ?? "");
  if (user?.includes(":")) throw new Error(`${USERNAME} must not hold a colon.`);
  return proxy && (user || password) ? { ...proxy, login: `${user}:${password}` } : proxy;
}

export interface ParentContext {
  /** Holds the login. */
  env: NodeJS.ProcessEnv;
  /** Whether to follow the proxy variables in it too. */
  variables?: boolean;
  /** Absent for a command that connects nowhere. */
  readCa?(file: string, flag: string): string[];
}

export function parentOf(
  flags: ParentFlags & { listen?: Endpoint },
  { env, variables, readCa }: ParentContext,
): Parent | undefined {
  const { parentProxy: named, parentProxyCa: caFile, parentProxyGuarded: guarded, listen } = flags;
  if (named === false) return undefined;
  if (named && isAt(named, listen)) throw new Error("--parent-proxy names the gate's own address.");
  const [http, https] = ["http_proxy", "https_proxy"].map((name) =>
    withLogin(named ?? (variables ? fromVariable(env, name, listen) : undefined), env),
  );
  if (!http && !https) return undefined;
  // Other programs have entries of their own there, such as <local>.
  const inherited = variables
    ? entriesOf(env.no_proxy ?? env.NO_PROXY ?? "").flatMap((any) => parseDirect(any) ?? [])
    : [];
  const direct = [...(flags.parentProxyDirect ?? []), ...inherited];
  const ca = caFile === undefined ? undefined : readCa?.(caFile, "--parent-proxy-ca");
  return createParent({ http, https, direct, guarded, ca });
}
