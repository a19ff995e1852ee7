import type { TargetRef } from "../../../crds/gated-action-policy.ts";
import type { TokenUsage } from "../../../crds/usage.ts";
import type { Answers } from "../lookups/reads.ts";
import type { OverrideSearch } from "../match/method-override.ts";
import type { Target } from "../match/policy-set.ts";
import type { NamedAction } from "../model/history.ts";
import type { Classification, Classifying, Detail, LookedUp, Parsed, Unjudged } from "../protocols/protocol.ts";
import type { ActionVerdict, Subject, Weighed } from "../rules/weigh.ts";
import type { Attribution } from "./attribute.ts";

export interface JudgeInput
  extends Pick<Classifying, "request" | "body" | "start" | "created" | "toolChanges">,
    Answers {
  subject: Subject;
  /** Whether nothing but the target's own credential could be injected into this request. */
  bare: boolean;
  /** For the label of each rule whose limit it would go over, why. */
  over?: Record<string, string>;
}

export interface Verdict extends Weighed, Parsed {
  kind: "verdict";
  /** The owner, whose credential goes out. Without one, a floor. */
  target: Target;
  /** The floors and the targets with a shorter URL, whose rules hold too. */
  wider: Target[];
  /** `target` is set where one of those is closed. */
  closedReason?: Classification["closedReason"] & { target?: TargetRef };
  /** What the verdict would be with the policies in Audit mode enforced, where one of them has a say. */
  audit?: ActionVerdict;
  /** Why that is not known. */
  auditSkipped?: { policies: string[]; reason: "too_costly" | "body_not_read" | "not_looked_up" };
  /** Whether every reading of the request stays inside the target's URLs. */
  contained: boolean;
  /** The method and each override of it. */
  methods: string[];
  /** One entry for each route or member of the body. Absent if the verdict is ALWAYS. */
  details?: Detail[];
  /** The names of the members that are denied, since the rest of the request may be allowed. */
  denied?: string[];
  /** Set for a call of a model. */
  usage?: TokenUsage;
  /** What it adds to the sandbox's history. Absent unless a condition names one of its actions. */
  remembered?: NamedAction[];
  /** Absent if no lookup was needed. */
  lookedUp?: LookedUp;
  /** Set while the body has not been read but could change something. It is worth reading if it is small. */
  unread?: { overrides?: OverrideSearch };
}

export type Judgement = Extract<Attribution, { kind: "unowned" | "contested" }> | Unjudged | Verdict;

/** The target that a verdict is owed to. */
export const deciderOf = ({ closedReason, actions, target }: Verdict): TargetRef =>
  (closedReason ?? actions[0])?.target ?? target;
