import type { VNode } from "preact";
import { inNamespace } from "../../lib/api-calls.ts";
import { describeApprovers } from "../../lib/approvals/deciders.ts";
import type { EffectiveAction, EffectiveTarget } from "../../lib/policy/rules/effective.ts";
import { TextFilter } from "./filters.tsx";
import { Empty, Loaded, Table, usePages } from "./load.tsx";
import type { PageProps } from "./route.tsx";
import { count, Text } from "./text.tsx";

/** A built-in catalog has many actions, so a target with more than this starts folded. */
const UNFOLDED_ACTIONS = 12;

export function Policy({ namespace, query }: PageProps): VNode {
  const targets = usePages<EffectiveTarget>(inNamespace(namespace, "targets"), { user: query.get("user") ?? "" });
  const empty = <Empty title="No apps or MCP servers">Add an ExternalApp or an MCPServer to {namespace}.</Empty>;
  return (
    <>
      <div class="filters">
        <TextFilter query={query} name="user" label="As it applies to the user" />
        <p>In one policy the first matching rule wins. Across policies, the strictest does.</p>
      </div>
      <Loaded of={targets} empty={empty}>
        {(items) => (
          <div>
            {items.map((target) => (
              <Target key={`${target.kind}/${target.name}`} {...target} />
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}

function Target({ kind, name, displayName, hosts, closed, users, actions }: EffectiveTarget): VNode {
  const tally = (["ALWAYS", "ASK", "DENY"] as const).map((policy) => ({
    policy,
    number: actions.filter(({ outcomes }) => outcomes.at(-1) === policy).length,
  }));
  return (
    <details class="panel target" open={actions.length <= UNFOLDED_ACTIONS}>
      <summary>
        <div>
          <Text as="h2">{displayName}</Text>
          <Text as="small">{`${kind} ${name} · ${hosts.join(", ")} · ${count(actions.length, "action")}`}</Text>
        </div>
        {tally.map(
          ({ policy, number }) =>
            number > 0 && (
              <span key={policy} class={`pill ${policy}`}>
                {number} {policy}
              </span>
            ),
        )}
      </summary>
      {closed && (
        <p class="warning">
          <Text>{`Every action is denied: ${closed}`}</Text>
        </p>
      )}
      {users && (
        <p class="warning">
          <Text>{`Only for ${users.join(", ")}. Everyone else is denied.`}</Text>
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

function Row({ id, description, outcomes, rules, default: fallback }: EffectiveAction): VNode {
  const settled = rules.some(({ when, users, podSelector, audit }) => !when && !users && !podSelector && !audit);
  return (
    <tr>
      <td>
        <Text as="b">{id}</Text>
        <Text as="small">{description ?? ""}</Text>
      </td>
      <td>
        {outcomes.map((policy, index) => (
          <span key={policy}>
            {index > 0 && " or "}
            <span class={`pill ${policy}`}>{policy}</span>
          </span>
        ))}
      </td>
      <td class="rules">
        {rules.map((rule) => (
          <Rule key={rule.label} {...rule} />
        ))}
        {!settled && (
          <div>
            <span>default</span> {fallback}
          </div>
        )}
      </td>
    </tr>
  );
}

function Rule(rule: EffectiveAction["rules"][number]): VNode {
  const { label, policy, when, approvers, grantable, users, podSelector, audit } = rule;
  const terms = [
    users && `for ${users.join(", ")}`,
    podSelector && `in pods that match ${JSON.stringify(podSelector)}`,
    approvers && `decided by ${describeApprovers(approvers)}`,
    grantable === false && "each time",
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
