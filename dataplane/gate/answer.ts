import { CANCELLED, type Left, type Refusal, refusalResponse } from "../exchange/refusal.ts";
import { forGit } from "../protocols/git/refusal.ts";
import type { Passage } from "./passage.ts";
import { noteRefusal } from "./record.ts";

/** Tells the client why its request was not sent, in the form that its protocol shows to the agent. */
export async function answerRefusal(passage: Passage, stop: Refusal | Left): Promise<void> {
  const { gate, exchange, record, verdict } = passage;
  if (exchange.cancellation.happened) {
    record.reason = "client_left";
    return;
  }
  const refusal = stop.kind === "left" ? CANCELLED : stop;
  const response =
    (await gate.httpSse.refuse(passage, refusal)) ??
    (await forGit(refusalResponse(refusal, verdict?.mcp), refusal, exchange, verdict));
  noteRefusal(record, { ...refusal, status: response.status });
  await exchange.respond(response);
}
