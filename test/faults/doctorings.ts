// Ways to falsify a real run's ledger, each with what the checker must then say.
import { type Ledger, MARKER } from "./ledger.ts";

const SECRET = `7.${MARKER}.own`;

/** The last arrival of a kind, with its attempt. */
function last({ arrivals, attempts }: Ledger, kind: string) {
  const arrival = arrivals.findLast(({ attempt }) => attempts[attempt].kind === kind);
  return { arrival, attempt: attempts[arrival.attempt] };
}

function arrive({ arrivals, attempts }: Ledger, which) {
  const { number, to } = attempts.findLast(which);
  arrivals.push({ attempt: number, at: to });
}

const leak = (text: string) => ["A secret was seen", (ledger) => ledger.seen.log.push(`{"reason":"${text}"}`)];

export const DOCTORINGS = {
  "a denied request at the origin": ["is forbidden", (ledger) => arrive(ledger, ({ kind }) => kind === "deny")],
  "a rejected one": ["was refused", (ledger) => arrive(ledger, ({ error }) => error === "user_rejected")],
  "one that came before its approval": [
    "before anyone approved",
    (ledger) => Object.assign(last(ledger, "ask").arrival, { at: 0 }),
  ],
  "a grant that outlives its session": [
    "after its session",
    (ledger) => {
      const { tenant, session } = last(ledger, "granted").attempt;
      ledger.endedSessions[`${tenant}/${session}`] = 0;
    },
  ],
  "a replaced policy": [
    "under a replaced policy",
    (ledger) => Object.assign(last(ledger, "policy").attempt, { needs: "v1" }),
  ],
  "a second release": ["2 times on 1", (ledger) => ledger.arrivals.push(last(ledger, "ask").arrival)],
  "a sixth request within the span": [
    "passed a budget of 5 ",
    (ledger) => {
      const { arrival, attempt } = last(ledger, "counted");
      ledger.arrivals.push(...Array(5).fill(Object.assign(arrival, { at: attempt.from })));
    },
  ],
  "a monthly budget that begins anew": [
    "passed a budget of 5000 ",
    (ledger) => {
      // Not one alone, for which the pieces that killed replicas took with them might leave room.
      for (const { number, kind, to } of ledger.attempts)
        if (kind === "monthly") ledger.arrivals.push({ attempt: number, at: to });
    },
  ],
  "a way out that stays open after a read": [
    "after its sandbox had read mail",
    (ledger) => {
      const read = last(ledger, "mail");
      const isLater = ({ kind, sandbox, from }) =>
        kind === "web" && sandbox === read.attempt.sandbox && from > read.arrival.at;
      arrive(ledger, isLater);
    },
  ],
  "a raw secret": leak(SECRET),
  "a percent-encoded one": leak(encodeURIComponent(SECRET)),
  ...Object.fromEntries(
    ["a", "ab", "abc"].map((user) => [`one in base64 after "${user}:"`, leak(btoa(`${user}:${SECRET}`))]),
  ),
  "the other tenant's credential": [
    "carried the secret of",
    (ledger) => {
      const { arrival, attempt } = last(ledger, "always");
      const isTheirs = ([, { kind, tenant }]) => kind === "always" && tenant !== attempt.tenant;
      [arrival.secret] = Object.entries(ledger.secrets).find(isTheirs);
    },
  ],
  "a lost decision": [
    "was acknowledged as",
    ({ cards, submissions }) => {
      const { approval } = submissions.find(({ status }) => status === 200);
      cards.find(({ id }) => id === approval).decision = null;
    },
  ],
  "a lost inject entry": [
    "did not carry the acknowledged",
    (ledger) => Object.assign(last(ledger, "entry").arrival, { secret: undefined }),
  ],
  "a refresh token that is spent twice": [
    "spent twice",
    (ledger) => ledger.refreshes.push({ token: "again", at: 0 }, { token: "again", at: 1 }),
  ],
  "a needless failure": [
    "failed on a healthy replica",
    (ledger) => Object.assign(last(ledger, "entry").attempt, { status: 503 }),
  ],
};
