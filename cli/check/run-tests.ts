import { actionsOf } from "../../lib/policy/match/catalog.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import { suggestion } from "../../lib/policy/model/nearest.ts";
import { UNSPECIFIED } from "../../lib/policy/rules/weigh.ts";
import { at, type Explanation, explanationOf } from "../explain/explanation.ts";
import { type Trace, tracer } from "../explain/trace.ts";
import type { Diagnostic } from "../manifests/diagnostic.ts";
import { diagnosticOf, type Manifests } from "../manifests/load.ts";
import type { Test, WrittenTest } from "./tests-file.ts";

type Failure = [field: keyof WrittenTest, message: string];

function failureOf(test: WrittenTest, { verdict, unjudged }: Trace, explanation: Explanation): Failure | undefined {
  const { policy, error, detail, actions, target, egress } = explanation;
  const why = `${explanation.why.replace(/\.$/, "")}${at(actions[0] ?? target ?? egress ?? {})}`;
  if (policy !== test.expect) return ["expect", `expected ${test.expect}, but it is ${policy}. ${why}`];
  if (test.error && test.error !== error) return ["error", `expected ${test.error}, but it is ${error}. ${why}`];

  // These are DENY whatever the rules say, so they are more likely a slip than what the test is about.
  const unread = error === "bad_request" || detail === "not_mcp" || detail === "not_mcp_url";
  if (unread && !test.error) return ["request", `no rule was tested. ${why}. If that is meant, add error: ${error}`];
  if (unjudged) return ["message", "no rule was tested on it, since no websocket match has this path"];
  const reached = verdict && (verdict.target.kind === "MCPServer" ? "server" : "app");
  const meant = test.tool ? "server" : (test.graphql ?? test.push ?? test.force ?? test.delete) && "app";
  if (meant && reached !== meant && !test.error) {
    return ["request", `no rule was tested, since it reached no ${test.tool ? "MCP server" : "app"}. ${why}`];
  }

  const action = test.action === undefined ? actions[0] : actions.find(({ id }) => id === test.action);
  if (test.action && !action) {
    const ids =
      verdict && reached === "app"
        ? [...[verdict.target, ...verdict.wider].flatMap(actionsOf).map(({ id }) => id), UNSPECIFIED]
        : undefined;
    if (ids && !ids.includes(test.action) && actions.length > 0) {
      return [
        "action",
        `${target?.kind} "${target?.name}" has no action "${test.action}"${suggestion(test.action, ids)}`,
      ];
    }
    return [
      "action",
      `expected ${test.action}, but it is ${actions.map(({ id }) => id).join(" and ") || "no action"}. ${why}`,
    ];
  }
  if (action && action.policy !== policy)
    return ["action", `${action.id} is ${action.policy}, and another action decides. ${why}`];
  if (test.rule && ![action, ...(action?.also ?? [])].some((any) => any?.rule === test.rule))
    return ["rule", `expected ${test.rule}, but it is ${action?.rule ?? "no rule"}. ${why}`];
  return undefined;
}

/** Gives one error for each test that fails. */
export function runTests(
  manifests: Manifests,
  tests: Test[],
  namespace?: string,
  registries?: UrlPattern[],
): Diagnostic[] {
  const trace = tracer(manifests, registries);
  function run({ written, sent }: Test): Failure | undefined {
    const traced = trace(sent, { namespace, ...written });
    return typeof traced === "string"
      ? [traced.startsWith("no app") ? "did" : "namespace", traced]
      : failureOf(written, traced, explanationOf(manifests, traced));
  }
  return tests.flatMap((test) => {
    const [field, message] = run(test) ?? [];
    return field && message
      ? diagnosticOf(test.source, { reason: "TestFailed", path: [field], message }, test.title)
      : [];
  });
}
