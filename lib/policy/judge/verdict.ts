import type { OverrideSearch } from "../match/method-override.ts";
import type { Target } from "../match/policy-set.ts";
import type { Classification, Classifying, Detail, Parsed, Unjudged } from "../protocols/protocol.ts";
import type { Subject, Weighed } from "../rules/weigh.ts";
import type { Attribution } from "./attribute.ts";

export interface JudgeInput extends Pick<Classifying, "request" | "body" | "start"> {
  subject: Subject;
  /** Whether nothing but the target's own credential could be injected into this request. */
  bare: boolean;
}

export interface Verdict extends Weighed, Parsed, Pick<Classification, "closedReason"> {
  kind: "verdict";
  target: Target;
  /** Whether every reading of the request stays inside the target's URLs. */
  contained: boolean;
  /** The method and each override of it. */
  methods: string[];
  /** One entry for each route or member of the body. Absent if the verdict is ALWAYS. */
  details?: Detail[];
  /** The names of the members that are denied, since the rest of the request may be allowed. */
  denied?: string[];
  /** Set while the body has not been read but could change something. It is worth reading if it is small. */
  unread?: { overrides?: OverrideSearch };
}

export type Judgement = Extract<Attribution, { kind: "unowned" | "contested" }> | Unjudged | Verdict;
