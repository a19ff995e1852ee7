// What each `tidegate approvals` command does.
import { setTimeout as delay } from "node:timers/promises";
import type { Approval, State } from "../../lib/approvals/approval.ts";
import { releasesMore } from "../../lib/approvals/covers.ts";
import type { ApprovalFilter } from "../../lib/approvals/read.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ApiClient } from "../client/api-client.ts";
import { type ClientOptions, findGate } from "../client/find-gate.ts";
import { printJson } from "../client/print.ts";
import { card, duplicateNews, outcome, shortId, table } from "./card.ts";
import { followApprovals } from "./follow.ts";
import { previewText } from "./grant.ts";
import { promptApprovals } from "./prompt.ts";
import { saveFiles, wholeCard } from "./whole.ts";

export interface ListOptions extends ClientOptions, Pick<ApprovalFilter, "user" | "session" | "sandbox"> {
  status: State;
  all?: boolean;
  limit: number;
}

export interface ApproveOptions extends ClientOptions {
  forSession?: boolean;
  anyResource?: boolean;
  release?: string;
  readOnly?: boolean;
}

/** How long `approve` waits to hear what came of the request. */
const OUTCOME_MS = 5000;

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

export async function approve(id: string, options: ApproveOptions): Promise<void> {
  if (options.release !== undefined && !options.forSession) throw new Error("--release needs --for-session.");
  const client = await findGate(options, env);
  const asked = await resolve(client, id, options);
  let approval = await (options.forSession
    ? grant(client, asked, options)
    : client.decide(asked, "APPROVED", undefined, options.readOnly));
  // The decision stands, so a failure to learn more is no failure of the command.
  try {
    for (const deadline = Date.now() + OUTCOME_MS; approval.outcome?.state === "sending" && Date.now() < deadline; )
      approval = await delay(100).then(() => client.approval(asked));
  } catch {}
  report(approval, options);
}

/** A grant that would send more than the one request is made only if `--release` has named all that it would. */
async function grant(client: ApiClient, approval: Approval, options: ApproveOptions): Promise<Approval> {
  const { anyResource = false, release = "" } = options;
  if (approval.decision || approval.target.kind === "Host") return client.approveForSession(approval, { anyResource });
  const preview = await client.previewGrant(approval, anyResource);
  stderr.write(previewText(preview));
  const releases = preview.releases.map((other) => other.id);
  const repeated = releasesMore({ ...preview, releases: [] }) ? [approval.id] : [];
  const named = release.split(",").map((prefix) => prefix.trim().toLowerCase());
  const isNamed = (id: string): boolean => named.some((prefix) => prefix.length >= 4 && id.startsWith(prefix));
  if (release === "all") return client.approveForSession(approval, { anyResource });
  if ([...repeated, ...releases].every(isNamed)) return client.approveForSession(approval, { anyResource, releases });
  const ids = [...repeated, ...releases].map((id) => shortId({ id }));
  throw new Error(`Nothing was decided. To release those too, add --release ${ids.join()}`);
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
    onApproval(approval, before) {
      if (approval.decision) report(approval, options);
      else if (!options.json) stdout.write(before ? duplicateNews(approval, before) : card(approval));
      else if (!before) printJson(approval);
    },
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
