import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Approval } from "../../lib/approvals/approval.ts";
import { describeApprovers } from "../../lib/approvals/deciders.ts";
import { type Field, isPartial } from "../../lib/cards/card.ts";
import { type CardProps, Decision, Outcome } from "./decision.tsx";
import { count, Text } from "./text.tsx";
import { duration, moment, useNow } from "./time.ts";
import { WholeRequest } from "./whole-request.tsx";

const FOLDED = { characters: 700, lines: 12 };
const URGENT_MS = 30_000;

export function headline({ actions: [action], target }: Approval): string {
  if (target.kind === "MCPServer") return `Use the tool ${action?.id}`;
  return action?.description ?? (action?.id === "unspecified" ? "An unlisted request" : (action?.id ?? ""));
}

export function TimeLeft({ approval: { state, expiresAt }, gone }: { approval: Approval; gone: boolean }): VNode {
  const left = Date.parse(expiresAt) - useNow();
  if (gone) return <span class="pill">gone</span>;
  if (state !== "pending") return <span class={`pill ${state}`}>{state}</span>;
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

/** A long value is folded, so that it cannot push the fields below it out of sight. */
function Value({ value, cut }: Pick<Field, "value" | "cut">): VNode {
  const [unfolded, setUnfolded] = useState(false);
  const start = value.slice(0, FOLDED.characters).split("\n", FOLDED.lines).join("\n");
  if (!unfolded && (start.length < value.trimEnd().length || cut))
    return (
      <>
        <Text lines>{start}</Text>
        <button type="button" class="fold" onClick={() => setUnfolded(true)}>
          Show {count(value.length - start.length + (cut ? cut.characters + cut.end.length : 0), "more character")}
        </button>
      </>
    );
  return (
    <>
      {value === "" ? <em>empty</em> : <Text lines>{value}</Text>}
      {cut && <span class="gap">{count(cut.characters, "character")} left out here: see the whole request</span>}
      {cut && <Text lines>{cut.end}</Text>}
    </>
  );
}

function Fields({ fields }: { fields: Field[] }): VNode {
  return (
    <dl class="fields">
      {fields.map(({ label, key, ...value }, index) => (
        <div key={index} class={label && label === fields[index - 1]?.label && !key ? "again" : undefined}>
          <dt>
            {label && <Text>{label}</Text>}
            {(key || !label) && <Text as="code">{key ?? "body"}</Text>}
          </dt>
          <dd>
            <Value {...value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function ApprovalCard({ gone, ...props }: CardProps & { gone: boolean }): VNode {
  const { approval } = props;
  const article = useRef<HTMLElement>(null);
  // Whatever had the focus belongs to another card, or is gone with the buttons.
  useLayoutEffect(() => article.current?.focus({ preventScroll: true }), [approval.decision, gone]);
  // A card is read from its top, and not from wherever the last one's buttons were.
  useLayoutEffect(() => void scrollTo(0, 0), []);
  const { namespace, sandbox, user, session, target, actions, request, card } = approval;
  const warnings = [...card.notes];
  if (card.omitted > 0) warnings.push(`This card leaves out ${count(card.omitted, "field")}. Open the whole request.`);
  else if (isPartial(card)) warnings.push("This card cuts a long value short. Open the whole request.");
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
        {actions.map(({ id, description, policy, rule, approvers }, index) => (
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
            {rule === "default"
              ? " by default"
              : rule === "ambiguous"
                ? " because the request is unclear"
                : ` under the rule ${rule}`}
            .
          </li>
        ))}
      </ul>
      {warnings.map((warning) => (
        <p key={warning} class="warning">
          <Text>{warning}</Text>
        </p>
      ))}
      {gone ? (
        <p class="decision" role="status">
          This request can no longer be decided here. Its namespace was deleted, or is no longer open to you.
        </p>
      ) : approval.decision ? <Outcome {...props} /> : <Decision {...props} />}
      <WholeRequest approval={approval} />
    </article>
  );
}
