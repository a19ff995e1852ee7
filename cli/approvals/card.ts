// Approvals as text for a terminal. Every line of a card starts with our own gutter and is wrapped by us, so that
// nothing a sandbox sends can move the cursor or pass for a line of ours.
import { type Approval, describeAcceptance } from "../../lib/approvals/approval.ts";
import { coversOf, describeCover, namesResource } from "../../lib/approvals/covers.ts";
import { describeApprovers } from "../../lib/approvals/deciders.ts";
import {
  describeDecision,
  describeOutcome,
  describePrevious,
  describeWaiting,
  statusOf,
} from "../../lib/approvals/outcome.ts";
import type { ShownBody } from "../../lib/approvals/request.ts";
import type { Field, Section } from "../../lib/cards/card.ts";
import { printable } from "../../lib/terminal-text.ts";
import { clip, columns } from "../client/print.ts";

const LABEL_WIDTH = 10;
const TEXT_WIDTH = 66;
/** Lines for each field, so that a long one cannot push the others off the screen. */
const BRIEF_LINES = { usual: 6, labelled: 16 };

export function shortId({ id }: Pick<Approval, "id">): string {
  return printable(id.slice(0, 8));
}

/** A `full` card ends with the whole request. Any other cuts long fields short, and says what it leaves out. */
export function card(approval: Approval, { full = false, run }: { full?: boolean; run?: string } = {}): string {
  const { namespace, sandbox, user, session, target, actions, request } = approval;
  const field = (label: string, texts: string[], limit = BRIEF_LINES.usual): string[] => {
    const lines = texts.flatMap(wrap);
    const shown = full || lines.length <= limit + 1 ? lines : lines.slice(0, limit);
    const rows = shown.map((line, index) => `│ ${(index === 0 ? label : "").padEnd(LABEL_WIDTH)}${line}`);
    const hidden = lines.length - shown.length;
    return hidden > 0 ? [...rows, `├ NOT SHOWN: ${hidden} more lines (approvals show ${shortId(approval)})`] : rows;
  };
  // A name of the sandbox's own never stands where our labels do.
  const cardField = ({ label, key, value, cut }: Field): string[] => {
    const fits = label !== undefined && /^[ -~]{1,9}$/.test(label);
    const name = [fits ? undefined : label, key].filter((part) => part !== undefined).join(", ");
    const limit = label ? BRIEF_LINES.labelled : BRIEF_LINES.usual;
    return [
      ...field(fits ? label : label ? "" : "·", linesOf(name ? `${name}: ${value}` : value), limit),
      ...(cut
        ? [`├ NOT SHOWN: ${cut.characters} characters (see the whole request)`, ...field("", linesOf(cut.end))]
        : []),
    ];
  };
  const section = ({ title, fields }: Section): string[] => [
    "│",
    ...field("»", title ? [title] : []),
    ...fields.flatMap(cardField),
  ];
  const { sections, notes, omitted } = approval.card;
  const { body } = request;
  const whole = (): string[] => [
    "│",
    ...field(
      "Headers",
      request.headers.map(([name, value]) => `${name}: ${value}`),
    ),
    ...field("Body", body?.content ? linesOf(body.content) : []),
    ...(body ? bodyNotes(body) : []),
  ];
  return `${[
    `┌ Approval ${shortId(approval)}, ${printable(approval.state)}${timeLeft(approval)}`,
    ...field("From", [`${namespace}/${sandbox}${user === null ? "" : `, for ${user}`}`]),
    ...field("Run", run ? [run] : []),
    ...field("Session", session.startsWith("pod:") ? [] : [session]),
    ...field("Target", [`${target.displayName} (${target.kind} ${target.name})`]),
    ...field("Action", actions.map(describeAction)),
    ...field("Resource", [...new Set(actions.flatMap(({ resources = [] }) => resources))]),
    ...field("Approvers", approverLines(approval)),
    ...field("Grant", grantLines(approval)),
    ...field("Request", [`${request.method} ${request.url}`]),
    ...sections.flatMap(section),
    ...notes.flatMap(wrap).map((line) => `├ ${line}`),
    ...wrapWords((!approval.decision && describeAcceptance(approval)) || "").map((line) => `├ ${line}`),
    ...(omitted > 0 ? [`├ NOT SHOWN: ${omitted} more fields (see the whole request)`] : []),
    ...(full ? whole() : []),
    ...duplicateNotes(approval),
    ...field("Decision", approval.decision ? [describeDecision(approval)] : []),
    ...field("Outcome", approval.outcome ? [describeOutcome(approval.outcome, clock)] : []),
    "└",
  ].join("\n")}\n`;
}

