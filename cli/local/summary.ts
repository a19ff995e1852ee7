// What `up` tells a person once it is ready.
import { printable } from "../../lib/terminal-text.ts";
import { painter } from "../painter.ts";
import type { StateFolder } from "../state/state.ts";
import { shellQuoted } from "./clients/environment.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";

export function summary(
  plan: Plan,
  urls: { proxy: string; api: string; link: string },
  state: StateFolder,
  options: LocalOptions,
): string {
  const paint = painter(process.stdout);
  const word = (path: string): string => (/^[\w./-]+$/.test(path) ? path : shellQuoted(path));
  const targets = plan.namespaces.flatMap(({ name, targets }) => targets.map((target) => `${name}/${target.name}`));
  const pods = plan.pods.map(({ namespace, id, addresses }) => `${namespace}/${id} (${addresses})`);
  if (options.docker) pods.push("Docker's labelled containers");
  const policies = plan.cluster.egressPolicies.map(({ name }) => name);
  const rows = {
    Proxy: urls.proxy,
    API: urls.api,
    Targets: targets.join(", ") || "none",
    Egress: plan.assumesEgress ? "any public host, since the files hold no EgressPolicy" : policies.join(", "),
    Sandboxes: plan.home ? `${plan.home}/local` : pods.join(", ") || "none",
    ...(plan.home ? { "To use it": `. ${word(state.path("env"))}` } : { "CA file": state.path("ca.pem") }),
    Console: urls.link,
    "To decide": `open that link, or run tidegate approvals watch${options.state ? ` --state ${word(state.path())}` : ""}`,
  };
  const lines = Object.entries(rows).map(([name, text]) => `  ${paint("dim", name.padEnd(10))} ${printable(text)}\n`);
  return `${paint("bold", "Tidegate is up.")} It reloads the manifests when they change; Ctrl-C stops it.\n\n${lines.join("")}\n`;
}
