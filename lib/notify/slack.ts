// A message for a Slack incoming webhook. Only Tidegate's own words and its link are mrkdwn; the rest is plain_text.
import { describeApprovers } from "../approvals/deciders.ts";
import { describeOutcome } from "../approvals/outcome.ts";
import { printable } from "../terminal-text.ts";
import type { ApprovalEvent } from "./event.ts";

const MAX_ACTIONS = 5;
/** Slack refuses a message with a longer field. */
const MAX_TEXT = 2000;
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

const escaped = (text: string): string => text.replace(/[&<>]/g, (character) => ENTITIES[character] ?? "");

/** The agent names a tool. With no space, @, : or <, a name cannot pass for a sentence, a mention, a URL or markup. */
const spelt = (name: string): string =>
  name.replace(/[^\w./…-]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

function plain(...lines: string[]): object {
  const text = escaped(lines.map(printable).join("\n"));
  const fitting = text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT - 1).replace(/(&\w*|\p{Cs})$/u, "")}…` : text;
  return { type: "plain_text", text: fitting, emoji: false };
}

const utc = (time: string): string => `${time.slice(11, 19)} UTC`;

/** It asks for a decision, or says what came of a yes. */
export function slackMessage({ data }: ApprovalEvent): object {
  const { id, namespace, sandbox, user, target, actions, url, expiresAt, outcome, decidedBy } = data;
  const more = data.moreActions + Math.max(actions.length - MAX_ACTIONS, 0);
  const shown = actions
    .slice(0, MAX_ACTIONS)
    .map((one) => spelt(one.id) + (one.description ? `: ${one.description}` : ""));
  const approvers = [...new Set(actions.flatMap((action) => action.approvers).map(describeApprovers))];
  const deadline = `<!date^${Math.floor(Date.parse(expiresAt) / 1000)}^{time_secs}|${expiresAt}>`;
  const review = url ? `<${escaped(url)}|Review the request>` : `Run \`tidegate approvals show ${id} -n ${namespace}\``;
  const heading = outcome
    ? `${decidedBy} approved a request on ${target.displayName}; ${describeOutcome(outcome, utc)}`
    : `Approval needed on ${target.displayName}`;
  return {
    // What a phone's banner shows. A namespace's name holds only letters, digits and hyphens.
    text: outcome
      ? `An approved request in ${namespace}: ${outcome.state.replace("_", " ")}`
      : `An agent in ${namespace} waits for approval`,
    unfurl_links: false,
    blocks: [
      {
        type: "section",
        text: plain(heading, ...shown, ...(more > 0 ? [`and ${more} more`] : [])),
        fields: [
          plain(`Sandbox: ${namespace}/${sandbox}`),
          ...(user === null ? [] : [plain(`User: ${user}`)]),
          ...(approvers.length > 0 ? [plain(`Approvers: ${approvers.join(", and ")}`)] : []),
        ],
      },
      {
        type: "section",
        text: { type: "mrkdwn", verbatim: true, text: outcome ? `${review}.` : `${review} before ${deadline}.` },
      },
    ],
  };
}
