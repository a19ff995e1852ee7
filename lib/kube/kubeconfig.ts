// A person's kubeconfig, read as kubectl reads it. The library lets the last file choose the context, not the first.

import { dirname, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { kubeconfigFiles } from "./kubeconfig-files.ts";

export function readKubeconfig(files: string[], context?: string): KubeConfig {
  const merged = new KubeConfig();
  for (const file of files) {
    const one = new KubeConfig();
    try {
      one.loadFromFile(file);
    } catch (error) {
      // The YAML parser goes on to quote the file.
      throw new Error(`Cannot read the kubeconfig ${file}: ${(error as Error).message.split("\n")[0]}`);
    }
    for (const { exec } of one.users)
      if (/[/\\]/.test(exec?.command)) exec.command = resolve(dirname(file), exec.command);
    // A look-up takes the first of a name.
    merged.clusters.push(...one.clusters);
    merged.users.push(...one.users);
    merged.contexts.push(...one.contexts);
    merged.currentContext ||= one.currentContext;
  }
  if (context) merged.currentContext = context;
  return merged;
}

/** The pod's service account, or else KUBECONFIG. */
export function defaultConfig(): KubeConfig {
  const files = kubeconfigFiles(process.env);
  const config = readKubeconfig(files);
  if (files.length === 0) config.loadFromDefault();
  if (config.getCurrentCluster()?.server.startsWith("https:")) return config;
  throw new Error("No Kubernetes cluster was found. Run this command in a pod, or set KUBECONFIG.");
}
