import type { Draft } from "../../../cards/draft.ts";
import type { Value } from "../../../cards/values.ts";
import type { Carded } from "../protocol.ts";

export function showPush(draft: Draft, { push, details = [] }: Carded, values: Value[]): Value[] {
  if (!push) return values;
  const add = draft.section();
  const changes = details.flatMap(({ git }) => git ?? []);
  for (const value of new Set(changes.map(({ repository }) => repository))) add({ label: "Repository", value });
  for (const { ref, old = "", new: next = "", delete: deletes, options = [] } of changes) {
    const [from, to] = [old.slice(0, 10), next.slice(0, 10)];
    if (ref && deletes) add({ label: "Deletes", value: `${ref} (at ${from})`, rank: 1 });
    else if (ref && /^0+$/.test(old)) add({ label: "Creates", value: `${ref} at ${to}`, rank: 3 });
    else if (ref) add({ label: "Moves", value: `${ref} from ${from} to ${to}`, rank: 2 });
    for (const value of options) add({ label: "Option", value, rank: 4 });
  }
  draft.note(
    "The gate does not read a push's commits, so it cannot say what is in them or whether the push is forced.",
  );
  return values;
}
