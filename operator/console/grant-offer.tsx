// What a session grant would cover and release, said before it is made.
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { GrantPreview, Release } from "../../lib/approvals/grant-preview.ts";
import type { Cover } from "../../lib/store/tables/approvals.ts";
import { single, useArmed } from "./arming.ts";
import { count, Text } from "./text.tsx";

export interface Offer extends GrantPreview {
  anyResource: boolean;
  /** Whether it replaces one that more requests have overtaken. */
  outdated?: boolean;
}

export function Covers({ covers }: { covers: Cover[] }): VNode {
  return (
    <span class="covers">
      {covers.map(({ action, resources }, index) => (
        <span key={action}>
          {index > 0 && "; "}
          <Text as="code">{action}</Text>
          {resources === null && <b class="any"> on any resource</b>}
          {resources?.map((resource, place) => (
            <span key={resource}>
              {place === 0 ? " on " : ", "}
              <Text as="b">{resource}</Text>
            </span>
          ))}
        </span>
      ))}
    </span>
  );
}

function Released({ summary }: Release): VNode {
  if (!summary) return <li>A request that you may not see</li>;
  const { asks, waiting, method, url } = summary;
  return (
    <li>
      <Covers covers={asks} />
      {waiting === 0 && " (its client has left)"}
      {(waiting ?? 1) > 1 && ` (${waiting} identical requests)`}
      <Text as="small">{`${method} ${url.length > 200 ? `${url.slice(0, 200)}…` : url}`}</Text>
    </li>
  );
}

export function GrantOffer(props: { offer: Offer; busy: boolean; accept(): void; cancel(): void }): VNode {
  const { covers, waiting, releases, outdated } = props.offer;
  const armed = useArmed();
  const panel = useRef<HTMLElement>(null);
  // Not its button, which the Enter that opened it would press again.
  useLayoutEffect(() => panel.current?.focus(), []);
  const others = releases.length + Math.max((waiting ?? 1) - 1, 0);
  return (
    <section class="offer" aria-label="Session grant" ref={panel} tabIndex={-1}>
      {outdated && <p class="warning">More requests have come since you looked, so nothing was decided.</p>}
      <p>
        For this session, allow <Covers covers={covers} />?
      </p>
      {(waiting ?? 1) > 1 && <p>That sends all {waiting} identical requests that wait on this card.</p>}
      {releases.length > 0 && (
        <>
          <p>It also approves {count(releases.length, "other waiting request")}:</p>
          <ul tabIndex={releases.length > 3 ? 0 : undefined}>
            {releases.map((release) => (
              <Released key={release.id} {...release} />
            ))}
          </ul>
        </>
      )}
      {others === 0 && <p>It releases no other waiting request.</p>}
      <div>
        <button type="button" onClick={props.cancel}>
          Cancel
        </button>
        <button type="button" class="primary" disabled={!armed || props.busy} onClick={single(props.accept)}>
          Make the grant
        </button>
      </div>
    </section>
  );
}
