import type { Draft } from "../../../cards/draft.ts";
import type { Value } from "../../../cards/values.ts";
import type { Carded } from "../protocol.ts";
import { isZeroId } from "./pkt-line.ts";

export function showPush(draft: Draft, { push, details = [] }: Carded, values: Value[]): Value[] {
  if (!push) return values;
  const add = draft.section();
  const changes = details.flatMap(({ git }) => git ?? []);
  for (const value of new Set(changes.map(({ repository }) => repository))) add({ label: "Repository", value });
  for (const { ref, old = "", new: next = "", delete: deletes, force, unsure, options = [] } of changes) {
    const [from, to] = [old.slice(0, 10), next.slice(0, 10)];
    if (ref && deletes) add({ label: "Deletes", value: `${ref} (at ${from})`, rank: 1 });
    else if (ref && isZeroId(old)) add({ label: "Creates", value: `${ref} at ${to}`, rank: 4 });
    else if (ref)
      add({ label: force ? "Forces" : "Moves", value: `${ref} from ${from} to ${to}`, rank: force ? 2 : 3 });
    for (const value of options) add({ label: "Option", value, rank: 5 });
    if (unsure) draft.note(`This counts as a force push, because ${unsure}.`);
    else if (force && !deletes) draft.note("A force push drops commits that the ref has now.");
  }
  const histories = changes.flatMap(({ history }) => history ?? []);
  for (const value of new Set(histories.flatMap(({ subjects }) => subjects))) add({ label: "Commit", value, rank: 6 });
  for (const { ref, history } of changes) {
    const more = history ? history.commits - history.subjects.length : 0;
    if (more > 0) add({ label: "More commits", value: `${push.partial ? "at least " : ""}${more} on ${ref}`, rank: 7 });
  }
  // A new or rewritten branch always starts from some commit of the host's.
  const gainsMore = ({ old = "", force, history }: (typeof changes)[number]): boolean =>
    Boolean(history?.boundary.length) && (history?.commits === 0 || !(force || isZeroId(old)));
  if (changes.some(gainsMore))
    draft.note("A ref may also gain commits that the host already has, which this card cannot list.");
  return values;
}
