// The commands that work on this machine alone.

import { type Command, InvalidArgumentError } from "commander";
import { tuneHeap } from "../../lib/heap.ts";
import { parseEndpoint, repeated, retentionOption } from "../arguments.ts";
import { withConsoleOptions } from "../console-options.ts";
import { withSandboxOptions } from "../contain/options.ts";
import { type LocalOptions, withGateOptions, withManifestOptions } from "../local/options.ts";
import { MANIFEST } from "../manifests/files.ts";
import { withParentOptions } from "../parent-proxy.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { withGateChoice } from "./clients.ts";
import { lazily } from "./lazily.ts";

function addDemo(program: Command): void {
  program
    .command("demo")
    .summary("take an offline tour")
    .description("Take an offline tour: curl and an MCP client behind the gate, against stand-in origins. Needs curl.")
    .action(lazily(() => import("../demo/demo.ts"), "demo"));
}

function addRun(program: Command): void {
  const defaults = { state: "nowhere", proxy: "a free port", socks: "none", api: "a free port" };
  withSandboxOptions(withGateOptions(program.command("run"), defaults))
    .summary("run one command behind the gate")
    .description(
      "Run one command in a sandbox behind the gate, and exit with its status. Decide its requests with `tidegate approvals`.",
    )
    .usage("[--with <providers>] [-f <path>] [options] -- <command> [arguments...]")
    .argument("[command]")
    .argument("[arguments...]")
    .passThroughOptions()
    .option("--print", "write the manifests that --with stands for, and run nothing")
    .option("--json", "write the whole log to stderr as JSON lines, not only refusals")
    .option("--no-summary", "do not say at the end what the command did")
    .addHelpText(
      "after",
      "\nExamples:\n  tidegate run --with github -- claude\n  tidegate run -f shop.yaml --secret-from-env shop/token=SHOP_TOKEN -- your-agent",
    )
    .action(async (command: string | undefined, args: string[], options: LocalOptions, self: Command) => {
      if (options.print) return (await import("../local/print.ts")).printManifests(options, command, args);
      if (command === undefined) return self.error("error: missing required argument 'command'");
      // A shell turns -f *.yaml into this, and the gate would start without the other files' rules.
      if (MANIFEST.test(command))
        throw new Error(`${command} is no command; put -f before each manifest, or name their folder`);
      const { run } = await import("../local/run.ts");
      process.exitCode = await run(command, args, options);
    });
}

function addUp(program: Command): void {
  const command = withGateOptions(program.command("up"), {
    state: defaultStateFolder(),
    proxy: "127.0.0.1:8080",
    socks: "127.0.0.1:1080, or any free port with --listen",
    api: "127.0.0.1:8090",
  })
    .summary("run the whole gate in one process")
    .description("Run the whole gate in one process, and reload the manifests when they change.")
    .option("--json", "print a ready line and then the log, as JSON lines")
    .addOption(retentionOption())
    .optionsGroup("Docker:")
    .option("--docker", "serve Docker's containers that have the label tidegate.dev/sandbox=true")
    .option("--trust-dir <dir>", "where the CA's public files go, for containers to mount (default: STATE/trust)")
    .option(
      "--check-in-listen <host:port>",
      "where containers check in (default: the proxy's host, 8082)",
      parseEndpoint,
    );
  withConsoleOptions(command.optionsGroup("The console:"))
    .hook("preAction", tuneHeap)
    .action(lazily(() => import("../local/up.ts"), "up"));
}

function addCheck(program: Command): void {
  withManifestOptions(program.command("check"), "<path...>")
    .summary("validate manifests and test policies offline")
    .description(
      "Validate manifests offline, as an API server and the operator would. Exits with 1 on an error or a failed test.",
    )
    .option("--tests <file>", "a YAML list of requests with the verdicts they should get (repeats)", repeated(String))
    .option("--json", "print the result as JSON")
    .action(lazily(() => import("../check/check.ts"), "check"));
}

function pairAt(mark: string, example: string): (text: string) => [string, string] {
  return (text) => {
    const at = text.indexOf(mark);
    if (at < 1) throw new InvalidArgumentError(`Write it as in ${example}.`);
    return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
  };
}

function jsonObject(text: string): object {
  try {
    const value: unknown = JSON.parse(text);
    if (value?.constructor === Object) return value;
  } catch {
    // The message below serves for both.
  }
  throw new InvalidArgumentError(`Write a JSON object in single quotes, such as '{"id": 7}'.`);
}

/** As in curl, repeats are joined. curl would also read @FILE, whose name must not be judged as the body. */
function joinedData(text: string, earlier?: string): string {
  if (text.startsWith("@")) throw new InvalidArgumentError('No file is read; write --data "$(cat FILE)".');
  return earlier === undefined ? text : `${earlier}&${text}`;
}

const EXAMPLES = `
Examples:
  tidegate explain -f manifests/ POST https://api.shop.test/v1/orders/7/refund -H 'Content-Type: application/json' -d '{"amount": 15}'
  tidegate explain -f manifests/ POST https://mcp.crm.test/mcp --tool delete_contact --args '{"id": 7}'
  tidegate explain -f manifests/ POST https://api.linear.app/graphql --graphql '{ viewer { id } }'
  tidegate explain -f manifests/ POST https://github.com/acme/app.git --push main`;

function addExplain(program: Command): void {
  withGateChoice(withParentOptions(withManifestOptions(program.command("explain")), true))
    .summary("show a request's verdict and the rule behind it")
    .description(
      "Show a request's verdict and the rule behind it, under manifests, or else in a running gate. Nothing is sent, and no name is resolved.",
    )
    .argument("<method>", "such as GET")
    .argument("<url>", "such as https://api.github.com/user")
    .option(
      "-d, --data <text>",
      "the body; as with curl, it is sent as a form unless -H gives a Content-Type",
      joinedData,
    )
    .option("-H, --header <name:value>", "a header (repeats)", repeated(pairAt(":", '"Accept: text/plain"')))
    .option("--sandbox <name>", "in a running gate: take the user, labels and history of this id or pod")
    .option("--user <name>", "the sandbox's user")
    .option("--not-connected", "the user has connected no app or MCP server")
    .option("-l, --label <key=value>", "a label of the sandbox's pod (repeats)", repeated(pairAt("=", "tier=batch")))
    .option("--tool <name>", "call this tool of the MCP server at the URL")
    .option("--args <json>", "the tool's arguments", jsonObject)
    .option("--graphql <query>", "send this GraphQL document")
    .option("--variables <json>", "the document's variables", jsonObject)
    .option("--message <text>", "send this on a WebSocket at the URL, which GET opens")
    .option("--push <ref>", "push to this branch or ref of the git repository at the URL (repeats)", repeated(String))
    .option("--force <ref>", "the same, as a force push (repeats)", repeated(String))
    .option("--delete <ref>", "delete this branch or ref of the git repository at the URL (repeats)", repeated(String))
    .option(
      "--found <param=value>",
      "what lookups find; without it they fail (repeats)",
      repeated(pairAt("=", "owner=acme")),
    )
    .option("--did <action>", "assume that the sandbox has done this before (repeats)", repeated(String))
    .option("--json", "print the result as JSON")
    .addHelpText("after", EXAMPLES)
    .action(lazily(() => import("../explain/explain.ts"), "explain"));
}

export const LOCAL = [addDemo, addRun, addUp, addCheck, addExplain];
