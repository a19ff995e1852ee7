// The flags that `up`, `run` and `check` share.
import type { Command } from "commander";
import type { ConnectTo } from "../../lib/destination/connect-to.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import { accepting, parseCidr, parseConnectTo, parseEndpoint, registryUrl, repeated, someText } from "../arguments.ts";
import type { ConsoleOptions } from "../console-options.ts";
import type { SandboxOptions } from "../contain/options.ts";
import { isNamespaceName } from "../manifests/schemas.ts";
import { type ParentFlags, withParentOptions } from "../parent-proxy.ts";
import type { WithOptions } from "../with/with.ts";

export interface SecretKey {
  namespace?: string;
  name: string;
  key: string;
}

export interface SecretFromEnv extends SecretKey {
  variable: string;
}

export interface SecretFromCommand extends SecretKey {
  command: string;
}

export interface LocalOptions extends ConsoleOptions, ParentFlags, SandboxOptions, WithOptions {
  file?: string[];
  user?: string;
  secretFromEnv?: SecretFromEnv[];
  secretFromCommand?: SecretFromCommand[];
  print?: boolean;
  state?: string;
  listen?: Endpoint;
  socksListen?: Endpoint;
  retentionDays?: number;
  apiListen?: Endpoint;
  adminGroup?: string[];
  upstreamCa?: string[];
  connectTo?: ConnectTo[];
  internalCidr?: string[];
  registry?: UrlPattern[];
  databaseUrl?: string;
  natsUrl?: string;
  docker?: boolean;
  trustDir?: string;
  checkInListen?: Endpoint;
  json?: boolean;
  summary?: boolean;
}

const namespaceName = accepting(isNamespaceName, "Use lower-case letters, digits and -, such as team-a.");

function splitSecret(text: string): [SecretKey | undefined, string] {
  const [, namespace, name, key, rest = ""] = /^(?:([a-z0-9-]+)\/)?([a-z0-9.-]+)\/([-.\w]+)=(.*)$/s.exec(text) ?? [];
  return [name && key ? { namespace, name, key } : undefined, rest];
}

// These throw no InvalidArgumentError, which commander prints with the argument: after a stray $, that is the secret.
function parseSecretFromEnv(text: string): SecretFromEnv {
  const [secret, variable] = splitSecret(text);
  if (secret && /^[A-Za-z_]\w*$/.test(variable)) return { ...secret, variable };
  throw new Error("Write --secret-from-env as SECRET/KEY=VARIABLE, such as shop/token=SHOP_TOKEN, with no $.");
}

function parseSecretFromCommand(text: string): SecretFromCommand {
  const [secret, command] = splitSecret(text);
  if (secret && command.trim()) return { ...secret, command };
  throw new Error("Write --secret-from-command as SECRET/KEY=COMMAND, such as 'shop/token=pass show shop'.");
}

const providerNames = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").map((name) => name.trim()),
];

/** A command with no arguments of its own can take `<path...>`, as a shell's `-f *.yaml` gives it. */
export function withManifestOptions(command: Command, paths = "<path>"): Command {
  return command
    .option(`-f, --file ${paths}`, "a manifest, a folder of them, or - for stdin (repeats)", repeated(someText))
    .option(
      "--with <providers>",
      "turn on providers with rules for a coding agent, such as github,linear",
      providerNames,
    )
    .option("-n, --namespace <name>", "the namespace of the local sandbox and of manifests without one", namespaceName)
    .option(
      "--registry <url>",
      "a package registry, in place of those that your tools use (repeats)",
      repeated(registryUrl),
    );
}

export function withGateOptions(
  command: Command,
  defaults: { state: string; proxy: string; socks: string; api: string },
): Command {
  return withParentOptions(withManifestOptions(command), true)
    .option("--user <name>", "the local sandbox's user", someText)
    .option(
      "--secret-from-env <secret/key=variable>",
      "fill a Secret's key from a variable (repeats)",
      repeated(parseSecretFromEnv),
    )
    .option(
      "--secret-from-command <secret/key=command>",
      "fill a Secret's key with what a line of shell prints (repeats)",
      repeated(parseSecretFromCommand),
    )
    .option("--state <dir>", `where keys and approvals are kept (default: ${defaults.state})`, someText)
    .option("--listen <host:port>", `the proxy's address (default: ${defaults.proxy})`, parseEndpoint)
    .option("--socks-listen <host:port>", `the SOCKS5 address (default: ${defaults.socks})`, parseEndpoint)
    .option("--api-listen <host:port>", `the API's address (default: ${defaults.api})`, parseEndpoint)
    .option(
      "--admin-group <name>",
      "a group of the admin token, for rules with approvers (repeats)",
      repeated(someText),
    )
    .option("--upstream-ca <file>", "also trust these PEM certificates for origins (repeats)", repeated(someText))
    .option(
      "--connect-to <host:port:address:port>",
      "reach a host elsewhere, as in curl (repeats)",
      repeated(parseConnectTo),
    )
    .option("--internal-cidr <cidr>", "treat a range as internal (repeats)", repeated(parseCidr))
    .option("--database-url <url>", "use PostgreSQL, not the built-in database", someText)
    .option("--nats-url <url>", "wake other replicas through NATS", someText);
}
