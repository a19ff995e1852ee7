// What MCP adds to a request's wait for a person.
import { sql } from "kysely";
import type { Approvals } from "../../../lib/approvals/approvals.ts";
import type { ApprovalRequest } from "../../../lib/approvals/request.ts";
import { valuesOf } from "../../../lib/http/headers.ts";
import type { Store } from "../../../lib/store/store.ts";
import { askerOf, digestOf, meaningOf } from "../../assess/approval.ts";
import type { Judged } from "../../assess/facts.ts";
import { NOTHING } from "../../body/filter.ts";
import { type Ending, NO_TRAILERS, type Response } from "../../exchange/message.ts";
import type { Stop } from "../../exchange/refusal.ts";
import type { Ask, Call } from "../protocol.ts";
import { continuesApproved, soleCall } from "./continuations.ts";
import type { HttpSse } from "./http-sse.ts";
import { unanswered } from "./late-answer.ts";
import { withProgress } from "./progress.ts";

const ACCEPTED: Response = {
  status: 202,
  headers: [["Content-Length", "0"]],
  body: { content: NOTHING, trailers: NO_TRAILERS },
};

/** Names one MCP call. Ids are unique only within one MCP session with one server. */
function callKey({ verdict: { target }, request: { headers } }: Judged, id: string): string {
  return digestOf([target.name, valuesOf(headers, "mcp-session-id"), JSON.parse(id)]);
}

/** A client that gives up on a call may keep its request open, and say so in a notification instead. */
export function cancelCalls(
  approvals: Pick<Approvals, "cancel">,
  { facts }: Call,
  judged: Judged,
): Promise<unknown> | undefined {
  const notices = judged.verdict.mcp?.messages.filter(({ cancels }) => cancels !== undefined);
  if (!notices?.length) return undefined;
  const keys = notices.map(({ cancels = "" }) => callKey(judged, cancels));
  return approvals.cancel(askerOf(judged.context, facts.login.sessionTag), ...keys);
}

/** Stands in for a client that has had its 202. Only the stream can still tell it of a failure. */
async function respondOnStream(sse: HttpSse, call: Call, { status, headers, body }: Response): Promise<Ending> {
  if (body && !Buffer.isBuffer(body.content)) body.content.on("error", () => {}).resume();
  if (status >= 300 && valuesOf(headers, "x-tidegate-error").length === 0) await sse.refuse(call, unanswered(status));
  return "complete";
}

export async function parkCall(
  store: Store | undefined,
  sse: HttpSse,
  call: Call,
  judged: Judged,
  request: ApprovalRequest,
  ask: Ask,
): Promise<Stop | undefined> {
  // A continuation is good once, so it is not used up by a request that a rate limit would refuse.
  if (store && (await request.payment?.admit()) !== false && (await continuesApproved(store, call, judged)))
    return undefined;
  const messages = judged.verdict.mcp?.messages ?? [];
  const fingerprint = digestOf([meaningOf(judged.request), messages.map((message) => message.fingerprint?.whole)]);
  const calls = messages.flatMap(({ id }) => (id === undefined ? [] : callKey(judged, id)));
  const stream = sse.streamOf(call);
  const sole = soleCall(judged.verdict);
  if (!stream) return withProgress(call, sole, ask({ ...request, fingerprint, calls }));

  // While the database is down, only the POST's own status is sure to reach the client.
  if (store) await sql`select 1`.execute(store.db);
  // Over HTTP+SSE, some clients send nothing until a POST is answered, not even its cancellation. So the POST is
  // answered now, and from here on the client leaves by closing its stream.
  const { exchange } = call;
  call.exchange = { ...exchange, respond: (response) => respondOnStream(sse, call, response) };
  const post = (data: string): void => sse.notify(call, stream, data);
  const asking = withProgress(call, sole, ask({ ...request, fingerprint, calls: [...calls, stream] }), post);
  const [stop] = await Promise.all([asking, exchange.respond(ACCEPTED)]);
  return stop;
}
