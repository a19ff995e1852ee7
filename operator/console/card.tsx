import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Approval } from "../../lib/approvals/approval.ts";
import { describeApprovers } from "../../lib/approvals/deciders.ts";
import { statusOf } from "../../lib/approvals/outcome.ts";
import { type Card, isPartial } from "../../lib/cards/card.ts";
import { type CardProps, Decision, Outcome, Previous } from "./decision.tsx";
import { Fields, Value } from "./request/fields.tsx";
import { WholeRequest } from "./request/whole-request.tsx";
import { useShortcuts } from "./shortcuts.ts";
import { count, Text } from "./text.tsx";
import { duration, moment, useNow } from "./time.ts";

const URGENT_MS = 30_000;

export function headline({ actions: [action], target }: Approval): string {
  if (target.kind === "MCPServer") return `Use the tool ${action?.id}`;
  return action?.description ?? (action?.id === "unspecified" ? "An unlisted request" : (action?.id ?? ""));
}

export function TimeLeft({ approval, gone }: { approval: Approval; gone: boolean }): VNode {
  const left = Date.parse(approval.expiresAt) - useNow();
  const { label, tone } = statusOf(approval);
  if (gone) return <span class="pill">gone</span>;
  if (approval.decision) return <span class={`pill tone-${tone}`}>{label}</span>;
  return (
    <span class={left < URGENT_MS ? "left urgent" : "left"} role="timer">
      {duration(left)}
      <small> left</small>
    </span>
  );
}

function Fuse({ approval: { createdAt, expiresAt, decision }, gone }: { approval: Approval; gone: boolean }): VNode {
  const [start, end, now] = [Date.parse(createdAt), Date.parse(expiresAt), useNow()];
  const left = decision || gone ? 0 : Math.max(end - now, 0);
  return (
    <div class={left < URGENT_MS ? "fuse urgent" : "fuse"}>
      <i style={{ width: `${(100 * left) / (end - start)}%` }} />
    </div>
  );
}

function whatIsUnseen(card: Card): string | undefined {
  if (card.omitted > 0) return `This card leaves out ${count(card.omitted, "field")}.`;
  if (isPartial(card)) return "This card cuts a long value short.";
  const attaches = card.sections.some(({ fields }) => fields.some(({ label }) => label === "Attachment"));
  return attaches ? "This card only names the attachments." : undefined;
}

export function ApprovalCard({ gone, ...props }: CardProps & { gone: boolean }): VNode {
  const { approval } = props;
  const article = useRef<HTMLElement>(null);
  // Whatever had the focus belongs to another card, or is gone with the buttons.
  useLayoutEffect(() => article.current?.focus({ preventScroll: true }), [approval.decision, gone]);
  // A card is read from its top, and not from wherever the last one's buttons were.
  useLayoutEffect(() => void scrollTo(0, 0), []);
  const { namespace, sandbox, user, session, target, actions, request, card } = approval;
  const [whole, setWhole] = useState(false);
  useShortcuts({ v: () => setWhole(!whole) });
  const unseen = whatIsUnseen(card);
  return (
    <article class="card" aria-label="Approval" ref={article} tabIndex={-1}>
      <Fuse approval={approval} gone={gone} />
      <header>
        <p class="target">
          <Text>{target.displayName}</Text>
        </p>
        <h1>
          <Text>{headline(approval)}</Text>
          {actions.length > 1 && <small> and {count(actions.length - 1, "other action")}</small>}
        </h1>
        <TimeLeft approval={approval} gone={gone} />
        <p class="asker">
          Asked at {moment(approval.createdAt, "short")} by <Text as="b">{`${namespace}/${sandbox}`}</Text>
          {user !== null && (
            <>
              {" "}
              for <Text as="b">{user}</Text>
            </>
          )}
          {!session.startsWith("pod:") && (
            <>
              {" "}
              in the session <Text as="b">{session}</Text>
            </>
          )}
        </p>
      </header>
      <div class="line">
        <Text as="b">{request.method}</Text> <Value value={request.url} />
      </div>
      {card.sections.map(({ title, fields }, index) => (
        <section key={index}>
          {(title || index > 0) && <Text as="h2">{title ?? "Also in the request"}</Text>}
          <Fields fields={fields} />
        </section>
      ))}
      <ul class="why">
        {actions.map(({ id, description, policy, rule, approvers, change }, index) => (
          <li key={index}>
            <Text as="code">{id}</Text>
            {index > 0 && description && (
              <>
                {" "}
                (<Text>{description}</Text>)
              </>
            )}
            {policy === "ASK" ? " needs approval" : " is allowed"}
            {approvers.length > 0 && <Text>{` from ${approvers.map(describeApprovers).join(", and from ")}`}</Text>}
            {change
              ? " until the change to it is accepted"
              : rule === "default"
                ? " by default"
                : rule === "ambiguous"
                  ? " because the request is unclear"
                  : ` under the rule ${rule}`}
            .
          </li>
        ))}
      </ul>
      {card.notes.map((warning) => (
        <p key={warning} class="warning">
          <Text>{warning}</Text>
        </p>
      ))}
      {unseen && (
        <p class="warning unseen">
          {unseen}
          <button type="button" aria-expanded={whole} onClick={() => setWhole(!whole)}>
            Read the whole request
          </button>
        </p>
      )}
      <Previous approval={approval} />
      {gone ? (
        <p class="decision" role="status">
          This request can no longer be decided here. Its namespace was deleted, or is no longer open to you.
        </p>
      ) : approval.decision ? (
        <Outcome {...props} />
      ) : (
        <Decision {...props} />
      )}
      <WholeRequest approval={approval} open={whole} setOpen={setWhole} />
    </article>
  );
}
