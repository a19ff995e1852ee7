import { isDeepStrictEqual } from "node:util";
import type { Draft } from "../../../cards/draft.ts";
import { keyOf } from "../../../cards/fields.ts";
import type { Value } from "../../../cards/values.ts";
import type { Carded } from "../protocol.ts";

/** The parts of a tool call that the card's heading says, or that only the protocol reads. */
const ENVELOPE = [["jsonrpc"], ["id"], ["method"], ["params", "name"], ["params", "_meta", "progressToken"]];

/** A section for each tool call. Returns the values that belong to none. */
export function showCalls(draft: Draft, { mcp }: Carded, values: Value[]): Value[] {
  if (!mcp) return values;
  const { batch, messages } = mcp;
  const sections = messages.map(
    ({ kind, name }) => kind === "call" && draft.section(batch ? `Tool ${name}` : undefined),
  );
  return values.filter(({ path: [, ...steps], text }) => {
    const add = sections[batch ? Number(steps.shift()) : 0];
    const [member, part, ...rest] = steps;
    if (!add) return true;
    if (member === "params" && part === "arguments") {
      add({ key: () => keyOf({ path: ["args", ...rest], text }) ?? "arguments", value: text });
      return false;
    }
    return !ENVELOPE.some((keys) => isDeepStrictEqual(keys, steps));
  });
}
