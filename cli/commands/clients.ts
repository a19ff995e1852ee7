// The commands that are used on a running gate.
import { type Command, InvalidArgumentError, Option } from "commander";
import { STATES } from "../../lib/approvals/approval.ts";
import { RESULTS } from "../../lib/audit/record.ts";
import { keyTypeOption, parseCount, someText } from "../arguments.ts";
import { databaseOption, ownNamespaceOption } from "../roles/options.ts";
import { lazily } from "./lazily.ts";

const ID = "the approval's id, or its first four or more characters";

function addApprovals(program: Command): void {
  const approvals = program.command("approvals").description("see and decide the requests that wait for a person");
  // A misspelt command would be taken for an argument of the default one.
  approvals.hook("preSubcommand", ({ args: [word = "-"] }, command) => {
    if (!word.startsWith("-") && word !== command.name()) approvals.error(`error: unknown command '${word}'`);
  });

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
      .action(lazily(() => import("../approvals/actions.ts"), "list")),
    approvals
      .command("show")
      .description("show one approval's card and its whole request")
      .argument("<id>", ID)
      .option("--save <folder>", "also write its attachments and other files there", someText)
      .action(lazily(() => import("../approvals/actions.ts"), "show")),
    approvals
      .command("watch", { isDefault: true })
      .description("show approvals as they come; on a terminal, ask for each decision (the default)")
      .action(lazily(() => import("../approvals/actions.ts"), "watch")),
    approvals
      .command("approve")
      .description("let a request through")
      .argument("<id>", ID)
      .option("--for-session", "also allow its actions on its resources for the session, eight hours at most")
      .addOption(new Option("--any-resource", "as --for-session, but on any resource").implies({ forSession: true }))
      .option("--release <ids>", 'the waiting approvals that the grant may release, with commas between them, or "all"')
      .addOption(
        new Option("--accept", "for a changed MCP tool: also trust it from now on").conflicts([
          "forSession",
          "readOnly",
        ]),
      )
      .addOption(new Option("--read-only", "for a host: allow only GET and HEAD there").conflicts("forSession"))
      .action(lazily(() => import("../approvals/actions.ts"), "approve")),
    approvals
      .command("reject")
      .description("refuse a request")
      .argument("<id>", ID)
      .option("--reason <text>", "what the agent is told")
      .action(lazily(() => import("../approvals/actions.ts"), "reject")),
    approvals
      .command("link")
      .description("print a one-time link that signs in to the console")
      .option("--user <name>", "as this user, in one namespace (default: as your token, with all its rights)", someText)
      .action(lazily(() => import("../approvals/actions.ts"), "link")),
  ];

  for (const command of commands) withApiOptions(command);
}

/** The flags of every client of a gate's API. */
function withApiOptions(command: Command): Command {
  return withGateChoice(
    command
      .option(
        "-n, --namespace <name>",
        "only this namespace (default: your context's, or else all that you may see)",
        someText,
      )
      .addOption(new Option("-A, --all-namespaces", "in a cluster: all that you may see").conflicts("namespace"))
      .option("--json", "print JSON"),
  );
}

export function withGateChoice(command: Command): Command {
  const ofCluster = (flags: string, what: string): Option =>
    new Option(flags, what).argParser(someText).conflicts(["state", "api", "tokenFile", "caFile"]);
  return command
    .addOption(ofCluster("--context <name>", "the gate in the cluster of this kubeconfig context"))
    .addOption(ofCluster("--kubeconfig <file>", "the gate in the cluster of this kubeconfig"))
    .option("--state <dir>", "the state folder of a local gate", someText)
    .option("--api <url>", 'the API of any other gate, or "local" or "cluster" (or TIDEGATE_API)', someText)
    .option("--token-file <file>", "its bearer token (or TIDEGATE_TOKEN_FILE, or TIDEGATE_TOKEN)", someText)
    .option("--ca-file <file>", "the CA of its certificate", someText);
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DATE = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

function parseTime(text: string): string {
  const [, amount, unit = ""] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  const [, day = ""] = DATE.exec(text) ?? [];
  if (amount) return new Date(Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0)).toISOString();
  // Date takes 30 February for a day in March.
  if (day && new Date(day).toJSON()?.startsWith(day) && new Date(text).toJSON()) return new Date(text).toISOString();
  throw new InvalidArgumentError(
    "Write an age such as 30m, 12h or 7d, a UTC day such as 2030-01-31, or 2030-01-31T12:00:00Z.",
  );
}

