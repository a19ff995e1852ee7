import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { ApiRefusal, inNamespace } from "../../lib/api-calls.ts";
import { type Approval, describeAcceptance } from "../../lib/approvals/approval.ts";
import { coversOf, namesResource, releasesMore } from "../../lib/approvals/covers.ts";
import { describeApprovers, firstUnmet, mayAccept } from "../../lib/approvals/deciders.ts";
import type { GrantPreview } from "../../lib/approvals/grant-preview.ts";
import {
  describeDecision,
  describeOutcome,
  describePrevious,
  describeWaiting,
  statusOf,
} from "../../lib/approvals/outcome.ts";
import type { Me } from "../api/routes/me.ts";
import { api } from "./api.ts";
import { single, useArmed } from "./arming.ts";
import { Covers, GrantOffer, type Offer } from "./grant-offer.tsx";
import { Problem, useAction } from "./load.tsx";
import { useShortcuts } from "./shortcuts.ts";
import { Text } from "./text.tsx";
import { moment } from "./time.ts";

export interface CardProps {
  approval: Approval;
  me: Me;
  onDecided(approval: Approval): void;
  /** Opens the next card that waits, if there is one. */
  next?(): void;
}

export function Decision({ approval, me, onDecided }: CardProps): VNode {
  const armed = useArmed();
  const [offer, setOffer] = useState<Offer>();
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
  async function preview(anyResource: boolean): Promise<Offer> {
    const query = { anyResource: String(anyResource) };
    return { ...(await api<GrantPreview>(`${path}/session-grant`, { query })), anyResource };
  }
  async function grant({ anyResource, releases }: Offer): Promise<void> {
    const body = { anyResource, releases: releases.map(({ id }) => id) };
    try {
      onDecided(await api<Approval>(`${path}/session-grant`, { body }));
    } catch (error) {
      if (!(error instanceof ApiRefusal && error.code === "preview_outdated")) throw error;
      setOffer({ ...(await preview(anyResource)), outdated: true });
    }
  }
  /** The card has said what a narrow grant covers, so only one that does more is asked about again. */
  const offerGrant = (anyResource: boolean): void =>
    start(async () => {
      const found = await preview(anyResource);
      if (anyResource || releasesMore(found)) setOffer(found);
      else await grant(found);
    });
  const isHost = approval.target.kind === "Host";
  const grantable = !isHost && approval.grantable && !obstacle("session-grant");
  const acceptance = describeAcceptance(approval);
  const accepts = acceptance && mayAccept(approval, permissions.includes("create approvals/decision"));
  const waiting = describeWaiting(approval);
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
        {accepts && (
          <button {...button} onClick={single(() => submit("decision", { decision: "APPROVED", accept: true }))}>
            Accept the change
          </button>
        )}
        {grantable && (
          <button {...button} ref={forSession} onClick={single(() => offerGrant(false))}>
            Allow for the session <kbd data-key="S" />
          </button>
        )}
        <button
          {...button}
          ref={once}
          class={offer ? undefined : "primary"}
          onClick={single(() => submit("decision", { decision: "APPROVED" }))}
        >
          {isHost ? "Allow" : acceptance ? "Approve once" : "Approve"} <kbd data-key="A" />
        </button>
      </div>
      {acceptance && (
        <p class="scope">
          {acceptance}
          {!accepts && " Only an approver of the namespace may accept."}
        </p>
      )}
      {waiting && (
        <p class="warning duplicates" role="status">
          {waiting}
        </p>
      )}
      {offer && (
        <GrantOffer
          key={JSON.stringify(offer)}
          offer={offer}
          busy={busy}
          accept={() => start(() => grant(offer))}
          cancel={() => {
            setOffer(undefined);
            forSession.current?.closest("article")?.focus();
          }}
        />
      )}
      {grantable && !offer && (
        <p class="scope">
          “For the session” allows <Covers covers={coversOf(approval, false)} />, with any content, for up to eight
          hours.{" "}
          {namesResource(approval) && (
            <button {...button} onClick={single(() => offerGrant(true))}>
              Allow on any resource…
            </button>
          )}
        </p>
      )}
      <Problem error={error} />
    </form>
  );
}

const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Warns of a duplicate. */
export function Previous({ approval }: Pick<CardProps, "approval">): VNode | null {
  const text = describePrevious(approval, moment);
  return text ? <p class="warning">{text}</p> : null;
}

export function Outcome({ approval, next }: CardProps): VNode {
  return (
    <div class={`decision outcome tone-${statusOf(approval).tone}`}>
      <p role="status">
        {approval.outcome && <Text as="strong">{`${capital(describeOutcome(approval.outcome, moment))}.`}</Text>}{" "}
        <Text>{capital(describeDecision(approval))}</Text> at {moment(approval.decidedAt ?? "", "short")}.
      </p>
      {next && (
        <button type="button" onClick={single(next)}>
          Next request <kbd data-key="N" />
        </button>
      )}
    </div>
  );
}
