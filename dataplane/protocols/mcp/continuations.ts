// A server may answer a call with input_required, and the client then repeats the call with its answers. That is one
// call to the person who approved it. The client's word proves nothing, so the gate notes what the server asked.
import { sql } from "kysely";
import { STILL_BACKED } from "../../../lib/approvals/record-decision.ts";
import { inLiveSession } from "../../../lib/approvals/sessions.ts";
import type { Verdict } from "../../../lib/policy/judge/verdict.ts";
import type { McpMessage } from "../../../lib/policy/protocols/mcp/messages.ts";
import { fromNow } from "../../../lib/store/database.ts";
import type { Store } from "../../../lib/store/store.ts";
import { approvalKeyOf, meaningOf } from "../../assess/approval.ts";
import type { Judged } from "../../assess/facts.ts";
import type { Call } from "../protocol.ts";

const KEPT_MS = 10 * 60_000;
/**
 * @limit requests :: Questions in a reply to an approved MCP call :: {MAX_QUESTIONS} :: The continuation needs an
 * approval of its own
 */
const MAX_QUESTIONS = 1000;

/** The revisions with continuations have no batches. */
export function soleCall({ mcp }: Verdict): McpMessage | undefined {
  return mcp?.batch === false && mcp.messages[0]?.kind === "call" ? mcp.messages[0] : undefined;
}

/** Equal for a call and its continuation, from the same session and under the same rules. */
function identityOf({ facts }: Call, judged: Judged, { fingerprint }: McpMessage): unknown[] {
  const { context, request } = judged;
  return [context.sandbox.uid, facts.login.sessionTag, approvalKeyOf(judged), meaningOf(request), fingerprint?.opening];
}

interface Reply {
  id?: unknown;
  result?: { resultType?: unknown; requestState?: unknown; inputRequests?: object };
}

/** Reads one message from the server, and allows one continuation if it asks for input to this call. Says if it does. */
export async function noteInputRequired(
  { db, keyring }: Store,
  call: Call,
  judged: Judged,
  text: string,
): Promise<boolean> {
  const message = soleCall(judged.verdict);
  const { approval } = call.record;
  if (!approval || message?.id === undefined || !text.includes("input_required")) return false;
  const { id, result }: Reply = JSON.parse(text);
  if (id !== JSON.parse(message.id) || result?.resultType !== "input_required") return false;
  const names = Object.keys(result.inputRequests ?? {});
  if (names.length > MAX_QUESTIONS) return true;
  const key = keyring.digest([identityOf(call, judged, message), result.requestState]);
  const questions = names.map((name) => keyring.digest(name));
  await sql`
    with lapsed as (delete from mcp_continuations where expires_at < now())
    insert into mcp_continuations (key, questions, approval_id, expires_at)
    values (${key}, ${questions}, ${approval}, ${fromNow(KEPT_MS)})`.execute(db);
  return true;
}

/** Whether a request continues an approved call. It says so once for each time that the server asked, on any replica. */
export async function continuesApproved({ db, keyring }: Store, call: Call, judged: Judged): Promise<boolean> {
  const message = soleCall(judged.verdict);
  if (!message?.continues) return false;
  const key = keyring.digest([identityOf(call, judged, message), message.continues.state]);
  if (message.continues.answers.length > MAX_QUESTIONS) return false;
  const answers = message.continues.answers.map((name) => keyring.digest(name));
  const { rows } = await sql<{ approval_id: string }>`
    delete from mcp_continuations where id = (
      select noted.id from mcp_continuations noted join approvals on approvals.id = noted.approval_id
      where noted.key = ${key} and noted.questions @> ${answers}::text[] and noted.expires_at > now()
        and ${inLiveSession("approvals")} and ${STILL_BACKED}
      limit 1 for update of noted skip locked)
    returning approval_id`.execute(db);
  if (rows[0]) Object.assign(call.record, { approval: rows[0].approval_id, decision: "APPROVED" });
  return rows.length > 0;
}
