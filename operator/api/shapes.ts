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

export const about = (schema: object, description: string): object => ({ ...schema, description });
/** The reference lists a shape with a title once, and links to it. */
const titled = (title: string, description: string, schema: object): object => ({ title, description, ...schema });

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
  {
    label: about(STRING, "The catalog's name for it."),
    key: about(STRING, "The request's own name for it."),
    cut: about(
      shape({ characters: INTEGER, end: STRING }),
      "After `value`, so many `characters` are left out, and `end` follows. Show every cut.",
    ),
  },
);

const BODY = shape({
  content: STRING,
  encoding: { enum: ["utf8", "base64"] },
  bytes: INTEGER,
  sha256: STRING,
  truncated: about(
    BOOLEAN,
    "`content` is only the first 64 KiB. `GET approvals/{id}/body` has all of it until the decision.",
  ),
});

const OUTCOME = titled(
  "Outcome",
  "What came of a decision.",
  shape(
    {
      state: about(
        { enum: OUTCOME_STATES },
        "`sending`: it is being released, or the origin has yet to answer. `awaiting_retry`: its client has left," +
          " and an identical retry would be sent. `not_sent`: the origin has not processed it, and never will on " +
          "this approval. `unknown`: its replica died after releasing it, so check at the origin.",
      ),
    },
    {
      status: about(
        INTEGER,
        "The origin's HTTP status. A git server that refuses a ref, or an MCP tool that fails, may still answer " +
          "200.",
      ),
      reason: about(
        STRING,
        "For `sent`: `no_answer`, `cut`, `withheld` (the gate could not pass the answer on) or `tunnel`. For " +
          "`not_sent`: `rejected`, `expired`, `client_left`, `cancelled`, `session_ended`, `grant_revoked`, " +
          "`policy_changed` (it had to ask again under another rule), `not_connected`, `not_processed`, or the code" +
          " with which the gate refused it.",
      ),
      detail: STRING,
      until: about(INSTANT, "The end of the wait for a retry."),
    },
  ),
);

const TOOL_CHANGE = shape(
  { kind: { enum: ["changed", "added", "unlisted", "unknown"] }, owner: STRING, personal: BOOLEAN, to: listOf(STRING) },
  { from: STRING },
);

export const APPROVAL = titled(
  "Approval",
  "A request that waits for a person, or did. `request`, `card`, `resources` and an MCP tool's name are the" +
    " sandbox's own text, so escape them before you show them.",
  shape({
    id: STRING,
    namespace: STRING,
    sandbox: STRING,
    user: orNull(STRING),
    session: STRING,
    target: shape({ ...APPROVAL_TARGET, displayName: STRING }),
    actions: listOf(
      shape(
        {
          id: STRING,
          policy: POLICY,
          rule: STRING,
          approvers: about(listOf(APPROVERS), "Whoever decides must satisfy every entry."),
          grantable: BOOLEAN,
        },
        {
          description: STRING,
          platformApprovers: BOOLEAN,
          target: shape(DECIDER_REF),
          resources: listOf(STRING),
          change: about(TOOL_CHANGE, "Set if the MCP tool is not as it was first listed."),
        },
      ),
    ),
    request: shape({ method: STRING, url: STRING, headers: listOf(listOf(STRING)) }, { body: BODY }),
    card: shape({
      sections: listOf(shape({ fields: listOf(FIELD) }, { title: STRING })),
      notes: about(listOf(STRING), "The gate's own warnings. Show them all."),
      omitted: about(INTEGER, "How many fields found no room. Show this number."),
    }),
    grantable: about(BOOLEAN, "Whether `session-grant` is allowed."),
    state: { enum: STATES },
    decision: orNull(DECISION),
    decidedVia: orNull({ enum: DECIDED_VIA }),
    decidedBy: about(orNull(STRING), "The caller who decided, or who made the grant that did."),
    reason: orNull(STRING),
    grant: about(orNull(STRING), "The grant that was made from this approval, or that decided it."),
    createdAt: INSTANT,
    expiresAt: INSTANT,
    decidedAt: orNull(INSTANT),
    consumedAt: about(orNull(INSTANT), "When a request took the approval or heard the rejection."),
    outcome: about(orNull(OUTCOME), "Null while it is pending."),
    waiting: about(
      orNull(INTEGER),
      "While it is pending, how many identical requests wait on it: 0 if their clients have left.",
    ),
    previous: about(
      orNull(shape({ id: STRING, releasedAt: INSTANT, outcome: OUTCOME })),
      "While it is pending, an identical request that was released up to ten minutes before it.",
    ),
  }),
);

const ACTION_POLICY = { action: STRING, policy: POLICY };

export const RECORD = titled(
  "Record",
  "A row of the audit. It has the fields of a request's log line, an `id` that sorts by time, its `time` " +
    "and its `result`.",
  shape(
    {
      id: STRING,
      time: INSTANT,
      event: { enum: EVENTS },
      result: about(
        { enum: RESULTS },
        "`allowed` and `approved` were sent, without or with an approval. `refused` includes a client that left " +
          "before a decision. `failed` got no usable answer from the origin. `lookup` is a read of the gate's own, " +
          "and `stop` a stop or a resume. `dropped` stands for `count` records that missed the table.",
      ),
    },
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
      ...{
        tokens: shape({ input: INTEGER, cached: INTEGER, output: INTEGER }),
        model: STRING,
        estimatedTokens: INTEGER,
      },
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
  ),
);

const COVERS = listOf(
  shape({
    action: STRING,
    resources: about(orNull(listOf(STRING)), "Null for any resource, and empty if the action names none."),
  }),
);
const SUMMARY = shape({ sandbox: STRING, waiting: orNull(INTEGER), asks: COVERS, method: STRING, url: STRING });

export const GRANT_PREVIEW = shape({
  covers: COVERS,
  waiting: orNull(INTEGER),
  releases: about(
    listOf(shape({ id: STRING }, { summary: SUMMARY })),
    "The other pending approvals that it would approve. Those that the caller may see have a `summary`.",
  ),
});

export const GRANT = titled(
  "Grant",
  "What a person has allowed for the rest of a session, for eight hours at most.",
  shape({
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
  }),
);
