import type { Command } from "commander";
import { parseCidr, parseDays, repeated } from "../arguments.ts";
import { withConsoleOptions } from "../console-options.ts";
import type { OperatorOptions } from "../roles/operator.ts";
import { addRoleOptions, listenOption } from "../roles/options.ts";
import { keyTypeOption } from "./ca.ts";

export function addOperator(program: Command): void {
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
    .option("--api-host <name>", "one more name for the API's certificate (repeats)", repeated(String))
    .option("--api-tls-secret <name>", "a TLS Secret for the API, instead of a certificate from Tidegate's CA")
    .option("--ca-secret <name>", "a Secret with your own CA, in cert-manager's layout")
    .addOption(keyTypeOption("--ca-key-type", "the key of Tidegate's own roots").conflicts("caSecret"))
    .option("--oidc-rbac-prefix <text>", "what RBAC sees in front of the provider's user and group names")
    .option("--internal-cidr <cidr>", "a range that counts as internal (repeats)", repeated(parseCidr))
    .option("--seed-app <provider>", "a managed app to create, disabled, in each tenant (repeats)", repeated(String))
    .option("--retention-days <days>", "how long audit rows and decided approvals are kept (default: 30)", parseDays)
    .action(async (options: OperatorOptions) => {
      const { runOperator } = await import("../roles/operator.ts");
      await runOperator(options);
    });
}
