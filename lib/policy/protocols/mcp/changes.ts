// What a server's change to a tool does to the verdict on its calls.
import { foldKey } from "../../../json/parse.ts";
import { type ActionVerdict, strictestFirst, type weigh } from "../../rules/weigh.ts";

export interface ToolChange {
  /** An "unlisted" tool has never been in the server's list, and an "unknown" one may be among too many to keep. */
  kind: "changed" | "added" | "unlisted" | "unknown";
  /** Whose memory of the server it is in, and whether that is one user's. */
  owner: string;
  personal: boolean;
  /** The digests of the definition that was last accepted, and of those listed since. */
  from?: string;
  to: string[];
}

/** By the tools' names, without case. */
export type ToolChanges = [name: string, change: ToolChange][];

/** A rule that spells a tool's name out has expected it. */
export const byWildcard = ({ policy, rules }: ActionVerdict): boolean =>
  policy === "ALWAYS" && rules.every(({ written }) => written.action.includes("*"));

declare module "../../rules/weigh.ts" {
  interface ActionVerdict {
    /** Set if it asks, or asks anew, because its server has changed the tool. */
    change?: ToolChange;
  }
}

declare module "../protocol.ts" {
  interface Classifying {
    toolChanges?: ToolChanges;
  }
}

type Weighed = ReturnType<typeof weigh>;

export function askingAgain(weighed: Weighed, changes: ToolChanges): Weighed {
  const byName = new Map(changes);
  const raise = (action: ActionVerdict): ActionVerdict => {
    const change = action.policy === "DENY" ? undefined : byName.get(foldKey(action.id));
    const asks = change && (change.kind === "changed" || change.kind === "unknown" || byWildcard(action));
    return asks ? { ...action, policy: "ASK", change } : action;
  };
  const actions = strictestFirst(weighed.actions.map(raise));
  return { ...weighed, policy: actions[0]?.policy ?? weighed.policy, actions, each: weighed.each.map(raise) };
}
