// Makes one verdict of the opinions of every target whose URLs cover a request. The owner's comes first.
import type { Policy } from "../../../crds/common.ts";
import { resourceParams } from "../lookups/resource.ts";
import { isFloor } from "../model/config.ts";
import type { Detail, Parsed } from "../protocols/protocol.ts";
import { addRated } from "../rules/rate-limit.ts";
import { type ActionVerdict, strictestFirst, UNSPECIFIED, type Weighed } from "../rules/weigh.ts";
import type { Opinion } from "./judge-target.ts";
import type { Verdict } from "./verdict.ts";

/** A wider target can only add to the owner's verdict: a refusal, a question or a rate limit. */
export function withWider(own: Weighed, wider: Pick<Opinion, "target" | "weighed">[]): Weighed {
  let { policy, actions, rated } = own;
  for (const { target, weighed } of wider) {
    const of = { kind: target.kind, name: target.name };
    const added = weighed.actions.filter((any) => any.policy !== "ALWAYS").map((any) => ({ ...any, target: of }));
    // Of equally strict ones a floor is named, since no change in the namespace would help.
    actions = strictestFirst(isFloor(target) ? [...added, ...actions] : [...actions, ...added]);
    policy = actions[0]?.policy ?? policy;
    for (const [label, units] of weighed.rated ?? []) rated = addRated(rated, label, units);
  }
  return { policy, actions, rated };
}

/** What the owner keeps. A socket's messages are judged if any target asks for that, and on the narrowest terms. */
export function keptOf(opinions: Opinion[], policy: Policy): Parsed | undefined {
  const kept = opinions.map(({ keep }) => keep?.(policy));
  const { socket } = kept.find((any) => any?.socket?.part === "opening") ?? kept.find((any) => any?.socket) ?? {};
  // A floor's reading of a push holds, since the owner may know nothing of git.
  const pushed = kept.find((any, at) => any?.push && opinions[at] && isFloor(opinions[at].target));
  const own = pushed ? { ...kept[0], ...pushed } : kept[0];
  return socket ? { ...own, socket } : own;
}

function askedBy({
  rule,
  rules,
  defaulted,
  unevaluated,
  unclear,
  change,
  because,
}: ActionVerdict): string[] | undefined {
  const labels = rules.map(({ label }) => label);
  // A rule that surely matches leaves nothing to the default.
  const failed = (defaulted && labels.length > 0) || labels.some((label) => label === unevaluated?.rule);
  return failed || unclear || change || because || rule === "ambiguous" ? undefined : labels;
}

export function detailsOf(opinions: Opinion[]): Pick<Verdict, "details" | "denied"> {
  const details = new Map<string, Detail>();
  const denied = new Set<string>();
  for (const opinion of opinions) {
    for (const [index, match] of opinion.matches.entries()) {
      const { params, inPath = params, member, unclear } = match;
      const verdict = opinion.weighed.each[index];
      const { id: action = UNSPECIFIED, policy = "ASK" } = verdict ?? {};
      if ((opinion !== opinions[0] || match.sideEffect) && policy === "ALWAYS") continue;
      const detail = { action, policy, params: Object.fromEntries(inPath), unclear: unclear?.why };
      const key = JSON.stringify([detail, member?.identity]);
      const asked = verdict?.policy === "ASK" && { about: resourceParams(match), askedBy: askedBy(verdict) };
      if (!details.has(key)) details.set(key, { ...detail, ...asked, ...member?.detail?.() });
      if (policy === "DENY" && member?.name) denied.add(member.name);
    }
  }
  return { details: [...details.values()], denied: [...denied] };
}
