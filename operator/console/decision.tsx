import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { describeApprovers, firstUnmet } from "../../lib/approvals/deciders.ts";
import { describeOutcome } from "../../lib/approvals/outcome.ts";
import type { Me } from "../api/routes/me.ts";
import { api } from "./api.ts";
import { Problem, useAction } from "./load.tsx";
import { useShortcuts } from "./shortcuts.ts";
import { Text } from "./text.tsx";
import { moment } from "./time.ts";

/** A click or key that comes sooner than this after a card appears was meant for something else. */
const ARMING_MS = 700;

/** The later clicks of a series were aimed at what stood here before. */
const single =
  (act: () => void) =>
  (event: MouseEvent): void =>
    void (event.detail <= 1 && act());

export interface CardProps {
  approval: Approval;
  me: Me;
  onDecided(approval: Approval): void;
  /** Opens the next card that waits, if there is one. */
  next?(): void;
}

export function Decision({ approval, me, onDecided }: CardProps): VNode {
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  const { busy, error, start } = useAction();
  const reason = useRef<HTMLInputElement>(null);
  const once = useRef<HTMLButtonElement>(null);
  const forSession = useRef<HTMLButtonElement>(null);
  // A letter only chooses. Typing in the wrong window must not approve anything.
  useShortcuts({
    a: () => once.current?.focus(),
    s: () => forSession.current?.focus(),
    r: () => reason.current?.focus(),
  });

  const { permissions = [] } = me.namespaces.find(({ name }) => name === approval.namespace) ?? {};
  function obstacle(route: string): string | undefined {
    const permitted = permissions.includes(`create approvals/${route}`);
    const unmet = firstUnmet(approval, me, permitted);
    if (!permitted && me.via === "token") return "You may see this request, but not decide it.";
    return unmet && `Waiting for ${describeApprovers(unmet) || "an approver of the namespace"} to decide.`;
  }
  const barred = obstacle("decision");
  if (barred)
    return (
      <p class="decision">
        <Text>{barred}</Text>
      </p>
    );

  const path = inNamespace(approval.namespace, "approvals", approval.id);
  const submit = (route: string, body: object): void =>
    start(async () => onDecided(await api<Approval>(`${path}/${route}`, { body })));
  function reject(event: Event): void {
    event.preventDefault();
    submit("decision", { decision: "REJECTED", reason: reason.current?.value.trim() || undefined });
  }
  const isHost = approval.target.kind === "Host";
  const button = { type: "button", disabled: !armed || busy } as const;
  return (
    <form class="decision" onSubmit={reject}>
      <div class="no">
        <input
          ref={reason}
          maxLength={1024}
          aria-label="Reason"
          placeholder="Reason (optional)"
          title="The agent is told"
        />
        <button type="submit" class="danger" disabled={!armed || busy}>
          Reject <kbd data-key="R" />
        </button>
      </div>
      <div class="yes">
        {isHost && (
          <button
            {...button}
            ref={forSession}
            title="Allows GET and HEAD at this host for the session"
            onClick={single(() => submit("decision", { decision: "APPROVED", readOnly: true }))}
          >
            Allow reading only <kbd data-key="S" />
          </button>
        )}
        {!isHost && approval.grantable && !obstacle("session-grant") && (
          <button
            {...button}
            ref={forSession}
            title="Also allows these actions, with any content, until the session ends or for eight hours"
            onClick={single(() => submit("session-grant", {}))}
          >
            Allow for the session <kbd data-key="S" />
          </button>
        )}
        <button
          {...button}
          ref={once}
          class="primary"
          onClick={single(() => submit("decision", { decision: "APPROVED" }))}
        >
          {isHost ? "Allow" : "Approve"} <kbd data-key="A" />
        </button>
      </div>
      <Problem error={error} />
    </form>
  );
}

export function Outcome({ approval, next }: CardProps): VNode {
  const outcome = describeOutcome(approval);
  return (
    <div class={`decision outcome ${approval.state}`}>
      <p role="status">
        <Text as="strong">{outcome.charAt(0).toUpperCase() + outcome.slice(1)}</Text> at{" "}
        {moment(approval.decidedAt ?? "", "short")}.{approval.decision !== "APPROVED" && " Nothing was sent."}
      </p>
      {next && (
        <button type="button" onClick={single(next)}>
          Next request <kbd data-key="N" />
        </button>
      )}
    </div>
  );
}
