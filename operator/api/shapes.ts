// What the API answers, as JSON Schema for its OpenAPI description.
import { STATES } from "../../lib/approvals/approval.ts";
import { RESULTS } from "../../lib/audit/record.ts";
import { DECIDED_VIA, OUTCOME_STATES } from "../../lib/store/tables/approvals.ts";
import { EVENTS } from "../../lib/store/tables/audit.ts";

export const STRING = { type: "string" };
export const INSTANT = { type: "string", format: "date-time" };
export const INTEGER = { type: "integer" };
export const BOOLEAN = { type: "boolean" };
export const POLICY = { enum: ["ALWAYS", "ASK", "DENY"] };
export const NO_CONTENT = { 204: { type: "null", description: "Done" } };
export const ERASED = { ...NO_CONTENT, 202: { type: "null", description: "Done, but a replica has yet to say so" } };

export const mapOf = (values: object): object => ({ type: "object", additionalProperties: values });
export const listOf = (items: object): object => ({ type: "array", items });
export const orNull = (schema: object): object => ({ anyOf: [schema, { type: "null" }] });

/** An object that always has the fields of `required`, and may have those of `optional`. */
export function shape(required: Record<string, object>, optional: Record<string, object> = {}): object {
  return { type: "object", properties: { ...required, ...optional }, required: Object.keys(required) };
}

export const pageOf = (item: object): object => shape({ items: listOf(item), next: orNull(STRING) });

export const TARGET_REF = { kind: { enum: ["ExternalApp", "MCPServer", "ClusterExternalApp"] }, name: STRING };
/** What can decide a request. */
export const DECIDER_REF = { kind: { enum: [...TARGET_REF.kind.enum, "ClusterActionPolicy"] }, name: STRING };
const APPROVAL_TARGET = { kind: { enum: [...DECIDER_REF.kind.enum, "Host"] }, name: STRING };
export const APPROVERS = shape({}, { users: listOf(STRING), groups: listOf(STRING) });

const DECISION = { enum: ["APPROVED", "REJECTED", "EXPIRED"] };

const FIELD = shape(
  { value: STRING },
  { label: STRING, key: STRING, cut: shape({ characters: INTEGER, end: STRING }) },
);

const BODY = shape({
  content: STRING,
  encoding: { enum: ["utf8", "base64"] },
  bytes: INTEGER,
  sha256: STRING,
  truncated: BOOLEAN,
});

const OUTCOME = shape(
  { state: { enum: OUTCOME_STATES } },
  { status: INTEGER, reason: STRING, detail: STRING, until: INSTANT },
);

const TOOL_CHANGE = shape(
  { kind: { enum: ["changed", "added", "unlisted", "unknown"] }, owner: STRING, personal: BOOLEAN, to: listOf(STRING) },
  { from: STRING },
);

export const APPROVAL = shape({
  id: STRING,
  namespace: STRING,
  sandbox: STRING,
  user: orNull(STRING),
  session: STRING,
  target: shape({ ...APPROVAL_TARGET, displayName: STRING }),
  actions: listOf(
    shape(
      { id: STRING, policy: POLICY, rule: STRING, approvers: listOf(APPROVERS), grantable: BOOLEAN },
      {
        description: STRING,
        platformApprovers: BOOLEAN,
        target: shape(DECIDER_REF),
        resources: listOf(STRING),
        change: TOOL_CHANGE,
      },
    ),
  ),
  request: shape({ method: STRING, url: STRING, headers: listOf(listOf(STRING)) }, { body: BODY }),
  card: shape({
    sections: listOf(shape({ fields: listOf(FIELD) }, { title: STRING })),
    notes: listOf(STRING),
    omitted: INTEGER,
  }),
  grantable: BOOLEAN,
  state: { enum: STATES },
  decision: orNull(DECISION),
  decidedVia: orNull({ enum: DECIDED_VIA }),
  decidedBy: orNull(STRING),
  reason: orNull(STRING),
  grant: orNull(STRING),
  createdAt: INSTANT,
  expiresAt: INSTANT,
  decidedAt: orNull(INSTANT),
  consumedAt: orNull(INSTANT),
  outcome: orNull(OUTCOME),
  waiting: orNull(INTEGER),
  previous: orNull(shape({ id: STRING, releasedAt: INSTANT, outcome: OUTCOME })),
});

const ACTION_POLICY = { action: STRING, policy: POLICY };

export const RECORD = shape(
  { id: STRING, time: INSTANT, event: { enum: EVENTS }, result: { enum: RESULTS } },
  {
    ...{ namespace: STRING, sandbox: STRING, user: STRING, host: STRING, port: INTEGER, method: STRING },
    ...{ targetKind: DECIDER_REF.kind, target: STRING, owner: STRING, ...ACTION_POLICY, rule: STRING },
    others: listOf(shape(ACTION_POLICY)),
    audit: shape({ ...ACTION_POLICY, rule: STRING }),
    auditSkipped: shape({ policies: listOf(STRING), reason: STRING }),
    ...{ approval: STRING, decision: DECISION, reason: STRING, detail: STRING, status: INTEGER },
    injected: listOf(STRING),
    via: { enum: ["parent"] },
    websocket: { type: "boolean" },
    ...{ tokens: shape({ input: INTEGER, cached: INTEGER, output: INTEGER }), model: STRING, estimatedTokens: INTEGER },
    durationMs: INTEGER,
    ...{
      resource: STRING,
      lookup: BOOLEAN,
      count: INTEGER,
      decidedBy: STRING,
      decidedVia: STRING,
      decisionReason: STRING,
      otherResources: listOf(STRING),
      grant: STRING,
      session: STRING,
      stop: STRING,
    },
  },
);

const COVERS = listOf(shape({ action: STRING, resources: orNull(listOf(STRING)) }));
const SUMMARY = shape({ sandbox: STRING, waiting: orNull(INTEGER), asks: COVERS, method: STRING, url: STRING });

export const GRANT_PREVIEW = shape({
  covers: COVERS,
  waiting: orNull(INTEGER),
  releases: listOf(shape({ id: STRING }, { summary: SUMMARY })),
});

export const GRANT = shape({
  id: STRING,
  user: orNull(STRING),
  session: STRING,
  sandbox: orNull(STRING),
  target: shape(APPROVAL_TARGET),
  actions: listOf(STRING),
  covers: COVERS,
  approval: STRING,
  grantedBy: STRING,
  createdAt: INSTANT,
  expiresAt: INSTANT,
});
