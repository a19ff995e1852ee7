// A kubeconfig's credential plugin. The library's way to run one hides its prompts, and tells it nothing of the cluster.
// https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Cluster } from "@kubernetes/client-node";

export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

export async function runPlugin(plugin: ExecPlugin, cluster: Cluster, env: NodeJS.ProcessEnv): Promise<ExecCredential> {
  const { apiVersion, command, installHint = "" } = plugin;
  // A raw terminal is in use for a decision.
  const interactive = plugin.interactiveMode !== "Never" && Boolean(process.stdin.isTTY) && !process.stdin.isRaw;
  const about = plugin.provideClusterInfo && {
    server: cluster.server,
    "tls-server-name": cluster.tlsServerName,
    "insecure-skip-tls-verify": cluster.skipTLSVerify,
    "certificate-authority-data": cluster.caFile ? readFileSync(cluster.caFile, "base64") : cluster.caData,
    "proxy-url": cluster.proxyUrl,
  };
  const info = { apiVersion, kind: "ExecCredential", spec: { interactive, cluster: about || undefined } };
  const own = Object.fromEntries(plugin.env?.map(({ name, value }) => [name, value]) ?? []);
  const child = spawn(command, plugin.args ?? [], {
    env: { ...env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error: Error) => {
    throw new Error(`cannot run its credential plugin: ${error.message}. ${installHint}`.trim());
  });
  if (status !== 0) throw new Error(`its credential plugin ${command} failed`);
  try {
    const { status: credential } = JSON.parse(output);
    if (credential.token || credential.clientCertificateData) return credential;
  } catch {
    // The parser's message would quote a credential.
  }
  throw new Error(`its credential plugin ${command} gave no credential`);
}
