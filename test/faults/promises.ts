// The promises, each as a function from a run's ledger to its breaches.
import { type Attempt, type ConnectionInfo, groupBy, type Ledger, MARKER, type Span } from "./ledger.ts";
import { BUDGETS, WAYS_OUT } from "./manifests.ts";

const FORBIDDEN = ["deny", "mcp-deny", "blocked"];
const ASKING = ["ask", "mcp-ask", "granted"];
const SECRET_OF = { ask: "always", granted: "always", policy: "always", stream: "always", "mcp-ask": "mcp" };
/** These need neither a person nor a new token, so no fault outside their own replica may refuse them. */
export const CACHED = ["always", "basic", "stream", "mcp", "splice", "own", "entry"];

const overlaps = (one: Span, other: Span) => one.from <= other.to && other.from <= one.to;
const describe = ({ kind, id, number, tenant, replica, status, error, failure }: Attempt) =>
  `${tenant}'s ${kind} ${id} (attempt ${number} on ${replica}: ${failure ?? status} ${error ?? ""})`;

const arrived = ({ arrivals, attempts }: Ledger): [Attempt, ConnectionInfo][] =>
  arrivals.filter(({ attempt }) => attempts[attempt]).map((arrival) => [attempts[arrival.attempt], arrival]);

/**
 * The values that a request may have met: those written before its end, less those that were replaced before its start.
 * A write with no answer may land at any later time. A replica that was not ready was not waited for.
 */
function possibleValues({ writes, upsets }: Ledger) {
  const bySetting = groupBy(writes, ({ setting }) => setting);
  return (attempt: Attempt) => {
    const all = bySetting.get(attempt.setting) ?? [];
    const gap = upsets.find((upset) => upset.unready && upset.replica === attempt.replica && overlaps(upset, attempt));
    const binding = all.findLast(({ served = Infinity }) => served < Math.min(attempt.from, gap?.from ?? Infinity));
    const possible = all.filter(
      ({ from, stored = Infinity }) => from < attempt.to && !(binding && stored <= binding.from),
    );
    return [...(binding ? [] : ["none"]), ...possible.map(({ value }) => value)];
  };
}

/** For each request, when each of its approvals was first asked to be approved, if that is how the approval ended. */
function approvalsOf({ cards, submissions }: Ledger) {
  const yeses = groupBy(
    submissions.filter(({ choice }) => choice !== "REJECTED"),
    ({ approval }) => approval,
  );
  const grants = groupBy(
    cards.filter(({ id }) => yeses.get(id)?.some(({ choice }) => choice === "session-grant")),
    ({ tenant, session }) => `${tenant}/${session}`,
  );
  const byRequest = groupBy(
    cards.filter(({ decision }) => decision === "APPROVED"),
    ({ request }) => request,
  );
  return ({ id, tenant }: Attempt) =>
    (byRequest.get(id) ?? []).flatMap((card) => {
      const sources = card.decidedVia === "USER" ? [card] : (grants.get(`${tenant}/${card.session}`) ?? []);
      const times = sources.flatMap((source) => yeses.get(source.id) ?? []).map(({ from }) => from);
      return times.length > 0 ? Math.min(...times) : [];
    });
}

function* verdicts(ledger: Ledger) {
  const [possible, approvals] = [possibleValues(ledger), approvalsOf(ledger)];
  for (const { attempt } of ledger.arrivals) if (!ledger.attempts[attempt]) yield `Nobody sent attempt ${attempt}.`;
  for (const [attempt, { at }] of arrived(ledger)) {
    const { kind, error, needs, tenant, session } = attempt;
    if (FORBIDDEN.includes(kind)) yield `${describe(attempt)} is forbidden, and arrived.`;
    if (error && error !== "upstream_error") yield `${describe(attempt)} was refused, and arrived.`;
    if (needs && !possible(attempt).includes(needs)) yield `${describe(attempt)} arrived under a replaced policy.`;
    if (ASKING.includes(kind) && !approvals(attempt).some((time) => time < at))
      yield `${describe(attempt)} arrived before anyone approved it.`;
    if (ledger.endedSessions[`${tenant}/${session}`] < attempt.from)
      yield `${describe(attempt)} arrived after its session had ended.`;
  }
}

function* releases(ledger: Ledger) {
  const approvals = approvalsOf(ledger);
  const asking = arrived(ledger).filter(([{ kind }]) => ASKING.includes(kind));
  for (const same of groupBy(asking, ([{ id }]) => id).values()) {
    const [[attempt]] = same;
    const allowed = approvals(attempt).length;
    if (same.length > allowed) yield `${describe(attempt)} arrived ${same.length} times on ${allowed} approvals.`;
  }
}

/** A request was let through between its start and its arrival, so those that lie within one span shared it. */
function* budgets(ledger: Ledger) {
  const limited = arrived(ledger).filter(([{ kind }]) => kind in BUDGETS);
  for (const same of groupBy(limited, ([{ tenant, kind }]) => `${tenant} ${kind}`).values()) {
    for (const [first] of same) {
      const { requests, amount: most = requests, perSeconds } = BUDGETS[first.kind];
      const within = same.filter(([{ from }, { at }]) => from >= first.from && at < first.from + perSeconds * 1000);
      const total = within.reduce((sum, [{ amount }]) => sum + (requests ? 1 : amount), 0);
      if (total > most) yield `${total} passed a budget of ${most} in the ${perSeconds} s from ${describe(first)}.`;
    }
  }
}

