// git hides the body of a failed request from its user, so a refusal is put where git prints it.
import { finished } from "node:stream/promises";
import { valuesOf, withHeader } from "../../../lib/http/headers.ts";
import type { Verdict } from "../../../lib/policy/judge/verdict.ts";
import { pktLine } from "../../../lib/policy/protocols/git/pkt-line.ts";
import type { Push } from "../../../lib/policy/protocols/git/push.ts";
import { streamOf } from "../../body/streams.ts";
import type { Exchange } from "../../exchange/exchange.ts";
import type { Response } from "../../exchange/message.ts";
import { NO_TRAILERS } from "../../exchange/message.ts";
import type { Refusal } from "../../exchange/refusal.ts";
import { refusalResponse } from "../../exchange/refusal.ts";

const RESULT = "application/x-git-receive-pack-result";
const FLUSH = Buffer.from("0000");
/** The least that either side-band capability allows in a packet. */
const BAND_BYTES = 995;

function inBand(band: number, content: Buffer): Buffer[] {
  return Array.from({ length: Math.ceil(content.length / BAND_BYTES) }, (_, index) =>
    pktLine(Buffer.concat([Buffer.of(band), content.subarray(index * BAND_BYTES, (index + 1) * BAND_BYTES)])),
  );
}

/** What a server says when a hook declines a push: gitprotocol-pack(5), "Report Status". */
function report({ code, message }: Refusal, { updates, capabilities }: Push, { details = [] }: Verdict): Buffer {
  const denied = new Set(details.flatMap(({ policy, git }) => (policy === "DENY" ? (git?.ref ?? []) : [])));
  const reason = (ref: string): string =>
    denied.size === 0 || denied.has(ref) ? code : "not sent, because another ref of this push is denied";
  const lines = ["unpack ok\n", ...updates.map(({ ref }) => `ng ${ref} Tidegate: ${reason(ref)}\n`)];
  const status = Buffer.concat([...lines.map(pktLine), FLUSH]);
  if (!capabilities.some((name) => name.startsWith("side-band"))) return status;
  // An approver's reason is in the message, and git writes it to a terminal as it is.
  const text = Buffer.from(`${message.replace(/\p{C}/gu, " ")}\n`);
  return Buffer.concat([...inBand(2, text), ...inBand(1, status), FLUSH]);
}

/** Undefined unless git made the request. */
export function refuseGit(
  refusal: Refusal,
  { target, headers, body }: Exchange,
  verdict?: Verdict,
): Response | Promise<Response> | undefined {
  const typed = (type: string): Response => {
    const response = refusalResponse(refusal);
    return { ...response, headers: withHeader(response.headers, "Content-Type", type) };
  };
  // git shows the body of a failed advertisement if it is plain text.
  if (target.includes("/info/refs?service=git-") && valuesOf(headers, "user-agent")[0]?.startsWith("git/")) {
    return typed("text/plain; charset=utf-8");
  }
  const push = verdict?.push;
  const wantsReport = push?.capabilities.some((name) => name.startsWith("report-status"));
  // After a failure upstream, nobody knows what became of the refs.
  if (!verdict || !push || !wantsReport || refusal.code === "upstream_error") return undefined;
  if (!valuesOf(headers, "accept").includes(RESULT)) return undefined;
  const content = report(refusal, push, verdict);
  const sized = withHeader(typed(RESULT).headers, "Content-Length", String(content.length));
  const answer = (): Response => ({ status: 200, headers: sized, body: { content, trailers: NO_TRAILERS } });
  // git hangs over HTTP/2 if the report comes before it has sent its pack, so that is thrown away first.
  return body ? finished(streamOf(body.content).resume(), { writable: false }).then(answer, answer) : answer();
}
