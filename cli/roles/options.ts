// What the two cluster roles are both told.
import { hostname, networkInterfaces } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import { ANNOTATIONS, LABELS } from "../../crds/names.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { parseEndpoint } from "../arguments.ts";
import { type ParentFlags, withParentOptions } from "../parent-proxy.ts";

export interface RoleOptions extends ParentFlags {
  namespace: string;
  replica: string;
  namespaceSelector: string;
  podSelector: string;
  userAnnotation: string;
  sandboxIdAnnotation: string;
  databaseUrl: string;
  natsUrl: string;
  upstreamCa?: string;
  healthListen: Endpoint;
  metricsByTenant?: boolean;
}

/** Equalities only, as in a NetworkPolicy's matchLabels. An empty selector would select everything. */
function parseSelector(text: string): string {
  if (text.split(",").every((label) => /^[\w./-]+=[\w.-]*$/.test(label))) return text;
  throw new InvalidArgumentError("Write KEY=VALUE, or several with commas between them.");
}

/** An option whose default is the port on every address of the pod. */
export function listenOption(flag: string, description: string, port: number): Option {
  const ipv6 = Object.values(networkInterfaces()).some((entries) => entries?.some(({ family }) => family === "IPv6"));
  return new Option(`${flag} <host:port>`, description)
    .argParser(parseEndpoint)
    .default({ host: ipv6 ? "::" : "0.0.0.0", port }, `port ${port} on every address`);
}

const required = (flags: string, description: string, variable: string): Option =>
  new Option(flags, description).env(variable).makeOptionMandatory();

export const ownNamespaceOption = (): Option =>
  required("--namespace <name>", "Tidegate's own namespace", "TIDEGATE_NAMESPACE");
export const databaseOption = (): Option => required("--database-url <url>", "PostgreSQL", "TIDEGATE_DATABASE_URL");

export function addRoleOptions(command: Command): Command {
  return withParentOptions(command)
    .addOption(ownNamespaceOption())
    .addOption(databaseOption())
    .addOption(required("--nats-url <url>", "NATS", "TIDEGATE_NATS_URL"))
    .addOption(
      new Option("--replica <name>", "this pod's name").env("TIDEGATE_REPLICA").default(hostname(), "the host name"),
    )
    .option("--namespace-selector <labels>", "what enables a namespace", parseSelector, `${LABELS.enabled}=true`)
    .option("--pod-selector <labels>", "what makes a pod a sandbox", parseSelector, `${LABELS.sandbox}=true`)
    .option("--user-annotation <key>", "the annotation that names a sandbox's user", ANNOTATIONS.user)
    .option("--sandbox-id-annotation <key>", "the annotation that names a sandbox", ANNOTATIONS.sandboxId)
    .option("--upstream-ca <file>", "also trust these PEM certificates for origins")
    .option("--metrics-by-tenant", "label the tokens in /metrics with their namespace, user and sandbox")
    .addOption(listenOption("--health-listen", "where /healthz and /readyz are served", 8081));
}
