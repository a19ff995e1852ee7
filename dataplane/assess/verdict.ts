import type { RequestHead } from "../../lib/http/request.ts";
import { type Judgement, judge, TOO_COSTLY } from "../../lib/policy/judge/judge.ts";
import type { Target } from "../../lib/policy/match/policy-set.ts";
import type { Verdict } from "../../lib/policy/rules/weigh.ts";
import { badRequest, type Refusal, refuse } from "../exchange/refusal.ts";
import { type Passage, type Unowned, type Wait, wait } from "../gate/passage.ts";
import { judgeAside, judgeInline } from "../workers/offload.ts";
import type { PolicyContext } from "./identity.ts";

export const nameOf = ({ kind, name }: Target): string => `${kind} "${name}"`;

type Classified = Verdict | Unowned | Extract<Judgement, { kind: "needs_body" }> | Refusal;

/** Judges on the spot, however long that takes. */
export function classify(
  { policySet, sandbox }: PolicyContext,
  request: RequestHead,
  body: Buffer | undefined,
  bare: boolean,
): Classified {
  return classified(judge(policySet, { request, subject: sandbox, body, bare }));
}

/** For a request that is under way. A change has them all judged at once, so one that is costly is refused. */
export function classifyAgain({ policySet, sandbox }: PolicyContext, request: RequestHead): Classified {
  return classified(judgeInline(policySet, { request, subject: sandbox, bare: false }) ?? TOO_COSTLY);
}

/** Judges on the spot if that is quick, and otherwise in a worker. It reads as much of the body as the verdict needs. */
export function classifyHeld(
  { body: held, exchange }: Passage,
  { policySet, sandbox }: PolicyContext,
  request: RequestHead,
  bare: boolean,
): Verdict | Unowned | Refusal | Wait {
  const { decoded: body, push, aside } = held;
  const input = { request, subject: sandbox, body, push, bare };
  const same = aside?.policySet === policySet && aside.subject === sandbox && aside.bare === bare;
  const judgement =
    same && aside.body === body && aside.push === push ? aside.judgement : judgeInline(policySet, input);
  if (!judgement) {
    const keep = (result: Judgement): undefined => {
      held.aside = { ...input, policySet, judgement: result };
    };
    return wait(judgeAside(held, policySet, input).then(keep));
  }
  const result = classified(judgement);
  return result.kind === "needs_body" ? wait(result.part ? held.readPush(exchange) : held.read(exchange)) : result;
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
