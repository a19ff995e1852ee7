// What the gate makes of each action, as the gate's own function says.
import type { VNode } from "preact";
import type { Policy as Verdict } from "../../../crds/common.ts";
import { inNamespace } from "../../../lib/api-calls.ts";
import { describeApprovers } from "../../../lib/approvals/deciders.ts";
import type { EffectiveAction, EffectiveTarget, Ruling } from "../../../lib/policy/effective/effective.ts";
import { describeLimit } from "../../../lib/policy/rules/rate-limit.ts";
import { useEvent } from "../live.ts";
import { Empty, Loaded, Table, usePages } from "../load.tsx";
import type { PageProps } from "../route.tsx";
import { count, Text } from "../text.tsx";
import { Filtered, TextFilter, valueIn } from "./filters.tsx";

/** A built-in catalog has many actions, so a target with more than this starts folded. */
const UNFOLDED_ACTIONS = 12;
const PUSHES = { ordinary: "An ordinary push", force: "A force push", deletion: "A deletion" } as const;

export function Policy({ namespace, query }: PageProps): VNode {
  return (
    <>
      <div class="filters">
        <TextFilter query={query} name="user" label="As it applies to the user" />
        <TextFilter query={query} name="action" label="Action or tool" />
      </div>
      <Filtered query={query}>
        <Targets namespace={namespace} user={valueIn(query, "user")} tool={valueIn(query, "action")} />
      </Filtered>
    </>
  );
}

function Targets({ namespace, user, tool }: { namespace: string; user: string; tool: string }): VNode {
  const targets = usePages<EffectiveTarget>(inNamespace(namespace, "targets"), { user, tool });
  useEvent<{ namespace: string }>("configuration", (change) => {
    if (!change || change.namespace === namespace) targets.reload();
  });
  const wanted = ({ id }: EffectiveAction): boolean => id.toLowerCase().includes(tool.toLowerCase());
  const found = targets.data
    ?.map((target) => ({ ...target, actions: target.actions.filter(wanted) }))
    .filter(({ actions }) => actions.length > 0);
  const empty = tool ? (
    <Empty title="Nothing matches">No action has that in its name.</Empty>
  ) : (
    <Empty title="No apps or MCP servers">Add an ExternalApp or an MCPServer to {namespace}.</Empty>
  );
  // After an error, as when the namespace has been closed, the old list may no longer be what the gate does.
  return (
    <Loaded of={{ ...targets, data: targets.error ? undefined : found }} empty={empty}>
      {(items) => (
        <>
          {items.map((target) => (
            <Target key={`${target.kind}/${target.name}`} {...target} />
          ))}
          <p class="footnote">
            In one policy the first matching rule wins. The strictest wins across policies, and among the actions of one
            request. A request that can be read in more than one way gets at least ASK.
          </p>
        </>
      )}
    </Loaded>
  );
}

function Target({
  kind,
  name,
  displayName,
  hosts,
  closed,
  users,
  podSelector,
  trustToolChanges,
  actions,
}: EffectiveTarget): VNode {
  const groups = actions.map(({ outcomes }) => (outcomes.length > 1 ? "vary" : outcomes[0]));
  return (
    <details class="panel target" open={actions.length <= UNFOLDED_ACTIONS}>
      <summary>
        <div>
          <Text as="h2">{displayName}</Text>
          <Text as="small">{`${kind} ${name} · ${hosts.join(", ")} · ${count(actions.length, "action")}`}</Text>
        </div>
        {["ALWAYS", "ASK", "DENY", "vary"].map((group) => {
          const { length } = groups.filter((any) => any === group);
          return (
            length > 0 && (
              <span key={group} class={`pill ${group}`}>
                {length} {group === "vary" ? "conditional" : group}
              </span>
            )
          );
        })}
      </summary>
      {(closed || users) && (
        <p class="warning">
          <Text>
            {closed ? `Every action is denied: ${closed}` : `Only for ${users?.join(", ")}. Everyone else is denied.`}
          </Text>
        </p>
      )}
      {kind === "MCPServer" && (
        <p class="changes">
          {trustToolChanges
            ? "Nobody is asked when this server changes or adds a tool."
            : "A tool that this server changes, or adds under a rule with *, asks until a person accepts it."}
        </p>
      )}
      {kind === "ClusterActionPolicy" && (
        <p class="changes">
          The platform's rules for these hosts. They hold with any app or none, and can only tighten.
        </p>
      )}
      {podSelector && (
        <p class="changes">
          <Text>{`Only in pods that match ${JSON.stringify(podSelector)}.`}</Text>
        </p>
      )}
      <Table columns={["Action", "Result", "Decided by"]}>
        {actions.map((action, index) => (
          <Row key={index} {...action} />
        ))}
      </Table>
    </details>
  );
}

function Outcomes({ of }: { of: Verdict[] }): VNode {
  return (
    <span class="outcomes">
      {of.map((policy, index) => (
        <span key={policy}>
          {index > 0 && " or "}
          <span class={`pill ${policy}`}>{policy}</span>
        </span>
      ))}
    </span>
  );
}

function Row(action: EffectiveAction): VNode {
  const { id, description, outcomes, pushes, notConnected, wider } = action;
  return (
    <tr>
      <td>
        <Text as="b">{id}</Text>
        <Text as="small">{description ?? ""}</Text>
      </td>
      <td>
        <Outcomes of={outcomes} />
        {pushes &&
          (["ordinary", "force", "deletion"] as const).map((kind) => (
            <small key={kind}>{`${PUSHES[kind]}: ${pushes[kind].join(" or ")}`}</small>
          ))}
        {notConnected && <small>{`While not connected: ${notConnected.join(" or ")}`}</small>}
      </td>
      <td class="rules">
        <Rules {...action} />
        {wider.map(({ target, closed, ...ruling }) => (
          <div key={`${target.kind} ${target.name} ${ruling.id}`} class="wider">
            <Text as="span">{`${target.kind.startsWith("Cluster") ? `The platform's ${target.kind} ` : ""}${target.name} covers this URL too${closed ? "" : `, as ${ruling.id}`}:`}</Text>
            {closed ? <Text>{`DENY, because ${closed}`}</Text> : <Rules {...ruling} />}
          </div>
        ))}
      </td>
    </tr>
  );
}

function Rules({ rules, defaulted, default: fallback }: Ruling): VNode {
  return (
    <>
      {rules.map((rule) => (
        <Rule key={rule.label} {...rule} />
      ))}
      {defaulted && (
        <div>
          <span>default</span> {fallback}
        </div>
      )}
    </>
  );
}

function Rule(rule: Ruling["rules"][number]): VNode {
  const { label, policy, when, approvers, grantable, rateLimit, users, podSelector, audit } = rule;
  const terms = [
    users && `for ${users.join(", ")}`,
    podSelector && `in pods that match ${JSON.stringify(podSelector)}`,
    approvers && `decided by ${describeApprovers(approvers)}`,
    grantable === false && "each time",
    rateLimit && `at most ${describeLimit(rateLimit)}`,
    audit && "only logged",
  ];
  return (
    <div>
      <Text as="span">{label}</Text> {policy}
      {when && (
        <>
          {" "}
          when{" "}
          <code>
            <Text lines>{when}</Text>
          </code>
        </>
      )}
      <Text>{terms.map((term) => (term ? `, ${term}` : "")).join("")}</Text>
    </div>
  );
}
