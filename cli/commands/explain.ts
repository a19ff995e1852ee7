import { type Command, InvalidArgumentError } from "commander";
import { repeated } from "../arguments.ts";
import type { ExplainOptions } from "../explain/explain.ts";
import { withManifestOptions } from "../local/options.ts";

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
  tidegate explain -f manifests/ POST https://api.shop.test/v1/orders/7/refund --data '{"amount": 15}'
  tidegate explain -f manifests/ POST https://mcp.crm.test/mcp --tool delete_contact --args '{"id": 7}'
  tidegate explain -f manifests/ POST https://api.linear.app/graphql --graphql '{ viewer { id } }'
  tidegate explain -f manifests/ POST https://github.com/acme/app.git --push main`;

export function addExplain(program: Command): void {
  withManifestOptions(program.command("explain"))
    .summary("show a request's verdict and the rule behind it")
    .description("Show a request's verdict and the rule behind it. Nothing is sent, and no name is resolved.")
    .argument("<method>", "such as GET")
    .argument("<url>", "such as https://api.github.com/user")
    .option(
      "-d, --data <text>",
      "the body: JSON if it starts with { or [, else a form, unless a header says otherwise",
      joinedData,
    )
    .option("-H, --header <name:value>", "a header (repeats)", repeated(pairAt(":", '"Accept: text/plain"')))
    .option("--user <name>", "the sandbox's user")
    .option("-l, --label <key=value>", "a label of the sandbox's pod (repeats)", repeated(pairAt("=", "tier=batch")))
    .option("--tool <name>", "call this tool of the MCP server at the URL")
    .option("--args <json>", "the tool's arguments", jsonObject)
    .option("--graphql <query>", "send this GraphQL document")
    .option("--variables <json>", "the document's variables", jsonObject)
    .option("--push <ref>", "push to this branch or ref of the git repository at the URL (repeats)", repeated(String))
    .option("--delete <ref>", "delete this branch or ref of the git repository at the URL (repeats)", repeated(String))
    .option("--json", "print the result as JSON")
    .addHelpText("after", EXAMPLES)
    .action(async (method: string, url: string, options: ExplainOptions) => {
      const { explain } = await import("../explain/explain.ts");
      await explain(method, url, options);
    });
}
