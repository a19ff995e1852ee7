// Approvals as text for a terminal. Every line of a card starts with our own gutter and is wrapped by us, so that
// nothing a sandbox sends can move the cursor or pass for a line of ours.
import type { Approval } from "../../lib/approvals/approval.ts";
import { describeApprovers } from "../../lib/approvals/deciders.ts";
import { describeOutcome } from "../../lib/approvals/outcome.ts";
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
export function card(approval: Approval, { full = false } = {}): string {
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
    ...field("Session", session.startsWith("pod:") ? [] : [session]),
    ...field("Target", [`${target.displayName} (${target.kind} ${target.name})`]),
    ...field("Action", actions.map(describeAction)),
    ...field("Approvers", approverLines(approval)),
    ...field("Request", [`${request.method} ${request.url}`]),
    ...sections.flatMap(section),
    ...notes.flatMap(wrap).map((line) => `├ ${line}`),
    ...(omitted > 0 ? [`├ NOT SHOWN: ${omitted} more fields (see the whole request)`] : []),
    ...(full ? whole() : []),
    ...field("Decision", approval.decision ? [describeOutcome(approval)] : []),
    "└",
  ].join("\n")}\n`;
}

/** One line: which approval it is, and what became of it. */
export function outcome(approval: Approval): string {
  return `${shortId(approval)} ${subject(approval)}: ${printable(describeOutcome(approval))}\n`;
}

/** The target and the strictest action, in a few words. */
export function subject({ target, actions }: Approval): string {
  const others = actions.length > 1 ? ` (+${actions.length - 1})` : "";
  return `${clip(target.name, 24)} ${clip(actions[0]?.id ?? "", 32)}${others}`;
}

export function table(approvals: Approval[]): string {
  const rows = approvals.map((approval) => [
    shortId(approval),
    printable(approval.state),
    clip(`${approval.namespace}/${approval.sandbox}`, 40),
    clip(approval.user ?? "-", 32),
    subject(approval),
    clip(`${approval.request.method} ${approval.request.url}`, 60),
  ]);
  return columns(["ID", "STATE", "SANDBOX", "USER", "ACTION", "REQUEST"], rows);
}

function linesOf(text: string): string[] {
  return text.replace(/\r?\n$/, "").split(/\r?\n/);
}

function describeAction({ id, description, policy, rule }: Approval["actions"][number]): string {
  return `${id}${description ? `: ${description}` : ""} (${policy}, rule ${rule})`;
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
function wrap(text: string): string[] {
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
