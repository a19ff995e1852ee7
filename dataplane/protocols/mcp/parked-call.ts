// How a request waits for a person, with what MCP adds to that.
import { sql } from "kysely";
import type { ApprovalRequest } from "../../../lib/approvals/request.ts";
import { valuesOf } from "../../../lib/http/headers.ts";
import { type Ending, NO_TRAILERS, type Response } from "../../exchange/exchange.ts";
import { type Left, type Refusal, refuse } from "../../exchange/refusal.ts";
import { approve } from "../../gate/approve.ts";
import type { Passage } from "../../gate/passage.ts";
import { continuesApproved, type Judged } from "./continuations.ts";

const ACCEPTED: Response = {
  status: 202,
  headers: [["Content-Length", "0"]],
  body: { content: Buffer.alloc(0), trailers: NO_TRAILERS },
};

/** Stands in for a client that has had its 202. Only the stream can still tell it of a failure. */
async function respondOnStream(passage: Passage, { status, headers, body }: Response): Promise<Ending> {
  if (body && !Buffer.isBuffer(body.content)) body.content.on("error", () => {}).resume();
  if (status >= 300 && valuesOf(headers, "x-tidegate-error").length === 0) {
    const message = `This call was approved, but the MCP server answered it with status ${status}. Connect to the server again before you retry.`;
    await passage.gate.httpSse.refuse(passage, refuse("upstream_error", undefined, message));
  }
  return "complete";
}

/** Returns nothing if the request may go on. */
export async function awaitApproval(
  passage: Passage,
  judged: Judged,
  question: ApprovalRequest,
): Promise<Refusal | Left | undefined> {
  const { gate, exchange, record, link } = passage;
  if (await continuesApproved(passage, judged)) return undefined;
  if (!link) return approve(gate, question, exchange.cancellation.signal, record);

  // While the database is down, only the POST's own status is sure to reach the client.
  if (gate.approvals.store) await sql`select 1`.execute(gate.approvals.store.db);
  // Over HTTP+SSE, some clients send nothing until a POST is answered, not even its cancellation. So the POST is
  // answered now, and from here on the client leaves by closing its stream.
  passage.exchange = { ...exchange, respond: (response) => respondOnStream(passage, response) };
  const calls = [...question.calls, link.stream];
  const [refusal] = await Promise.all([
    approve(gate, { ...question, calls }, exchange.cancellation.signal, record),
    exchange.respond(ACCEPTED),
  ]);
  return refusal;
}