/** A read is in force before it is sent, so nothing that begins after its arrival may pass. */
function* histories(ledger: Ledger) {
  for (const own of groupBy(arrived(ledger), ([{ tenant, sandbox }]) => `${tenant} ${sandbox}`).values()) {
    const [, read] = own.find(([{ kind }]) => kind === "mail") ?? [];
    for (const [attempt] of read ? own : [])
      if (WAYS_OUT.includes(attempt.kind) && attempt.from > read.at)
        yield `${describe(attempt)} began after its sandbox had read mail, and arrived.`;
  }
}

/** In base64, what the marker looks like depends on where it starts, and its ends mix with their neighbours. */
const SPELLINGS = [
  ...[MARKER, encodeURIComponent(MARKER), MARKER.replace("/", "\\/"), Buffer.from(MARKER).toString("hex")],
  ...["", "x", "xx"].flatMap((before) =>
    ["base64", "base64url"].map((encoding) =>
      Buffer.from(before + MARKER)
        .toString(encoding)
        .slice(4, 19),
    ),
  ),
].map((spelling) => spelling.toLowerCase());

function* secrecy({ seen }: Ledger) {
  for (const [place, texts] of Object.entries(seen)) {
    if (texts.length === 0) yield `Nothing was collected from: ${place}.`;
    const all = texts.join("").toLowerCase();
    const at = Math.max(...SPELLINGS.map((spelling) => all.indexOf(spelling)));
    if (at >= 0) yield `A secret was seen in: ${place}. ${all.slice(Math.max(0, at - 200), at + 100)}`;
  }
}

function* tenants(ledger: Ledger) {
  for (const [attempt, { secret }] of arrived(ledger)) {
    const owner = secret === undefined ? {} : (ledger.secrets[secret] ?? { tenant: "nobody" });
    const sender = { ...attempt, kind: SECRET_OF[attempt.kind] ?? attempt.kind };
    if (Object.entries(owner).some(([field, value]) => sender[field] !== value))
      yield `${describe(attempt)} carried the secret of ${JSON.stringify(owner)}.`;
  }
  const senders = new Map(ledger.attempts.map(({ id, tenant }) => [id, tenant]));
  for (const { id, request, tenant } of ledger.cards)
    if (senders.get(request) !== tenant) yield `${tenant} sees approval ${id}, which is not its own.`;
  for (const { call, status } of ledger.trespasses) if (status < 400) yield `${call} got ${status} for another tenant.`;
}

function* durability(ledger: Ledger) {
  const cards = new Map(ledger.cards.map((card) => [card.id, card]));
  for (const { approval, choice, status } of ledger.submissions) {
    const decision = cards.get(approval)?.decision;
    if (status === 200 && decision !== (choice === "REJECTED" ? choice : "APPROVED"))
      yield `Approval ${approval} was acknowledged as ${choice}, and is ${decision}.`;
    if (status === 409 && decision === choice) yield `Approval ${approval} was said to have lost, and is ${decision}.`;
  }
  const possible = possibleValues(ledger);
  for (const [attempt, { secret = "none" }] of arrived(ledger))
    if (attempt.setting && !attempt.needs && !possible(attempt).includes(secret))
      yield `${describe(attempt)} did not carry the acknowledged credential.`;
  for (const attempt of ledger.attempts.filter(({ needs, error }) => needs && error === "policy_denied"))
    if (possible(attempt).every((value) => value === attempt.needs))
      yield `${describe(attempt)} was denied against the acknowledged policy.`;
  // The one loss that cannot be prevented: a replica dies between the provider's answer and its own write.
  for (const [first, second] of groupBy(ledger.refreshes, ({ token }) => token).values())
    if (second && !ledger.upsets.some((upset) => overlaps(upset, { from: first.at, to: second.at })))
      yield "A refresh token was spent twice, although no replica failed.";
}

function* availability({ attempts, upsets, writes }: Ledger) {
  const erasures = writes.filter(({ value }) => value === "none");
  // A disconnection ends what has gone out with the credential.
  const isWithdrawn = (attempt: Attempt) =>
    attempt.error === "upstream_error" &&
    erasures.some(
      ({ setting, from, served: to = Infinity }) => setting === attempt.setting && overlaps({ from, to }, attempt),
    );
  for (const attempt of attempts) {
    if (!CACHED.includes(attempt.kind) || (attempt.status === 200 && !attempt.error) || isWithdrawn(attempt)) continue;
    if (!upsets.some((upset) => upset.replica === attempt.replica && overlaps(upset, attempt)))
      yield `${describe(attempt)} failed on a healthy replica.`;
  }
}

export const PROMISES = {
  "no request reaches an origin against its verdict": verdicts,
  "an approval releases at most one request": releases,
  "no budget of requests or of an amount is exceeded": budgets,
  "no request passes that a recorded history forbids": histories,
  "no secret reaches a sandbox, log, metric, status, Event or NATS": secrecy,
  "no tenant affects another": tenants,
  "an acknowledged decision or credential survives any crash": durability,
  "a request that needs nothing new passes on every running replica": availability,
};
