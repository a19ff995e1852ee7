import { type Command, Option } from "commander";
import { KEY_ALGORITHMS } from "../../lib/pki/key-type.ts";

const actions = (): Promise<typeof import("../ca/actions.ts")> => import("../ca/actions.ts");

export const keyTypeOption = (flag: string, description: string): Option =>
  new Option(`${flag} <type>`, description).choices(Object.keys(KEY_ALGORITHMS));

export function addCa(program: Command): void {
  const ca = program.command("ca").description("see and rotate the CA that sandboxes trust");
  const commands = [
    ca
      .command("status")
      .description("list the published roots")
      .action(async (options) => (await actions()).status(options)),
    ca
      .command("rotate")
      .description("give new sandboxes a new root; running ones keep theirs")
      .option("--revoke", "drop every older root at once, which breaks the sandboxes that trust only those")
      .addOption(keyTypeOption("--key-type", "the new root's key (default: as the newest root's)"))
      .addOption(new Option("--cert <file>", "use your own CA: its PEM chain").conflicts(["cluster", "keyType"]))
      .addOption(new Option("--key <file>", "and its PEM key").conflicts(["cluster", "keyType"]))
      .action(async (options) => (await actions()).rotate(options)),
  ];
  for (const command of commands) {
    command
      .addOption(
        new Option("--cluster [namespace]", "the gate in this namespace of your kubeconfig's cluster").preset(
          "tidegate",
        ),
      )
      .addOption(new Option("--state <dir>", "the state folder of a local gate").conflicts("cluster"))
      .option("--json", "print JSON");
  }
}
