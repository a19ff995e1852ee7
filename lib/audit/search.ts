// Which audit rows a filter means, and what each came to. Lists, filters and counts share these, so they agree.
import { sql } from "kysely";
import { DROPPED, type Result } from "./record.ts";
import { auditText } from "./rows.ts";

/** The fields of a record that a list can be narrowed by. */
const AUDIT_FIELDS = [
  "event",
  "sandbox",
  "user",
  "host",
  "method",
  "target",
  "action",
  "policy",
  "reason",
  "approval",
  "grant",
  "decidedBy",
] as const;

/** Every filter that takes a text. */
export const AUDIT_FILTERS = [...AUDIT_FIELDS, "resource", "injected", "result", "search"] as const;

/** An empty value filters nothing. `since` includes its instant, and `until` does not. */
export interface AuditFilter extends Partial<Record<(typeof AUDIT_FILTERS)[number], string>> {
  since?: Date;
  until?: Date;
  /** Ends a search after the slice that it is in. */
  signal?: AbortSignal;
}

export const IS_DROPPED = sql<boolean>`record ->> 'reason' = ${sql.lit(DROPPED)}`;

export const RESULT = sql<Result>`case
  when record ? 'lookup' then 'lookup'
  when record ? 'stop' then 'stop'
  when ${IS_DROPPED} then 'dropped'
  when record ->> 'reason' = 'upstream_error' then 'failed'
  when record ->> 'event' <> 'egress_allow' then 'refused'
  when record ? 'approval' then 'approved'
  else 'allowed' end`;

function holds(text: string): ReturnType<typeof sql<boolean>> {
  const wanted = sql`lower(${auditText(text)}::text)`;
  const names = sql`concat_ws(chr(10), record ->> 'action', record ->> 'resource', record ->> 'otherResources', record ->> 'target', record ->> 'host')`;
  return sql<boolean>`(strpos(lower(${names}), ${wanted}) > 0 or record ? 'others' and exists (
    select from jsonb_array_elements(record -> 'others') other where strpos(lower(other ->> 'action'), ${wanted}) > 0))`;
}

/** The filter's texts as one condition. */
export function matching({
  resource,
  injected,
  result,
  search,
  ...fields
}: AuditFilter): ReturnType<typeof sql<boolean>> {
  const terms = AUDIT_FIELDS.flatMap((field) => {
    const wanted = fields[field];
    return wanted ? sql`record ->> ${sql.lit(field)} = ${auditText(wanted)}` : [];
  });
  if (resource) {
    // A catalog writes a name in lower case where its provider ignores the case.
    const spellings = sql`${[resource, resource.toLowerCase()].map(auditText)}::text[]`;
    terms.push(sql`(record ->> 'resource' = any (${spellings}) or record -> 'otherResources' ?| ${spellings})`);
  }
  if (injected) terms.push(sql`record -> 'injected' ? ${auditText(injected)}`);
  if (result) terms.push(sql`${RESULT} = ${result}`);
  if (search) terms.push(holds(search));
  return sql<boolean>`(${sql.join([sql`true`, ...terms], sql` and `)})`;
}
