// The commands that the Helm chart, the webhook or a container runs.

import { type Command, InvalidArgumentError, Option } from "commander";
import type { Endpoint } from "../../lib/endpoint.ts";
import { tuneHeap } from "../../lib/heap.ts";
import { CHECK_IN_PORT } from "../../lib/sandbox/wiring.ts";
import {
  keyTypeOption,
  parseCidr,
  parseEndpoint,
  registryUrl,
  repeated,
  retentionOption,
  wholeNumber,
} from "../arguments.ts";
import { withConsoleOptions } from "../console-options.ts";
import { addRoleOptions, listenOption, ownNamespaceOption } from "../roles/options.ts";
import type { EnterOptions } from "../sandbox/enter.ts";
import { withPorts } from "../sandbox/options.ts";
import { lazily } from "./lazily.ts";
import { addInit, addSidecar } from "./pod.ts";

function addOperator(program: Command): void {
  withConsoleOptions(addRoleOptions(program.command("operator")))
    .summary("run the operator (the Helm chart does this)")
    .description("run the controllers, the webhook and the API in a cluster (the Helm chart does this)")
    .addOption(listenOption("--api-listen", "where the API is served, over TLS", 8090))
    .addOption(listenOption("--webhook-listen", "where the admission webhooks are served", 9443))
    .option(
      "--sandbox-settings <json>",
      "what the webhook adds to sandboxes; without it, no webhook is served",
      (text) => JSON.parse(text),
    )
    .option("--aggregated-api", "also serve the API through the Kubernetes API server, on the webhooks' port")
    .option("--api-host <name>", "one more name for the API's certificate (repeats)", repeated(String))
    .option("--api-tls-secret <name>", "a TLS Secret for the API, instead of a certificate from Tidegate's CA")
    .option("--ca-secret <name>", "a Secret with your own CA, in cert-manager's layout")
    .addOption(keyTypeOption("--ca-key-type", "the key of Tidegate's own roots").conflicts("caSecret"))
    .option("--oidc-rbac-prefix <text>", "what RBAC sees in front of the provider's user and group names")
    .option("--internal-cidr <cidr>", "a range that counts as internal (repeats)", repeated(parseCidr))
    .option("--registry <url>", "a package registry, for the preset packages (repeats)", repeated(registryUrl))
    .option("--seed-app <provider>", "a managed app to create, disabled, in each tenant (repeats)", repeated(String))
    .addOption(retentionOption())
    .action(lazily(() => import("../roles/operator.ts"), "runOperator"));
}

const parseSeconds = wholeNumber(/^\d{1,5}$/, "Write a whole number of seconds, below 100000.");

function addDataplane(program: Command): void {
  addRoleOptions(program.command("dataplane"))
    .summary("run a replica of the gate (the Helm chart does this)")
    .description("run one replica of the gate in a cluster (the Helm chart does this)")
    .addOption(listenOption("--listen", "where the proxy is served", 8080))
    .addOption(listenOption("--socks-listen", "where SOCKS5 is served", 1080))
    .addOption(listenOption("--start-listen", "where new sandboxes ask whether they may start", 8082))
    .option("--drain-seconds <seconds>", "how long work in flight may take after SIGTERM", parseSeconds, 190)
    .hook("preAction", tuneHeap)
    .action(lazily(() => import("../roles/dataplane.ts"), "runDataplane"));
}

function parseUser(text: string): EnterOptions["user"] {
  const [, uid, gid = uid] = /^([1-9]\d{0,8})(?::(\d{1,9}))?$/.exec(text) ?? [];
  if (!uid) throw new InvalidArgumentError("Write UID or UID:GID in numbers, such as 1000:1000, and not root's.");
  return { uid: Number(uid), gid: Number(gid) };
}

const parseGate = (text: string): Endpoint => parseEndpoint(/:\d+$/.test(text) ? text : `${text}:${CHECK_IN_PORT}`);

function addEnter(program: Command): void {
  withPorts(program.command("enter"))
    .summary("the entrypoint of a sandbox in Docker")
    .description(
      "Check in with the gate, close this container's network, give up root, and run the command beside a sidecar. " +
        "Without a command, stay as the sidecar of the containers that join this one's network.",
    )
    .argument("[command...]")
    .requiredOption("--gate <host[:port]>", `where \`up --docker\` takes check-ins (port ${CHECK_IN_PORT})`, parseGate)
    .addOption(
      new Option("--user <uid[:gid]>", "whom to become").argParser(parseUser).default(parseUser("65532"), "65532"),
    )
    .passThroughOptions()
    .action(async (command: string[], options: EnterOptions) => {
      (await import("../../dataplane/sidecar/memory.ts")).stayLean();
      const { enter } = await import("../sandbox/enter.ts");
      await enter(command, options);
    });
}

function addPrepare(program: Command): void {
  program
    .command("prepare", { hidden: true })
    .description(
      "Upgrade the CRDs and create the bundled servers' passwords and keys. The Helm chart runs this before the operator.",
    )
    .addOption(ownNamespaceOption())
    .option("--certificates <folder>", "where to write the bundled servers' certificates")
    .option("--no-crds", "leave the CRDs alone")
    .action(lazily(() => import("../roles/prepare.ts"), "prepare"));
}

export const INSIDE = [addOperator, addDataplane, addInit, addSidecar, addEnter, addPrepare];
