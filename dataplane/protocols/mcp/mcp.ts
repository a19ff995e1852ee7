import type { Approvals } from "../../../lib/approvals/approvals.ts";
import type { Log } from "../../../lib/log.ts";
import type { Store } from "../../../lib/store/store.ts";
import type { ToolMemory } from "../../../lib/tools/memory.ts";
import type { ForwardPlan } from "../../assess/facts.ts";
import type { Stage } from "../../body/stages.ts";
import type { Response } from "../../exchange/message.ts";
import type { Refusal } from "../../exchange/refusal.ts";
import type { Workers } from "../../workers/workers.ts";
import type { Call, Relay, WireProtocol } from "../protocol.ts";
import { rememberFor, showingChanges } from "./changed-tools.ts";
import { soleCall } from "./continuations.ts";
import { HttpSse } from "./http-sse.ts";
import { lackingScope } from "./lacking-scope.ts";
import { listStages } from "./list-reply.ts";
import { cancelCalls, parkCall } from "./parked-call.ts";
import { requestsIn, rpcResponse } from "./refusal.ts";
import { requireUtf8, strayListStages } from "./stray-list.ts";
import { watchStages } from "./watch-call.ts";

export interface McpServices {
  store(): Store | undefined;
  approvals: Pick<Approvals, "cancel">;
  workers: Workers;
  log: Log;
  tools?: ToolMemory;
}

export function mcp({ store: storeNow, approvals, workers, log, tools }: McpServices): WireProtocol {
  const sse = new HttpSse(storeNow(), approvals, log);

  function refuseCall(call: Call, refusal: Refusal): Response | Promise<Response> {
    return sse.refuse(call, refusal) ?? rpcResponse(refusal, call.found.verdict?.mcp);
  }

  /** The gate reads a list of tools, a stream that a GET opens and the reply to an approved call. Others it only searches. */
  function relay(call: Call, { context, verdict, request, credential: { personal } }: ForwardPlan): Relay | undefined {
    if (verdict?.target.kind !== "MCPServer") return undefined;
    const store = storeNow();
    const replace: Relay["replace"] = (response) =>
      (store && personal && lackingScope(store, personal, verdict.target, response))?.then((refusal) => {
        call.record.detail = refusal.detail;
        return refuseCall(call, refusal);
      });
    const lists = requestsIn(verdict.mcp).filter(({ method }) => method === "tools/list");
    const mayContinue = verdict.policy === "ASK" && soleCall(verdict) !== undefined;
    const reads = !sse.streamOf(call) && (request.method === "GET" || lists.length > 0 || mayContinue);

    const judged = { context, verdict, request };
    function stages(response: Response): Stage[] {
      if (response.status < 200 || response.status > 299) return [];
      requireUtf8(response);
      if (!reads || response.status === 202) return strayListStages(response);
      if (mayContinue)
        return [...strayListStages(response), ...(store ? watchStages(store, call, judged, response) : [])];
      return listStages({ call, judged, lists, workers, sse, remember: rememberFor(tools, log, call) }, response);
    }
    return { header: reads ? ["Accept-Encoding", "identity"] : undefined, replace, stages };
  }

  return {
    receive: (call, head) => sse.unlink(call, head),
    onVerdict: (call, judged) => cancelCalls(approvals, call, judged),
    ask: (call, judged, request, ask) =>
      judged.verdict.mcp && parkCall(storeNow(), sse, call, judged, showingChanges(tools, call, request), ask),
    relay,
    refuse: (call, refusal) => call.found.verdict?.mcp && refuseCall(call, refusal),
  };
}
