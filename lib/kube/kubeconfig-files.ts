import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Those that kubectl would read. */
export function kubeconfigFiles({ KUBECONFIG, HOME, USERPROFILE }: NodeJS.ProcessEnv): string[] {
  const home = HOME || USERPROFILE;
  return (KUBECONFIG ? KUBECONFIG.split(delimiter) : home ? [join(home, ".kube", "config")] : []).filter(existsSync);
}
