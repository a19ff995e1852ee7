// What the policies in Audit mode would make of a request. They get only what is at hand once the verdict stands,
// and steps of their own, so nothing in them can change the verdict or send the request to a worker.
import { within } from "../../step-budget.ts";
import type { Weighed } from "../rules/weigh.ts";
import type { Opinion } from "./judge-target.ts";
import { withWider } from "./merge.ts";
import type { Verdict } from "./verdict.ts";

/** For all such policies of one request. The body's limit holds where no enforced condition has parsed it. */
export const AUDIT = { steps: 20_000, bodyBytes: 64 * 1024 };

function weighAll({ documents, policies, weighUnder }: Opinion): ReturnType<Opinion["weighUnder"]> {
  Object.assign(documents, { missed: false, lacked: false, maxBytes: AUDIT.bodyBytes });
  return weighUnder(policies);
}

export function auditOf(own: Opinion, wider: Opinion[], enforced: Weighed): Pick<Verdict, "audit" | "auditSkipped"> {
  const opinions = [own, ...wider];
  const policies = opinions.flatMap((any) => any.policies.filter(({ audit }) => audit).map(({ name }) => name));
  const trial = within(AUDIT.steps, () => {
    const others = wider.map((any) => ({ target: any.target, weighed: weighAll(any) }));
    return withWider(weighAll(own), others);
  });
  if (!trial) return { auditSkipped: { policies, reason: "too_costly" } };
  if (opinions.some(({ documents }) => documents.missed))
    return { auditSkipped: { policies, reason: "body_not_read" } };
  const [action] = trial.actions;
  if (action?.unevaluated && opinions.some(({ documents }) => documents.lacked))
    return { auditSkipped: { policies, reason: "not_looked_up" } };
  return action?.rule === enforced.actions[0]?.rule ? {} : { audit: action };
}
