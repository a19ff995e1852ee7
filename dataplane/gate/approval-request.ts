// Turns an ASK into what an approver sees, and into the keys that tie an approval to exactly that.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import { PLACEHOLDER } from "../../crds/names.ts";
import type { ApprovalRequest, AskedAction, Asker, ShownBody } from "../../lib/approvals/request.ts";
import { sha256 } from "../../lib/digest.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import { formatOrigin, type RequestHead, splitTarget } from "../../lib/http/request.ts";
import { UNSPECIFIED } from "../../lib/policy/protocols/rest/classify.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import type { PolicyContext } from "../assess/identity.ts";
import type { Reservation } from "../limits/reservation.ts";
import { cardAside, feed } from "../workers/offload.ts";

const SHOWN_BYTES = 64 * 1024;

/** Headers that clients change from one attempt to the next. Every other header is part of what was approved. */
const VOLATILE =
  /^(host|content-length|expect|date|user-agent|accept-encoding|traceparent|tracestate|baggage|b3|x-b3-.*|sentry-trace|x-datadog-.*|x-amzn-trace-id|x-cloud-trace-context|(x-|x-ms-|client-|x-client-|x-ms-client-)?(request|correlation)-id|idempotency-key|x-stainless-.*|x-stripe-client-telemetry|x-goog-api-client|amz-sdk-.*|x-amz-date|grpc-timeout|mcp-session-id|sec-websocket-key)$/;

/** AWS's clients sign each attempt anew. The key, region and service still count. */
const AWS_SIGNATURE = /^(AWS4-HMAC-SHA256 Credential=[^\s,]+), ?SignedHeaders=[\w;-]+, ?Signature=[0-9a-f]{64}$/;

const digestOf = (value: unknown): string => sha256(JSON.stringify(value));

export function askerOf({ sandbox, policySet }: PolicyContext, sessionTag: string | undefined): Asker {
  const { namespace, id, uid, user } = sandbox;
  return { namespace, namespaceUid: policySet.config.uid, sandbox: id, sandboxUid: uid, user, sessionTag };
}

/** Names one MCP call. Ids are unique only within one MCP session with one server. */
export function callKey({ target }: Verdict, { headers }: RequestHead, id: string): string {
  return digestOf([target.name, valuesOf(headers, "mcp-session-id"), JSON.parse(id)]);
}

function askedActions({ actions, methods, target }: Verdict, request: RequestHead): AskedAction[] {
  const place = [methods, formatOrigin(request.origin), splitTarget(request.target).path];
  return actions.map(({ id, description, policy, rule, rules, defaulted, field, unclear }) => {
    const written = rules.map((any) => any.written);
    const unnamed = id === UNSPECIFIED && target.kind === "ExternalApp";
    return {
      id,
      description: description ?? (field && `GraphQL ${field}`),
      policy,
      rule,
      approvers: written.flatMap(({ approvers }) => approvers ?? []),
      // What the gate could not read might be anything, so no grant may cover it.
      grantable: rule !== "ambiguous" && !unclear && written.every(({ grantable }) => grantable !== false),
      scope: digestOf([id, written, defaulted, target.urls, unnamed ? [place, field] : []]),
    };
  });
}

/** Equal for two verdicts on one request if an approval of the first holds for the second. */
export function termsOf({ sandbox, policySet }: PolicyContext, verdict: Verdict, request: RequestHead): string {
  const asked = askedActions(verdict, request).filter(({ policy }) => policy === "ASK");
  const { kind, name } = verdict.target;
  return digestOf([policySet.config.uid, sandbox.user, kind, name, asked.map(({ scope }) => scope)]);
}

function showBody(body: Buffer, digest: string): ShownBody {
  const start = body.subarray(0, SHOWN_BYTES);
  const encoding = isUtf8(body) ? "utf8" : "base64";
  const content = encoding === "utf8" ? new StringDecoder().write(start) : start.toString("base64");
  return { content, encoding, bytes: body.length, sha256: digest, truncated: body.length > start.length };
}

/** A credential that the sandbox got elsewhere is not the approver's to read. */
function showHeader([name, value]: Header): Header {
  const hidden = /^(authorization|cookie)$/i.test(name) && !value.endsWith(PLACEHOLDER);
  return [name, hidden ? `(${value.length} characters, not shown)` : Buffer.from(value, "latin1").toString()];
}

const meaningfulOf = (headers: Header[]): Header[] => headers.filter(([name]) => !VOLATILE.test(name.toLowerCase()));

/** What a request's head has in common with its retry's. */
export function meaningOf({ method, origin, target, upgrade, headers }: RequestHead): unknown[] {
  const meaningful = meaningfulOf(headers)
    .map(([header, value]) => [header.toLowerCase(), value.replace(AWS_SIGNATURE, "$1")] as const)
    .sort(([one], [other]) => one.localeCompare(other));
  return [method, formatOrigin(origin) + target, upgrade, meaningful];
}

export async function questionOf(
  reservation: Reservation,
  asker: Asker,
  timeoutSeconds: number,
  verdict: Verdict,
  request: RequestHead,
  body?: Buffer,
): Promise<ApprovalRequest> {
  const { kind, name, displayName } = verdict.target;
  const { method, headers } = request;
  const url = formatOrigin(request.origin) + request.target;
  const digest = body?.length ? (await feed(createHash("sha256"), body)).digest("hex") : "";
  const messages = verdict.mcp?.messages;
  return {
    ...asker,
    target: { kind, name, displayName },
    actions: askedActions(verdict, request),
    request: {
      method,
      url: url.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`),
      headers: headers.map(showHeader),
      body: body?.length ? showBody(body, digest) : undefined,
    },
    card: () => cardAside(reservation, verdict, request, meaningfulOf(headers).map(showHeader), body),
    wholeBody: body && body.length > SHOWN_BYTES ? body : undefined,
    fingerprint: digestOf([meaningOf(request), messages?.map(({ essence }) => essence?.whole ?? digest) ?? digest]),
    calls: messages?.flatMap(({ id }) => (id === undefined ? [] : callKey(verdict, request, id))) ?? [],
    timeoutSeconds,
  };
}
