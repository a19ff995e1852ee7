import { type Command, InvalidArgumentError, Option } from "commander";
import type { Endpoint } from "../../lib/endpoint.ts";
import { CHECK_IN_PORT } from "../../lib/sandbox/wiring.ts";
import { parseEndpoint } from "../arguments.ts";
import type { EnterOptions } from "../sandbox/enter.ts";
import { withPorts } from "../sandbox/options.ts";

function parseUser(text: string): EnterOptions["user"] {
  const [, uid, gid = uid] = /^([1-9]\d{0,8})(?::(\d{1,9}))?$/.exec(text) ?? [];
  if (!uid) throw new InvalidArgumentError("Write UID or UID:GID in numbers, such as 1000:1000, and not root's.");
  return { uid: Number(uid), gid: Number(gid) };
}

const parseGate = (text: string): Endpoint => parseEndpoint(/:\d+$/.test(text) ? text : `${text}:${CHECK_IN_PORT}`);

export function addEnter(program: Command): void {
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
