import { SELF_HOST } from "../../crds/names.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import { type Judgement, judge } from "../../lib/policy/judge.ts";
import { HEADER_MISMATCH } from "../../lib/policy/mcp-headers.ts";
import type { Target } from "../../lib/policy/rulebook.ts";
import type { Verdict } from "../../lib/policy/verdict.ts";
import { judgeAside, judgeInline } from "../limits/aside.ts";
import type { HeldBody } from "./held-body.ts";
import type { Standing } from "./identify.ts";
import { badRequest, type Refusal, refuse } from "./refusal.ts";

export type Unowned = Extract<Judgement, { kind: "unowned" }>;

export const nameOf = ({ kind, name }: Target): string => `${kind} "${name}"`;

type Classified = Verdict | Unowned | Extract<Judgement, { kind: "needs_body" }> | Refusal;

/** Judges on the spot, however long that takes. */
export function classify(
  { rulebook, sandbox }: Standing,
  request: RequestHead,
  body: Buffer | undefined,
  bare: boolean,
): Classified {
  return classified(judge(rulebook, { request, subject: sandbox, body, bare }));
}

/** Judges on the spot if that is quick. Otherwise wait for `judged` and ask again. */
export function classifyHeld(
  { rulebook, sandbox }: Standing,
  request: RequestHead,
  held: HeldBody,
  bare: boolean,
): Classified | { kind: "costly"; judged: Promise<void> } {
  const { decoded: body, push, aside } = held;
  const input = { request, subject: sandbox, body, push, bare };
  const same = aside?.rulebook === rulebook && aside.subject === sandbox && aside.bare === bare;
  const judgement = same && aside.body === body && aside.push === push ? aside.judgement : judgeInline(rulebook, input);
  if (judgement) return classified(judgement);
  const judged = judgeAside(held, rulebook, input).then((result) => {
    held.aside = { ...input, rulebook, judgement: result };
  });
  return { kind: "costly", judged };
}

function classified(judgement: Judgement): Classified {
  if (judgement.kind === "malformed") return badRequest(judgement.reason, judgement.why);
  if (judgement.kind === "contested") {
    const message = `Tidegate cannot tell whether this request is for ${judgement.targets.map(nameOf).join(" or ")}, so it was not sent. If its path is plain, do not retry; tell your user that their URLs overlap.`;
    return refuse("policy_denied", "url_conflict", message);
  }
  if (judgement.kind === "unowned" && judgement.onMcpOrigin) {
    const message =
      "This host has an MCP server, but not at this path, so the request was not sent. Use the server's exact URL; Tidegate adds the credential, and no sign-in is needed.";
    return refuse("credential_error", "not_mcp_url", message);
  }
  return judgement;
}

/** Which refs or field it was, since the rest of the request may be allowed. */
function culprits({ details = [] }: Verdict): string {
  const names = details.flatMap(({ policy, git, graphql }) => {
    const name = git?.ref ? `${git.delete ? "deleting " : ""}${git.ref}` : graphql?.field;
    return policy === "DENY" && name ? name.slice(0, 200) : [];
  });
  return names.length > 0 ? ` (${[...new Set(names)].slice(0, 5).join(", ")})` : "";
}

export function denial(verdict: Verdict): Refusal {
  const { target, actions, closure } = verdict;
  if (closure?.reason === HEADER_MISMATCH) return badRequest(closure.reason, closure.why);
  // A denied action that was read plainly is the better reason.
  const action = actions.find(({ policy, unclear }) => policy === "DENY" && !unclear) ?? actions[0];
  if (!closure && action?.unclear && action.might) {
    const message = `Tidegate cannot tell what this request to ${nameOf(target)} does, because ${action.unclear}. It might be the action "${action.might}", which is denied by policy, so nothing was sent. Send each request by itself and in full, in its plain form.`;
    return refuse("policy_denied", "unreadable", message);
  }
  const why = closure
    ? `This request to ${nameOf(target)} is denied, because ${closure.why}`
    : `The action "${action?.id}" on ${nameOf(target)} is denied by policy${culprits(verdict)}`;
  const message = `${why}. Nothing was sent. Do not retry or look for another way; tell your user. GET http://${SELF_HOST}/ lists what this sandbox may do.`;
  return refuse("policy_denied", closure?.reason, message);
}
