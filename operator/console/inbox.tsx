// The list beside the open card. While a card can be decided, only the person can replace it.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { Me } from "../api/routes/me.ts";
import { api } from "./api.ts";
import { ApprovalCard, headline, TimeLeft } from "./card.tsx";
import type { Live } from "./live.ts";
import { Empty, Loaded, useLoad, Waiting } from "./load.tsx";
import { navigate } from "./route.tsx";
import { useShortcuts } from "./shortcuts.ts";
import { count, Text } from "./text.tsx";
import { now } from "./time.ts";

/** Someone may still be reaching for the buttons of a card that has just been decided without them. */
const SETTLE_MS = 5000;

export function Inbox({ me, live, url }: { me: Me; live: Live; url: URL }): VNode {
  const [, namespace, id] = /^\/approvals\/([\w-]+)\/([\w-]+)$/.exec(url.pathname) ?? [];
  const linked = useLoad(url.pathname, async (signal) => {
    if (namespace && id) live.put(await api<Approval>(inNamespace(namespace, "approvals", id), { signal }));
    return true;
  });
  const [chosen, setChosen] = useState<string>();
  const { approvals } = live;
  const pending = approvals.filter(({ decision }) => !decision);
  const open = approvals.find((approval) => approval.id === (id ?? chosen));

  function choose(approval?: Approval): void {
    if (!approval) return;
    setChosen(approval.id);
    // A card is read from its top, and not from wherever the last one's buttons were.
    scrollTo(0, 0);
    if (id) navigate("/", { replace: true });
  }
  const step = (by: number) => () => choose(approvals[(open ? approvals.indexOf(open) : -1) + by]);
  useShortcuts({ j: step(1), k: step(-1), n: () => choose(pending.find((other) => other !== open)) });

  // An idle inbox opens what arrives.
  const wasIdle = useRef(true);
  useEffect(() => {
    const settled = open?.decidedBy === me.name || now() - Date.parse(open?.decidedAt ?? "") > SETTLE_MS;
    if (!id && (!open || (wasIdle.current && settled))) choose(pending[0]);
    wasIdle.current = pending.length === 0;
  }, [pending.length, open?.id, id]);

  if (approvals.length === 0 && !id)
    return (
      <main class="page">
        {live.connection === "connecting" && <Waiting />}
        {live.connection === "lost" && <Empty title="Tidegate cannot be reached">This page keeps trying.</Empty>}
        {live.connection === "live" && <NothingWaits />}
      </main>
    );

  const next = pending.find((other) => other !== open);
  return (
    <main class="inbox">
      <aside>
        <div class="queue-head">
          <h2 aria-live="polite">{count(pending.length, "request")} waiting</h2>
          <button
            type="button"
            class="quiet"
            disabled={pending.length === approvals.length}
            onClick={() => {
              live.clear();
              if (id) navigate("/");
            }}
          >
            Clear decided
          </button>
        </div>
        <ol class="queue">
          {approvals.map((approval) => (
            <Row key={approval.id} approval={approval} current={approval === open} choose={choose} />
          ))}
        </ol>
        <p class="keys">
          <kbd>J</kbd> <kbd>K</kbd> move · <kbd>N</kbd> next waiting
          <br />
          <kbd>A</kbd> <kbd>S</kbd> <kbd>R</kbd> choose, <kbd>Enter</kbd> confirms
        </p>
      </aside>
      {open ? (
        <ApprovalCard key={open.id} approval={open} me={me} onDecided={live.put} next={next && (() => choose(next))} />
      ) : (
        <Loaded of={linked}>{() => (pending.length > 0 ? <Waiting /> : <NothingWaits />)}</Loaded>
      )}
    </main>
  );
}

function NothingWaits(): VNode {
  return (
    <Empty title="Nothing is waiting for you">
      When an agent wants to do something that needs a person, it appears here at once.
    </Empty>
  );
}

function Row({
  approval,
  current,
  choose,
}: {
  approval: Approval;
  current: boolean;
  choose(one: Approval): void;
}): VNode {
  const { target, user, sandbox, card, request, state } = approval;
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => void (current && row.current?.scrollIntoView({ block: "nearest", inline: "nearest" })), [current]);
  const gist = card.sections
    .flatMap(({ fields }) => fields)
    .slice(0, 3)
    .map(({ label, key, value }) => `${label ?? key ?? "Body"}: ${value.slice(0, 80)}`);
  return (
    <li ref={row}>
      <button type="button" class={state} aria-current={current} onClick={() => choose(approval)}>
        <Text as="strong">{headline(approval)}</Text>
        <TimeLeft approval={approval} />
        <span class="gist">
          <Text>{(gist.join(" · ") || request.url.slice(0, 200)).replace(/\s+/g, " ")}</Text>
        </span>
        <span class="from">
          <Text>{target.displayName}</Text> · <Text>{user ?? sandbox}</Text>
        </span>
      </button>
    </li>
  );
}
