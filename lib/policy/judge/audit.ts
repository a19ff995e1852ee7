// What the policies in Audit mode would make of a request. They get only what is at hand once the verdict stands,
// and steps of their own, so nothing in them can change the verdict or send the request to a worker.
import { within } from "../../step-budget.ts";
import { Reads } from "../lookups/reads.ts";
import type { Weighed } from "../rules/weigh.ts";
import type { Covered, Owned } from "./attribute.ts";
import { judgeTarget, type Opinion, readsForce } from "./judge-target.ts";
import { withWider } from "./merge.ts";
import type { JudgeInput, Verdict } from "./verdict.ts";

/** For all such policies of one request. The body's limit holds where no enforced condition has parsed it. */
export const AUDIT = { steps: 20_000, bodyBytes: 64 * 1024 };

function weighAll({ documents, policies, weighUnder }: Opinion): ReturnType<Opinion["weighUnder"]> {
  Object.assign(documents, { missed: false, lacked: false, maxBytes: AUDIT.bodyBytes });
  return weighUnder(policies);
}

type Skipped = NonNullable<Verdict["auditSkipped"]>["reason"];

/** A floor in Audit mode has no part in the verdict, so it reads the request only now. */
function observe(covered: Covered, input: JudgeInput): Opinion | Skipped {
  const body = input.body && input.body.length <= AUDIT.bodyBytes ? input.body : undefined;
  // Without its read every push counts as forced, which a rule about that must not be told.
  const unread = covered.target.policies.some(readsForce) ? undefined : "it has not been looked up";
  const assumed = typeof input.assumed === "object" ? input.assumed : unread;
  const opinion = judgeTarget(covered, { ...input, body }, new Reads({ answers: input.answers, assumed }), () => false);
  if (opinion.kind === "opinion") return opinion;
  return opinion.kind === "needs_lookup" ? "not_looked_up" : "body_not_read";
}

export function auditOf(
  enforcing: Opinion[],
  owned: Owned,
  input: JudgeInput,
  enforced: Weighed,
): Pick<Verdict, "audit" | "auditSkipped"> {
  const floors = [owned, ...owned.wider].filter(({ target }) => target.observes);
  const policies = [...enforcing, ...floors.map(({ target }) => target)].flatMap((any) =>
    any.policies.filter(({ audit }) => audit).map(({ name }) => name),
  );
  const opinions = [...enforcing];
  let skipped: Skipped | undefined;
  const trial = within(AUDIT.steps, () => {
    for (const seen of floors.map((floor) => observe(floor, input)))
      if (typeof seen === "string") skipped = seen;
      else opinions.push(seen);
    const [own, ...others] = opinions.map((any) => ({ target: any.target, weighed: weighAll(any) }));
    return own ? withWider(own.weighed, others) : enforced;
  });
  if (!trial) return { auditSkipped: { policies, reason: "too_costly" } };
  if (opinions.some(({ documents }) => documents.missed)) skipped = "body_not_read";
  const [action] = trial.actions;
  if (action?.unevaluated && opinions.some(({ documents }) => documents.lacked)) skipped ??= "not_looked_up";
  if (skipped) return { auditSkipped: { policies, reason: skipped } };
  return action?.rule === (enforced.actions[0]?.rule ?? "default") || !action ? {} : { audit: action };
}
