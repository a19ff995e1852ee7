// What each `tidegate approvals` command does.
import type { Approval, State } from "../../lib/approvals/approval.ts";
import type { ApprovalFilter } from "../../lib/approvals/read.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ApiClient } from "../client/api-client.ts";
import { type ClientOptions, findGate } from "../client/find-gate.ts";
import { printJson } from "../client/print.ts";
import { card, outcome, table } from "./card.ts";
import { followApprovals } from "./follow.ts";
import { promptApprovals } from "./prompt.ts";
import { saveFiles, wholeCard } from "./whole.ts";

export interface ListOptions extends ClientOptions, Pick<ApprovalFilter, "user" | "session" | "sandbox"> {
  status: State;
  all?: boolean;
  limit: number;
}

const { env, stdin, stdout, stderr } = process;

export async function list(options: ListOptions): Promise<void> {
  const { status, all, user, session, sandbox, limit } = options;
  const state = all ? undefined : status;
  const found = await search(await findGate(options, env), options, { state, user, session, sandbox }, limit + 1);
  const items = found.slice(0, limit);
  if (options.json) printJson({ items });
  else stdout.write(items.length > 0 ? table(items) : `No ${state ? `${state} ` : ""}approvals.\n`);
  if (found.length > limit) stderr.write(`These are the newest ${limit}; raise --limit for more.\n`);
}

export async function show(id: string, options: ClientOptions & { save?: string }): Promise<void> {
  const client = await findGate(options, env);
  const approval = await client.withWholeBody(await resolve(client, id, options));
  const saved = options.save === undefined ? [] : await saveFiles(approval, options.save);
  if (options.json) printJson(approval);
  else stdout.write(await wholeCard(approval));
  for (const path of saved) stderr.write(`Saved ${printable(path)}\n`);
}

export async function link(options: ClientOptions & { user?: string }): Promise<void> {
  const { user } = options;
  const client = await findGate(options, env);
  const [namespace, other] = user === undefined ? [] : await client.namespaces(options.namespace);
  if (other) throw new Error("A user's link is for one namespace. Name it with -n.");
  const made = await client.link(namespace && user !== undefined ? { namespace, user } : undefined);
  if (options.json) printJson(made);
  else stdout.write(`${printable(made.url)}\n`);
}

export async function approve(
  id: string,
  options: ClientOptions & { forSession?: boolean; readOnly?: boolean },
): Promise<void> {
  const client = await findGate(options, env);
  const approval = await resolve(client, id, options);
  report(
    await (options.forSession
      ? client.approveForSession(approval)
      : client.decide(approval, "APPROVED", undefined, options.readOnly)),
    options,
  );
}

export async function reject(id: string, options: ClientOptions & { reason?: string }): Promise<void> {
  const client = await findGate(options, env);
  report(await client.decide(await resolve(client, id, options), "REJECTED", options.reason), options);
}

export async function watch(options: ClientOptions): Promise<void> {
  const client = await findGate(options, env);
  const stopped = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stopped.abort());
  stdout.on("error", () => stopped.abort());
  const watching = { client, namespace: options.namespace, signal: stopped.signal };
  stderr.write("Watching for approvals. Ctrl-C stops.\n");
  if (stdin.isTTY && !options.json) return promptApprovals({ ...watching, input: stdin, output: stdout });
  return followApprovals({
    ...watching,
    onApproval: (approval) =>
      options.json || approval.decision ? report(approval, options) : stdout.write(card(approval)),
    onNotice: (message) => stderr.write(`${printable(message)}\n`),
  });
}

/** Newest first, across the namespaces in question. */
async function search(
  client: ApiClient,
  { namespace }: ClientOptions,
  filter: ApprovalFilter,
  limit: number,
): Promise<Approval[]> {
  const namespaces = await client.namespaces(namespace);
  const lists = await Promise.all(namespaces.map((name) => client.approvals(name, filter, limit)));
  return lists.flat().sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
}

async function resolve(client: ApiClient, id: string, options: ClientOptions): Promise<Approval> {
  const idPrefix = id.trim().toLowerCase();
  if (!/^[0-9a-f-]{4,36}$/.test(idPrefix))
    throw new Error(`"${id}" is not an approval's id. Give at least its first four characters.`);
  const [approval, other] = await search(client, options, { idPrefix }, 2);
  if (!approval) throw new Error(`No approval's id starts with ${idPrefix}. See \`tidegate approvals list\`.`);
  if (other) throw new Error(`${idPrefix} could be ${approval.id} or ${other.id}. Give more of the id.`);
  return approval;
}

function report(approval: Approval, { json }: ClientOptions): void {
  if (json) printJson(approval);
  else stdout.write(outcome(approval));
}
