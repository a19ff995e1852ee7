// The keys that tie an approval to exactly what was asked.

import type { AskedAction, Asker } from "../../lib/approvals/request.ts";
import { sha256 } from "../../lib/digest.ts";
import type { Header } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { formatOrigin, splitTarget } from "../../lib/http/request.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { isPlatforms } from "../../lib/policy/match/policy-set.ts";
import { UNSPECIFIED } from "../../lib/policy/rules/weigh.ts";
import type { Judged } from "./facts.ts";
import type { PolicyContext } from "./identity.ts";

/** Headers that clients change from one attempt to the next. Every other header is part of what was approved. */
const VOLATILE =
  /^(host|content-length|expect|date|user-agent|accept-encoding|traceparent|tracestate|baggage|b3|x-b3-.*|sentry-trace|x-datadog-.*|x-amzn-trace-id|x-cloud-trace-context|(x-|x-ms-|client-|x-client-|x-ms-client-)?(request|correlation)-id|idempotency-key|x-stainless-.*|x-stripe-client-telemetry|x-goog-api-client|amz-sdk-.*|x-amz-date|grpc-timeout|mcp-session-id|sec-websocket-key)$/;

/** AWS's clients sign each attempt anew. The key, region and service still count. */
const AWS_SIGNATURE = /^(AWS4-HMAC-SHA256 Credential=[^\s,]+), ?SignedHeaders=[\w;-]+, ?Signature=[0-9a-f]{64}$/;

export const digestOf = (value: unknown): string => sha256(JSON.stringify(value));

export function askerOf({ sandbox, policySet }: PolicyContext, sessionTag: string | undefined): Asker {
  const { namespace, id, uid, user } = sandbox;
  return { namespace, namespaceUid: policySet.config.uid, sandbox: id, sandboxUid: uid, user, sessionTag };
}

export function askedActions({ actions, methods, target }: Verdict, request: RequestHead): AskedAction[] {
  const place = [methods, formatOrigin(request.origin), splitTarget(request.target).path];
  return actions.map((action) => {
    const {
      id,
      description,
      policy,
      rule,
      rules,
      defaulted,
      field,
      unclear,
      resources,
      unbound,
      change,
      because,
      target: wider,
    } = action;
    const written = rules.map((any) => any.written);
    const unnamed = id === UNSPECIFIED && (wider ?? target).kind !== "MCPServer";
    return {
      id,
      description,
      policy,
      rule,
      target: wider,
      resources,
      change,
      afterHistory: because && true,
      approvers: written.flatMap(({ approvers }) => approvers ?? []),
      platformApprovers: rules.some((any) => any.written.approvers && isPlatforms(any)) || undefined,
      // What the gate could not read might be anything, so no grant may cover it.
      grantable: rule !== "ambiguous" && !unclear && !unbound && written.every(({ grantable }) => grantable !== false),
      scope: digestOf([
        id,
        written,
        defaulted,
        target.urls,
        unnamed ? [place, field] : field && id !== UNSPECIFIED ? [field] : [],
        ...(wider ? [wider] : []),
        ...(change ? [change] : []),
        // What was granted before the agent had read something was granted without knowing of it.
        ...(because ?? []),
      ]),
    };
  });
}

/** Equal for two verdicts on one request if an approval of the first holds for the second. */
export function approvalKeyOf({ context: { sandbox, policySet }, verdict, request }: Judged): string {
  const asked = askedActions(verdict, request).filter(({ policy }) => policy === "ASK");
  const { kind, name } = verdict.target;
  return digestOf([
    policySet.config.uid,
    sandbox.user,
    kind,
    name,
    asked.map(({ scope, resources }) => [scope, resources]),
    verdict.lookedUp?.digest,
  ]);
}

export const meaningfulOf = (headers: Header[]): Header[] =>
  headers.filter(([name]) => !VOLATILE.test(name.toLowerCase()));

/** What a request's head has in common with its retry's. */
export function meaningOf({ method, origin, target, upgrade, headers }: RequestHead): unknown[] {
  const meaningful = meaningfulOf(headers)
    .map(([header, value]) => [header.toLowerCase(), value.replace(AWS_SIGNATURE, "$1")] as const)
    .sort(([one], [other]) => one.localeCompare(other));
  return [method, formatOrigin(origin) + target, upgrade, meaningful];
}