/** One line: which approval it is, and what became of it. */
export function outcome(approval: Approval): string {
  const result = approval.outcome ? `; ${describeOutcome(approval.outcome, clock)}` : "";
  return `${shortId(approval)} ${subject(approval)}: ${printable(describeDecision(approval) + result)}\n`;
}

/** One line about an approval whose gate has gone before it was settled. */
export function lost(approval: Approval): string {
  const last = approval.decision ? printable(describeDecision(approval)) : "not decided";
  return `${shortId(approval)} ${subject(approval)}: ${last}, and its gate has ended\n`;
}

/** The lines of a pending card that change as identical requests come, leave and are answered. */
function duplicateNotes(approval: Approval): string[] {
  const notes = [describeWaiting(approval), describePrevious(approval, clock)];
  return notes.flatMap((note) => wrapWords(note ?? "")).map((line) => `├ ${line}`);
}

/** For a card that is on the screen already. Empty if those lines are as they were. */
export function duplicateNews(approval: Approval, before: Approval): string {
  const [now, then] = [duplicateNotes(approval), duplicateNotes(before)];
  if (now.join() === then.join()) return "";
  return `${[`┌ Approval ${shortId(approval)}`, ...(now.length > 0 ? now : ["├ One request waits."]), "└"].join("\n")}\n`;
}

/** The target and the strictest action, in a few words. */
export function subject({ target, actions }: Approval): string {
  const others = actions.length > 1 ? ` (+${actions.length - 1})` : "";
  return `${clip(target.name, 24)} ${clip(actions[0]?.id ?? "", 32)}${others}`;
}

/** A run stands for its one sandbox. */
export function table(approvals: { approval: Approval; run?: string }[]): string {
  const rows = approvals.map(({ approval, run }) => [
    shortId(approval),
    printable(stateOf(approval)),
    run ? clip(run, 60) : clip(`${approval.namespace}/${approval.sandbox}`, 40),
    clip(approval.user ?? "-", 32),
    subject(approval),
    clip(`${approval.request.method} ${approval.request.url}`, 60),
  ]);
  return columns(["ID", "STATE", "SANDBOX", "USER", "ACTION", "REQUEST"], rows);
}

function stateOf(approval: Approval): string {
  const { state, waiting } = approval;
  if (state === "approved") return `approved, ${statusOf(approval).label}`;
  return (waiting ?? 1) === 1 ? state : `${state}, ${waiting} waiting`;
}

const clock = (time: string): string => new Date(time).toTimeString().slice(0, 8);

function grantLines(approval: Approval): string[] {
  if (approval.decision || !approval.grantable || approval.target.kind === "Host") return [];
  const covered = (anyResource: boolean): string => coversOf(approval, anyResource).map(describeCover).join("; ");
  return [`for the session: ${covered(false)}`, ...(namesResource(approval) ? [`wider: ${covered(true)}`] : [])];
}

const wrapWords = (text: string): string[] => printable(text).match(/\S.{0,74}(?= |$)|\S+/g) ?? [];

function linesOf(text: string): string[] {
  return text.replace(/\r?\n$/, "").split(/\r?\n/);
}

function describeAction({ id, description, policy, rule, change }: Approval["actions"][number]): string {
  return `${id}${description ? `: ${description}` : ""} (${policy}, ${change ? `tool ${change.kind}, ` : ""}rule ${rule})`;
}

function approverLines({ actions }: Approval): string[] {
  const texts = actions.flatMap(({ approvers }) => approvers).map(describeApprovers);
  return [...new Set(texts)].map((text, index) => (index === 0 ? text : `and ${text}`));
}

function bodyNotes({ content, encoding, bytes, truncated }: ShownBody): string[] {
  const notes = encoding === "base64" ? ["├ The body is binary, and shown in base64."] : [];
  const kept = Buffer.byteLength(content, encoding);
  if (truncated) notes.push(`├ TRUNCATED: only ${kept} of the body's ${bytes} bytes were kept after the decision.`);
  return notes;
}

function timeLeft({ decision, expiresAt }: Approval): string {
  return decision ? "" : `, expires in ${Math.max(0, Math.round((Date.parse(expiresAt) - Date.now()) / 1000))} s`;
}

/** Counts two columns for each character from U+1100 on, where the wide ones begin. */
export function wrap(text: string): string[] {
  const lines: string[] = [];
  let line = "";
  let columns = 0;
  for (const character of printable(text)) {
    const width = character < "\u1100" ? 1 : 2;
    if (columns + width > TEXT_WIDTH) {
      lines.push(line);
      line = "";
      columns = 0;
    }
    line += character;
    columns += width;
  }
  return [...lines, line];
}
