import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { Grant } from "../../lib/approvals/grants.ts";
import type { Page } from "../../lib/approvals/read.ts";
import { api } from "./api.ts";
import { Covers } from "./grant-offer.tsx";
import { useEvent } from "./live.ts";
import { Action, Empty, Loaded, Problem, Table, useLoad } from "./load.tsx";
import { approvalPath, Link, type PageProps } from "./route.tsx";
import { Text } from "./text.tsx";
import { duration, moment, useNow } from "./time.ts";

/** Oldest first. */
async function inForce(namespace: string, signal: AbortSignal): Promise<Grant[]> {
  const grants: Grant[] = [];
  for (let cursor: string | null = ""; cursor !== null; ) {
    const page: Page<Grant> = await api(inNamespace(namespace, "grants"), { query: { cursor, limit: 200 }, signal });
    grants.push(...page.items);
    cursor = page.next;
  }
  return grants.reverse();
}

/** A grant that has ended keeps its row, and a new one goes below, so that none slides under the pointer. */
export function Grants({ namespace }: PageProps): VNode {
  const [shown] = useState(() => new Map<string, Grant>());
  const rows = useLoad(namespace, async (signal) => {
    const live = await inForce(namespace, signal);
    for (const grant of live) shown.set(grant.id, grant);
    const ids = new Set(live.map(({ id }) => id));
    return [...shown.values()].map((grant) => ({ grant, ended: !ids.has(grant.id) }));
  });
  useEvent<{ namespace: string }>(
    "grants",
    (changed) => (changed?.namespace ?? namespace) === namespace && rows.reload(),
  );
  const empty = (
    <Empty title="No grants are in force">
      “Allow for the session” makes one. It lets the same action on the same resource through without asking, until you
      revoke it here.
    </Empty>
  );
  return (
    <Loaded of={rows} empty={empty}>
      {(items) => (
        <div class="panel grants">
          <Table columns={["Decided without asking", "For", "Granted", "Holds", ""]}>
            {items.map((row) => (
              <Row key={row.grant.id} namespace={namespace} {...row} />
            ))}
          </Table>
          <Problem error={rows.error} />
        </div>
      )}
    </Loaded>
  );
}

function Row({ namespace, grant, ended }: { namespace: string; grant: Grant; ended: boolean }): VNode {
  const { target, covers, user, session, sandbox } = grant;
  const [revoked, setRevoked] = useState(false);
  const left = Date.parse(grant.expiresAt) - useNow();
  const over = revoked || ended || left <= 0;
  const revoke = (): Promise<void> =>
    api(inNamespace(namespace, "grants", grant.id), { method: "DELETE" }).then(() => setRevoked(true));
  // Sandboxes may share a name, but not a session.
  const whose = session.startsWith("pod:")
    ? `sandbox ${sandbox ?? ""} (${session.slice(4, 12)})`
    : `session ${session}`;
  return (
    <tr class={over ? "over" : undefined}>
      <td>
        <Covers
          covers={target.kind === "Host" ? covers.map((one) => ({ ...one, resources: [target.name] })) : covers}
        />
        <Text as="small">{`${target.kind} ${target.name}`}</Text>
      </td>
      <td>
        <Text>{user ?? "No user"}</Text>
        <Text as="small">{whose}</Text>
      </td>
      <td>
        <Link to={approvalPath(namespace, grant.approval)}>{moment(grant.createdAt, "short")}</Link>
        <small>
          by <Text>{grant.grantedBy}</Text>
        </small>
      </td>
      <td>
        {!over && (
          <>
            Until {moment(grant.expiresAt, "short")}
            <small>{duration(left)} left</small>
          </>
        )}
      </td>
      <td class="end">
        {over ? (
          <span class="pill" role="status">
            {revoked ? "revoked" : "ended"}
          </span>
        ) : (
          <Action kind="danger" run={revoke}>
            Revoke
          </Action>
        )}
      </td>
    </tr>
  );
}
