// No request waits for its body on behalf of a policy in Audit mode. A small body is copied as it streams by, and
// those policies see it once the client has its answer.
import { Transform } from "node:stream";
import { codingOf } from "../../lib/http/codings.ts";
import { AUDIT } from "../../lib/policy/judge/audit.ts";
import { judge } from "../../lib/policy/judge/judge.ts";
import type { ForwardPlan } from "../assess/facts.ts";
import type { Stage } from "../body/stages.ts";
import type { Call } from "../protocols/protocol.ts";
import { INLINE } from "../workers/jobs.ts";
import { noteAudit } from "./record.ts";

export interface AuditCopy {
  stages: Stage[];
  /** Puts into the record what the policies make of the copy, if that is whole. */
  finish(): void;
}

export function copyForAudit({ exchange, body, record }: Call, plan: ForwardPlan): AuditCopy | undefined {
  const { context, request, verdict } = plan;
  if (verdict?.auditSkipped?.reason !== "body_not_read" || body.raw) return undefined;
  const coding = codingOf(request.headers);
  if (coding === "unknown") return undefined;
  const arrived = Buffer.isBuffer(exchange.body?.content) ? exchange.body.content : undefined;
  let whole = arrived;

  function copying(): Transform {
    const chunks: Buffer[] = [];
    let length = 0;
    return new Transform({
      transform(chunk: Buffer, _, done) {
        length += chunk.length;
        // Copied, since a chunk can keep a far larger buffer alive.
        if (length <= AUDIT.bodyBytes) chunks.push(Buffer.from(chunk));
        done(null, chunk);
      },
      flush(done) {
        if (length <= AUDIT.bodyBytes) whole = Buffer.concat(chunks);
        done();
      },
    });
  }

  const finish = (): void => {
    const decoded = coding === "identity" ? whole : whole && coding.decodeSmall?.(whole);
    if (!decoded || decoded.length > AUDIT.bodyBytes) return;
    const { user, labels } = context.sandbox;
    const subject = { user, labels, history: context.history };
    const again = judge(
      context.policySet,
      { request, subject, body: decoded, bare: plan.bare, assumed: "the request has been sent" },
      INLINE.steps,
    );
    if (again.kind === "verdict") noteAudit(record, again);
  };
  return { stages: arrived ? [] : [{ changes: "bytes", stream: copying }], finish };
}
