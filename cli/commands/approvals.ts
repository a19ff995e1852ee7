import { type Command, Option } from "commander";
import { STATES } from "../../lib/approvals/approval.ts";
import { parseCount, someText } from "../arguments.ts";

const ID = "the approval's id, or its first four or more characters";

const actions = (): Promise<typeof import("../approvals/actions.ts")> => import("../approvals/actions.ts");

export function addApprovals(program: Command): void {
  const approvals = program.command("approvals").description("see and decide the requests that wait for a person");

  const commands = [
    approvals
      .command("list")
      .description("list approvals, newest first")
      .addOption(new Option("--status <status>", "only approvals with this status").choices(STATES).default("pending"))
      .addOption(new Option("-a, --all", "pending and decided approvals alike").conflicts("status"))
      .option("--user <name>", "only this user's", someText)
      .option("--session <id>", "only this session's", someText)
      .option("--sandbox <id>", "only this sandbox's", someText)
      .option("--limit <count>", "at most this many", parseCount, 100)
      .action(async (options) => (await actions()).list(options)),
    approvals
      .command("show")
      .description("show one approval's card and its whole request")
      .argument("<id>", ID)
      .action(async (id, options) => (await actions()).show(id, options)),
    approvals
      .command("watch")
      .description("show approvals as they come; on a terminal, ask for each decision")
      .action(async (options) => (await actions()).watch(options)),
    approvals
      .command("approve")
      .description("let a request through")
      .argument("<id>", ID)
      .option("--for-session", "also allow its actions for the rest of its session, eight hours at most")
      .action(async (id, options) => (await actions()).approve(id, options)),
    approvals
      .command("reject")
      .description("refuse a request")
      .argument("<id>", ID)
      .option("--reason <text>", "what the agent is told")
      .action(async (id, options) => (await actions()).reject(id, options)),
    approvals
      .command("link")
      .description("print a one-time link that signs in to the console")
      .option("--user <name>", "as this user, in one namespace (default: as your token, with all its rights)", someText)
      .action(async (options) => (await actions()).link(options)),
  ];

  for (const command of commands) withApiOptions(command);
}

/** The flags of every client of a gate's API. */
export function withApiOptions(command: Command): Command {
  return command
    .option("-n, --namespace <name>", "only this namespace (default: all that you may see)", someText)
    .option("--json", "print JSON")
    .option("--state <dir>", "the state folder of a local gate", someText)
    .option("--api <url>", "the API of any other gate (or TIDEGATE_API)", someText)
    .option("--token-file <file>", "its bearer token (or TIDEGATE_TOKEN_FILE, or TIDEGATE_TOKEN)", someText)
    .option("--ca-file <file>", "the CA of its certificate", someText);
}
