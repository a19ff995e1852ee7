// The list beside the open card. The URL names that card, and only the person replaces it.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { Me } from "../api/routes/me.ts";
import { api } from "./api.ts";
import { ApprovalCard, headline, TimeLeft } from "./card.tsx";
import type { Live } from "./live.ts";
import { Empty, Loaded, useLoad, Waiting } from "./load.tsx";
import { approvalPath, navigate } from "./route.tsx";
import { useShortcuts } from "./shortcuts.ts";
import { count, Text } from "./text.tsx";

export function Inbox({ me, live, url }: { me: Me; live: Live; url: URL }): VNode {
  const [, namespace, id] = /^\/approvals\/([\w-]+)\/([\w-]+)\/?$/.exec(url.pathname) ?? [];
  const { approvals, pending, gone } = live;
  const open = approvals.find((approval) => approval.id === id && approval.namespace === namespace);
  const linked = useLoad(url.pathname, async (signal) => {
    if (namespace && id && !open) live.put(await api<Approval>(inNamespace(namespace, "approvals", id), { signal }));
    return true;
  });

  const choose = (approval?: Approval): void =>
    approval && navigate(approvalPath(approval.namespace, approval.id), { replace: true });
  const next = pending.find((other) => other !== open);
  const step = (by: number) => () => choose(approvals[(open ? approvals.indexOf(open) : -1) + by]);
  useShortcuts({ j: step(1), k: step(-1), n: () => choose(next) });
  // Only an inbox that shows no card opens one by itself.
  useLayoutEffect(() => void (id || choose(next)), [id, next?.id]);

  if (approvals.length === 0 && !id)
    return (
      <main class="page">
        <h1 class="spoken">Inbox</h1>
        {live.connection === "connecting" && <Waiting />}
        {live.connection === "lost" && <Empty title="Tidegate cannot be reached">This page keeps trying.</Empty>}
        {live.connection === "live" && <NothingWaits />}
      </main>
    );

  return (
    <main class="inbox">
      {!open && <h1 class="spoken">Inbox</h1>}
      <aside>
        <div class="queue-head">
          <h2 aria-live="polite">{count(pending.length, "request")} waiting</h2>
          <button
            type="button"
            class="quiet"
            disabled={pending.length === approvals.length}
            onClick={() => {
              live.clear();
              if (!open || !pending.includes(open)) navigate("/", { replace: true });
            }}
          >
            Clear decided
          </button>
        </div>
        <ol class="queue">
          {approvals.map((approval) => (
            <Row
              key={approval.id}
              approval={approval}
              current={approval === open}
              gone={gone.has(approval.id)}
              choose={choose}
            />
          ))}
        </ol>
        <p class="keys">
          <kbd>J</kbd> <kbd>K</kbd> move · <kbd>N</kbd> next waiting
          <br />
          <kbd>A</kbd> <kbd>S</kbd> <kbd>R</kbd> choose, <kbd>Enter</kbd> confirms
          <br />
          <kbd>V</kbd> whole request · <kbd>Esc</kbd> leaves a field
        </p>
      </aside>
      {open ? (
        <ApprovalCard
          key={open.id}
          approval={open}
          gone={gone.has(open.id)}
          me={me}
          onDecided={live.put}
          next={next && (() => choose(next))}
        />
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
  gone,
  choose,
}: {
  approval: Approval;
  current: boolean;
  gone: boolean;
  choose(one: Approval): void;
}): VNode {
  const { namespace, target, user, sandbox, card, request, state } = approval;
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => void (current && row.current?.scrollIntoView({ block: "nearest", inline: "nearest" })), [current]);
  const gist = card.sections
    .flatMap(({ fields }) => fields)
    .slice(0, 3)
    .map(({ label, key, value }) => `${label ?? key ?? "Body"}: ${value.slice(0, 80)}`);
  return (
    <li ref={row}>
      <button type="button" class={gone ? undefined : state} aria-current={current} onClick={() => choose(approval)}>
        <Text as="strong">{headline(approval)}</Text>
        <TimeLeft approval={approval} gone={gone} />
        <span class="gist">
          <Text>{(gist.join(" · ") || request.url.slice(0, 200)).replace(/\s+/g, " ")}</Text>
        </span>
        <span class="from">
          <Text>{target.displayName}</Text> · <Text>{`${namespace}/${sandbox}`}</Text>
          {user !== null && <Text>{` · ${user}`}</Text>}
        </span>
      </button>
    </li>
  );
}
