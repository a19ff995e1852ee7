// What a run's command has done, counted in memory from the log's records.
import type { Answer, ApprovalRequest } from "../../lib/approvals/request.ts";
import type { Result } from "../../lib/audit/record.ts";
import type { Answered } from "../../lib/history/suggest-answered.ts";
import type { EgressRecord } from "../../lib/store/tables/audit.ts";
import { sumOf, type Tokens } from "../../lib/usage/tokens.ts";

/** For each result, since a sandbox chooses the names. */
const MAX_ENTRIES = 1000;

export type Outcome = Exclude<Result, "lookup" | "dropped" | "stop">;

/** Like requests. */
export interface Entry {
  result: Outcome;
  /** An app or MCP server, or else `host` is set. */
  target?: string;
  host?: string;
  resource?: string;
  actions: string[];
  /** Why the gate did not send them, or did not get an answer. */
  reason?: string;
  rule?: string;
  /** The origin's, if that was an error. */
  status?: number;
  count: number;
}

function resultOf({ event, reason, approval }: EgressRecord): Outcome {
  if (reason === "upstream_error") return "failed";
  if (event !== "egress_allow") return "refused";
  // A yes to a host is no approval of each request to it.
  return approval && reason === "approved" ? "approved" : "allowed";
}

export class Activity {
  readonly counts: Record<Outcome, number> = { allowed: 0, approved: 0, refused: 0, failed: 0 };
  /** By model. */
  readonly tokens = new Map<string, Tokens>();
  readonly #entries = new Map<string, Entry>();
  readonly #kinds = { ...this.counts };
  readonly #answers = new Map<string, Answered>();

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  get answers(): Answered[] {
    return [...this.#answers.values()];
  }

  note(record: EgressRecord): void {
    const { target, host, resource, action, others = [], reason, detail, policy, status = 0 } = record;
    // The gate's own reads and pages, and the first try of a client that sends its password only when asked.
    if (record.lookup || reason === "self" || reason === "unused" || detail === "no_password") return;
    if (record.tokens) this.#noteTokens(record.tokens, record.model);
    const result = resultOf(record);
    const sent = result === "allowed" || result === "approved";
    const alike = others.filter((other) => sent || other.policy === policy).map((other) => other.action);
    const like = {
      result,
      ...(target ? { target } : { host }),
      resource,
      actions: [...new Set(action ? [action, ...alike] : [])],
      reason: sent ? undefined : reason,
      rule: reason === "policy_denied" ? record.rule : undefined,
      status: sent && action && status >= 400 ? status : undefined,
    };
    const key = JSON.stringify(like);
    const entry = this.#entries.get(key);
    this.counts[result]++;
    if (entry) entry.count++;
    else if (this.#kinds[result]++ < MAX_ENTRIES) this.#entries.set(key, { ...like, count: 1 });
  }

  #noteTokens(tokens: Tokens, model = "other"): void {
    const name = this.tokens.has(model) || this.tokens.size < MAX_ENTRIES ? model : "other";
    this.tokens.set(name, sumOf(this.tokens.get(name), tokens));
  }

  noteAnswer({ target, actions, details }: ApprovalRequest, given: Answer): void {
    if ((given.outcome !== "approved" && given.outcome !== "rejected") || !given.approval) return;
    const answer = given.outcome === "approved" && given.readOnly ? "read_only" : given.outcome;
    // A field's arguments can be large, and no rule needs them.
    const parts = details?.map(({ graphql, ...rest }) => ({
      ...rest,
      graphql: graphql && { ...graphql, args: undefined },
    }));
    if (this.#answers.size < MAX_ENTRIES)
      this.#answers.set(given.approval, { target, actions, details: parts, answer });
  }
}