function addAudit(program: Command): void {
  const command = program
    .command("audit")
    .description("List or export what sandboxes did and were refused, newest first.")
    .summary("list or export the audit trail")
    .option("--since <time>", "from this time on: an age such as 12h, a day, or RFC 3339", parseTime)
    .option("--until <time>", "before this time", parseTime)
    .addOption(new Option("--allowed", "only requests that were sent").conflicts("refused"))
    .option("--refused", "only requests that were not")
    .addOption(new Option("--policy <verdict>", "only this verdict").choices(["ALWAYS", "ASK", "DENY"]))
    .option("--user <name>", "only this user's", someText)
    .option("--sandbox <id>", "only this sandbox's", someText)
    .option("--host <host>", "only to this host", (text) => someText(text).toLowerCase())
    .option("--method <method>", "only with this method", (text) => someText(text).toUpperCase())
    .option("--target <name>", "only to this app or MCP server", someText)
    .option("--action <id>", "only where this is the strictest action", someText)
    .option("--resource <name>", "only on this resource, such as acme/shop", someText)
    .option("--search <text>", "only with this text in an action, the resource, the target or the host", someText)
    .addOption(new Option("--result <result>", "only with this result").choices(RESULTS))
    .option("--reason <code>", "only for this reason, such as policy_denied", someText)
    .option("--approval <id>", "only under this approval", someText)
    .option("--grant <id>", "only through this grant", someText)
    .option("--decided-by <name>", "only what this person decided, granted, pre-approved, stopped or resumed", someText)
    .option("--injected <name>", "only with this credential, such as app:shop", someText)
    .option("--limit <count>", "at most this many (default: 50, or all with --jsonl)", parseCount)
    .option("--cursor <id>", "go on after this record", someText)
    .addOption(
      new Option("--tokens", "sum up tokens by sandbox, user and model").conflicts(["jsonl", "limit", "cursor"]),
    )
    .addOption(new Option("--jsonl", "export JSON Lines").conflicts("json"));
  withApiOptions(command).action(lazily(() => import("../audit/audit.ts"), "audit"));
}

function addStops(program: Command): void {
  const orders = {
    stop: "refuse all requests of a sandbox, a user or a namespace, and end what is open",
    resume: "lift a stop",
  };
  for (const [verb, summary] of Object.entries(orders) as [keyof typeof orders, string][]) {
    const command = program
      .command(verb)
      .description(summary)
      .addOption(new Option("--sandbox <name>", "a sandbox, by its id or its pod's name").argParser(someText))
      .addOption(new Option("--user <name>", "all of a user's sandboxes").argParser(someText).conflicts("sandbox"))
      .addOption(new Option("--all", "a whole namespace").conflicts(["sandbox", "user"]))
      .addOption(
        new Option("--run <pid>", "one `tidegate run`")
          .argParser(parseCount)
          .conflicts(["state", "api", "tokenFile", "context", "kubeconfig"]),
      )
      .option("--reason <text>", "why, for the audit; the agent is not told", someText);
    withApiOptions(command).action(lazily(() => import("../stop/stop.ts"), verb));
  }
  const stops = program.command("stops").description("list what is stopped, by whom and why");
  withApiOptions(stops).action(lazily(() => import("../stop/stop.ts"), "list"));
}

function addSuggest(program: Command): void {
  const command = program
    .command("suggest")
    .description("turn a gate's history into policies to review and commit")
    .option(
      "--threshold <count>",
      "how many decisions by people turn an ASK into ALWAYS or DENY (default: 5)",
      parseCount,
    );
  withApiOptions(command).action(lazily(() => import("../suggest/suggest.ts"), "suggest"));
}

function addCa(program: Command): void {
  const ca = program.command("ca").description("see and rotate the CA that sandboxes trust");
  const commands = [
    ca
      .command("status")
      .description("list the published roots")
      .action(lazily(() => import("../ca/actions.ts"), "status")),
    ca
      .command("rotate")
      .description("give new sandboxes a new root; running ones keep theirs")
      .option("--revoke", "drop every older root at once, which breaks the sandboxes that trust only those")
      .addOption(keyTypeOption("--key-type", "the new root's key (default: as the newest root's)"))
      .addOption(new Option("--cert <file>", "use your own CA: its PEM chain").conflicts(["cluster", "keyType"]))
      .addOption(new Option("--key <file>", "and its PEM key").conflicts(["cluster", "keyType"]))
      .action(lazily(() => import("../ca/actions.ts"), "rotate")),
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

function addDoctor(program: Command): void {
  program
    .command("doctor")
    .summary("check a sandbox pod from the inside")
    .description(
      "Say whether a pod is identified, trusts the CA and is locked in. It uses your kubeconfig, and runs a short-lived " +
        "ephemeral container in the pod. Exits with 1 if a check fails.",
    )
    .argument("<pod>", "the pod's name")
    .option("-n, --namespace <name>", "the pod's namespace (default: your context's)")
    .option("--json", "print the result as JSON")
    .action(lazily(() => import("../doctor/doctor.ts"), "doctor"));
  program
    .command("probe", { hidden: true })
    .description("The part of doctor that runs in the pod.")
    .argument("<uid>", "the pod's UID")
    .action(async (uid: string) => {
      const { probe } = await import("../doctor/probe.ts");
      console.log(JSON.stringify(await probe(uid, process.env)));
    });
}

function addAdopt(program: Command): void {
  program
    .command("adopt")
    .description("after a restore, give namespaces the rows of their old UIDs (run it in an operator's pod)")
    .argument("[namespaces...]", "the namespaces that get their rows (default: all that were restored)")
    .option("--from <uid>", "the old UID, for a namespace that was deleted or has another name now", someText)
    .addOption(
      new Option("--discard <uid>", "delete an old UID's rows, other than its audit trail and approvals")
        .argParser(someText)
        .conflicts("from"),
    )
    .option("--yes", "do it; without this, only show what would be done")
    .option("--json", "print JSON")
    .addOption(ownNamespaceOption())
    .addOption(databaseOption())
    .action(lazily(() => import("../adopt/adopt.ts"), "runAdopt"));
}

export const CLIENTS = [addApprovals, addAudit, addStops, addSuggest, addCa, addDoctor, addAdopt];
