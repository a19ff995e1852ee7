// Whether an MCP server has changed a tool that a request calls.
import { foldKey } from "../../lib/json/parse.ts";
import type { Verdict } from "../../lib/policy/judge/verdict.ts";
import type { ToolChanges } from "../../lib/policy/protocols/mcp/changes.ts";
import { changeOf } from "../../lib/tools/known.ts";
import { ownerOf } from "../../lib/tools/memory.ts";
import { heldFor } from "../credentials/resolve.ts";
import type { Facts, State, ToolsNeed } from "./facts.ts";
import type { Identified } from "./findings.ts";

/** Most calls are to tools that have not changed, so the judge is told only once one has. */
export function checkTools(
  { tools, tokens }: State,
  facts: Facts<unknown>,
  found: Identified,
  { target, mcp }: Verdict,
  hasEntries: boolean,
): ToolsNeed | undefined {
  if (target.kind !== "MCPServer" || !tools || facts.open) return undefined;
  const { context } = found;
  const { user } = context.sandbox;
  const personal = user !== undefined && (hasEntries || heldFor(tokens, context, target) !== undefined);
  const owner = target.trustToolChanges ? undefined : ownerOf(target, personal ? user : undefined);
  found.toolsOwner = owner;
  const known = owner && tools.get(context.policySet.config.uid, owner);
  let changes: Map<string, ToolChanges[number][1]> | undefined;
  if (known && mcp) {
    for (const { kind, name = "" } of mcp.messages) {
      const change = kind === "call" ? changeOf(known, foldKey(name)) : undefined;
      if (change) changes = (changes ?? new Map()).set(foldKey(name), { ...change, owner, personal });
    }
  }
  if (!changes && !facts.toolChanges) return undefined;
  const now = changes && [...changes];
  return JSON.stringify(now) === JSON.stringify(facts.toolChanges)
    ? undefined
    : { kind: "need", what: "tools", changes: now };
}
