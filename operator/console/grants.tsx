import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { Grant } from "../../lib/approvals/grants.ts";
import { api } from "./api.ts";
import { Action, Empty, Loaded, Table, usePages } from "./load.tsx";
import { approvalPath, Link, type PageProps } from "./route.tsx";
import { Text } from "./text.tsx";
import { duration, moment, useNow } from "./time.ts";

export function Grants({ namespace }: PageProps): VNode {
  const grants = usePages<Grant>(inNamespace(namespace, "grants"));
  const empty = (
    <Empty title="No grants are in force">
      “Allow for the session” makes one. It lets the same action through without asking, until you revoke it here.
    </Empty>
  );
  return (
    <Loaded of={grants} empty={empty}>
      {(items) => (
        <div class="panel">
          <Table columns={["Decided without asking", "For", "Granted", "Ends within", ""]}>
            {items.map((grant) => (
              <Row key={grant.id} namespace={namespace} grant={grant} />
            ))}
          </Table>
          {grants.more}
        </div>
      )}
    </Loaded>
  );
}

/** A revoked grant keeps its row, so that the next one does not slide under the pointer. */
function Row({ namespace, grant }: { namespace: string; grant: Grant }): VNode {
  const [revoked, setRevoked] = useState(false);
  const left = Date.parse(grant.expiresAt) - useNow();
  const revoke = (): Promise<void> =>
    api(inNamespace(namespace, "grants", grant.id), { method: "DELETE" }).then(() => setRevoked(true));
  return (
    <tr>
      <td>
        <Text as="b">{grant.actions.join(", ")}</Text>
        <Text as="small">{grant.target.name}</Text>
      </td>
      <td>
        <Text>{grant.user ?? "No user"}</Text>
        <Text as="small">{grant.session.startsWith("pod:") ? "The sandbox's own session" : grant.session}</Text>
      </td>
      <td>
        <Link to={approvalPath(namespace, grant.approval)}>{moment(grant.createdAt, "short")}</Link>
        <small>
          by <Text>{grant.grantedBy}</Text>
        </small>
      </td>
      <td>{!revoked && duration(left)}</td>
      <td class="end">
        {revoked || left <= 0 ? (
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
