// Remembers the tools in a list, and shows an approver what has changed.
import type { ApprovalRequest } from "../../../lib/approvals/request.ts";
import type { Log } from "../../../lib/log.ts";
import type { ToolChanges } from "../../../lib/policy/protocols/mcp/changes.ts";
import type { Listed } from "../../../lib/policy/protocols/mcp/definition.ts";
import { withChanges } from "../../../lib/tools/difference.ts";
import { noteList, type ToolMemory } from "../../../lib/tools/memory.ts";
import { isLong, scrubWhole } from "../../credentials/scrubber.ts";
import { logFailure } from "../../exchange/failure.ts";
import type { Call } from "../protocol.ts";

/** Resolves to whether the list may pass. No sandbox reads of a change before every replica would ask about it. */
export type Remember = (listed: Listed) => Promise<boolean>;

export function rememberFor(tools: ToolMemory | undefined, log: Log, { found, plan }: Call): Remember {
  const { toolsOwner } = found;
  if (!tools || !toolsOwner || !plan) return async () => true;
  const secrets = plan.injection.secrets.filter(isLong);
  const clean = (text: string): string => scrubWhole(Buffer.from(text), secrets).toString();
  return (listed) =>
    noteList(tools, [plan.context.policySet.config.uid, toolsOwner], listed, clean).catch((error: unknown) => {
      logFailure(log, error);
      return false;
    });
}

export function showingChanges(tools: ToolMemory | undefined, call: Call, request: ApprovalRequest): ApprovalRequest {
  const changes: ToolChanges = request.actions.flatMap(({ id, change }) => (change ? [[id, change]] : []));
  const [[, first] = []] = changes;
  if (!tools || !first) return request;
  call.record.detail = `tool_${first.kind}`;
  const card: ApprovalRequest["card"] = async () =>
    withChanges(await request.card(), changes, await tools.texts(request.namespaceUid, first.owner));
  return { ...request, card };
}
