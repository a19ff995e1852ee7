// Turns an ASK into what an approver sees.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import { PLACEHOLDER } from "../../crds/names.ts";
import { HOST_ACCESS } from "../../lib/approvals/approval.ts";
import type { ApprovalRequest, ShownBody } from "../../lib/approvals/request.ts";
import type { Card } from "../../lib/cards/card.ts";
import { feed } from "../../lib/digest.ts";
import { formatEndpoint } from "../../lib/endpoint.ts";
import type { Header } from "../../lib/http/headers.ts";
import { formatOrigin, type RequestHead } from "../../lib/http/request.ts";
import { cardOf } from "../../lib/policy/judge/card-of.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import { nameOf, type Target } from "../../lib/policy/match/policy-set.ts";
import { isFloor } from "../../lib/policy/model/config.ts";
import { askedBecause } from "../../lib/policy/model/history.ts";
import { askedActions, askerOf, digestOf, meaningfulOf, meaningOf } from "../assess/approval.ts";
import type { HostNeed, Judged } from "../assess/facts.ts";
import type { Reservation } from "../limits/reservation.ts";
import type { Call } from "../protocols/protocol.ts";
import { INLINE } from "../workers/jobs.ts";
import type { Workers } from "../workers/workers.ts";

type Question = Omit<ApprovalRequest, "released">;

/** @limit approvals :: A body that is kept after the decision :: {SHOWN_BYTES} :: Only its start is kept */
const SHOWN_BYTES = 64 * 1024;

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

function showUrl({ origin, target }: RequestHead): string {
  return (
    formatOrigin(origin) + target.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`)
  );
}

function makeCard(
  workers: Workers,
  reservation: Reservation,
  verdict: Verdict,
  request: RequestHead,
  headers: Header[],
  body?: Buffer,
): Promise<Card> {
  const asks = (floor: Target): boolean =>
    verdict.actions.some(({ policy, target = verdict.target }) => policy === "ASK" && nameOf(target) === nameOf(floor));
  const asking = [verdict.target, ...verdict.wider].filter((any) => isFloor(any) && asks(any));
  const floors = asking.map(nameOf);
  // A floor's approver sees the request as the platform's catalog lays it out.
  const { actions: catalog } = asking[0] ?? verdict.target;
  const { placeholder } = verdict.target;
  if ((body?.length ?? 0) + request.target.length <= INLINE.cardBytes)
    return cardOf({ ...verdict, target: { placeholder, actions: catalog }, floors }, request, headers, body);
  const actions = verdict.actions.map(({ rules: _, ...action }) => action);
  const ids = new Set([...actions.map(({ id }) => id), ...(verdict.details ?? []).map(({ action }) => action)]);
  const target = { placeholder, actions: catalog.filter(({ id }) => ids.has(id)) };
  const carded = {
    ...verdict,
    target,
    floors,
    wider: [],
    actions,
    audit: undefined,
    unread: undefined,
    lookedUp: verdict.lookedUp && { ...verdict.lookedUp, pinned: undefined },
  };
  return workers.run(reservation, "card", carded, request, headers, body);
}

export async function approvalRequestOf(
  workers: Workers,
  { facts, body: reservation }: Call,
  { context, verdict, request }: Judged,
): Promise<Question> {
  const { summary, lookedUp } = verdict;
  const body = summary ?? lookedUp?.pinned ?? reservation.decoded;
  const { kind, name, displayName } = verdict.target;
  const { method, headers } = request;
  const digest = body?.length ? (await feed(createHash("sha256"), body)).digest("hex") : "";
  return {
    ...askerOf(context, facts.login.sessionTag),
    target: { kind, name, displayName },
    actions: askedActions(verdict, request),
    details: verdict.details,
    request: {
      method,
      url: showUrl(request),
      headers: headers.map(showHeader),
      body: body?.length ? showBody(body, digest) : undefined,
    },
    async card() {
      const card = await makeCard(workers, reservation, verdict, request, meaningfulOf(headers).map(showHeader), body);
      const over = Object.values(facts.over ?? {}).map((why) => `${why} A yes lets this one request go over.`);
      return { ...card, notes: [...over, ...card.notes] };
    },
    wholeBody: body && body.length > SHOWN_BYTES ? body : undefined,
    fingerprint: digestOf([meaningOf(request), digest, ...(lookedUp ? [lookedUp.digest] : [])]),
    calls: [],
    timeoutSeconds: context.egress.approvals.timeoutSeconds,
  };
}

const HOST_NOTES = [
  "Your answer holds for every request to this host, until the session ends or for eight hours.",
  "A yes lets the agent send this host whatever it has read. Reading only allows GET and HEAD, whose URLs still reach it.",
];

/** Equal for all of a session's requests to a host, so that they wait on one card. */
export function hostRequestOf(
  { context, endpoint, request, because }: HostNeed,
  sessionTag: string | undefined,
): Question {
  const { host } = endpoint;
  const key = digestOf(["host", host, ...(because ? [context.sandbox.uid, because] : [])]);
  const action = { id: HOST_ACCESS.all, description: "Reach this host", policy: "ASK", grantable: true } as const;
  const unseen = request ? [] : ["The gate has not read this connection, so it cannot say what will be sent."];
  const notes = [...(because ? [askedBecause(because)] : []), ...unseen, ...HOST_NOTES];
  return {
    ...askerOf(context, sessionTag),
    target: { kind: "Host", name: host, displayName: host },
    actions: [{ ...action, rule: context.egress.name, approvers: [], scope: key }],
    request: request
      ? { method: request.method, url: showUrl(request), headers: request.headers.map(showHeader) }
      : { method: "CONNECT", url: `tcp://${formatEndpoint(endpoint)}`, headers: [] },
    card: async () => ({ sections: [], notes, omitted: 0 }),
    fingerprint: key,
    calls: [],
    timeoutSeconds: context.egress.approvals.timeoutSeconds,
  };
}
