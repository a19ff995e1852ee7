// What each `tidegate approvals` command does.
import { setTimeout as delay } from "node:timers/promises";
import type { Approval, State } from "../../lib/approvals/approval.ts";
import { releasesMore } from "../../lib/approvals/covers.ts";
import type { ApprovalFilter } from "../../lib/approvals/read.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ApiClient } from "../client/api-client.ts";
import { type ClientOptions, findGate } from "../client/find-gate.ts";
import { findGates, type Gate, namesGate } from "../client/local-gates.ts";
import { printJson } from "../client/print.ts";
import { card, duplicateNews, lost, outcome, shortId, table } from "./card.ts";
import { feedOf, feedOfAnyGate } from "./feed.ts";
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
  accept?: boolean;
}

/** How long `approve` waits to hear what came of the request. */
const OUTCOME_MS = 5000;

const { env, stdin, stdout, stderr } = process;

export async function list(options: ListOptions): Promise<void> {
  const { status, all, user, session, sandbox, limit } = options;
  const state = all ? undefined : status;
  const found = await search(options, { state, user, session, sandbox }, limit + 1);
  const items = found.slice(0, limit);
  if (options.json) printJson({ items: items.map(({ approval }) => approval) });
  else stdout.write(items.length > 0 ? table(items) : `No ${state ? `${state} ` : ""}approvals.\n`);
  if (found.length > limit) stderr.write(`These are the newest ${limit}; raise --limit for more.\n`);
}

export async function show(id: string, options: ClientOptions & { save?: string }): Promise<void> {
  const { client, run, approval: found } = await resolve(id, options);
  const approval = await client.withWholeBody(found);
  const saved = options.save === undefined ? [] : await saveFiles(approval, options.save);
  if (options.json) printJson(approval);
  else stdout.write(await wholeCard(approval, run));
  for (const path of saved) stderr.write(`Saved ${printable(path)}\n`);
}

export async function link(options: ClientOptions & { user?: string }): Promise<void> {
  const { user } = options;
  const gates = await findGates(options, env, {});
  if (gates.length === 0) throw new Error("The run has ended, or could not open its console.");
  for (const { client, run } of gates) {
    const [namespace, other] = user === undefined ? [] : await client.namespaces(options.namespace);
    if (other) throw new Error("A user's link is for one namespace. Name it with -n.");
    const made = await client.link(namespace && user !== undefined ? { namespace, user } : undefined);
    if (options.json) printJson({ ...made, run });
    else stdout.write(`${printable(gates.length > 1 ? `${made.url}  ${run ?? "tidegate up"}` : made.url)}\n`);
  }
}

export async function approve(id: string, options: ApproveOptions): Promise<void> {
  if (options.release !== undefined && !options.forSession) throw new Error("--release needs --for-session.");
  const { client, approval: asked } = await resolve(id, options);
  let approval = await (options.forSession
    ? grant(client, asked, options)
    : client.decide(asked, "APPROVED", undefined, { readOnly: options.readOnly, accept: options.accept }));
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
  const { client, approval } = await resolve(id, options);
  report(await client.decide(approval, "REJECTED", options.reason), options);
}

export async function watch(options: ClientOptions): Promise<void> {
  const stopped = new AbortController();
  const { signal } = stopped;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => stopped.abort());
  stdout.on("error", () => stopped.abort());
  const named = namesGate(options, env);
  const feed = named ? feedOf(await findGate(options, env), options.namespace) : await feedOfAnyGate(options, env);
  stderr.write(`Watching for approvals${named ? "" : " of every run"}. Ctrl-C stops.\n`);
  if (!named) stderr.write("For the console instead: tidegate approvals link\n");
  if (stdin.isTTY && !options.json) return promptApprovals({ feed, signal, input: stdin, output: stdout });
  return feed({
    signal,
    onApproval({ run }, approval, before) {
      if (approval.decision) report(approval, options);
      else if (!options.json) stdout.write(before ? duplicateNews(approval, before) : card(approval, { run }));
      else if (!before) printJson(approval);
    },
    onLost: (approval) => (options.json ? stderr : stdout).write(lost(approval)),
    onNotice: (message) => stderr.write(`${printable(message)}\n`),
  });
}

interface Found extends Gate {
  approval: Approval;
}

/** Newest first, across the gates and namespaces in question. */
async function search(options: ClientOptions, filter: ApprovalFilter, limit: number): Promise<Found[]> {
  const { namespace } = options;
  async function searchGate(gate: Gate): Promise<Found[]> {
    // A run has its own namespaces, and takes any other for a mistake.
    const names = gate.run
      ? (await gate.client.namespaces()).filter((name) => name === (namespace ?? name))
      : await gate.client.namespaces(namespace);
    const lists = await Promise.all(names.map((name) => gate.client.approvals(name, filter, limit)));
    return lists.flat().map((approval) => ({ ...gate, approval }));
  }
  const found = await Promise.all((await findGates(options, env)).map(searchGate));
  // Replicas share their approvals.
  const distinct = new Map(found.flat().map((one) => [one.approval.id, one]));
  return [...distinct.values()].sort((a, b) => Date.parse(b.approval.createdAt) - Date.parse(a.approval.createdAt));
}

async function resolve(id: string, options: ClientOptions): Promise<Found> {
  const idPrefix = id.trim().toLowerCase();
  if (!/^[0-9a-f-]{4,36}$/.test(idPrefix))
    throw new Error(`"${id}" is not an approval's id. Give at least its first four characters.`);
  const [found, other] = await search(options, { idPrefix }, 2);
  if (!found) throw new Error(`No approval's id starts with ${idPrefix}. See \`tidegate approvals list\`.`);
  if (other) throw new Error(`${idPrefix} could be ${found.approval.id} or ${other.approval.id}. Give more of the id.`);
  return found;
}

function report(approval: Approval, { json }: ClientOptions): void {
  if (json) printJson(approval);
  else stdout.write(outcome(approval));
}
