// Whether a push keeps what a ref has. The pack shows that if the new commits lead back to the old one. If they lead
// to others that the host has, the host is asked.
import { type RequestHead, splitTarget } from "../../../http/request.ts";
import type { Classifying, Read } from "../protocol.ts";
import type { Commit } from "./pack.ts";
import { isZeroId, pktLine } from "./pkt-line.ts";

const MAX_SUBJECTS = 20;
const MAX_BOUNDARY = 64;
/** For all refs of one push together. */
export const MAX_VISITS = 1_000_000;

/** What the pack says of one ref's new commit. */
export interface History {
  /** Whether it leads back to the old one. */
  reachesOld: boolean;
  /** Its nearest ancestors that are not in the pack, or itself. */
  boundary: string[];
  /** Of the first commits, newest first. */
  subjects: string[];
  commits: number;
}

export function historyOf(old: string, tip: string, commits: Map<string, Commit>, visits: { left: number }): History {
  const history: History = { reachesOld: false, boundary: [], subjects: [], commits: 0 };
  const seen = new Set([tip]);
  for (const id of seen) {
    const commit = commits.get(id);
    if (id === old) history.reachesOld = true;
    else if (commit && visits.left > 0) {
      visits.left -= 1 + commit.parents.length;
      if (history.commits++ < MAX_SUBJECTS) history.subjects.push(`${id.slice(0, 7)} ${commit.subject}`);
      for (const parent of commit.parents) seen.add(parent);
    } else if (history.boundary.length < MAX_BOUNDARY) history.boundary.push(id);
  }
  return history;
}

/** A fetch of the old commit by someone who has the boundary. Its pack is empty only if they have that commit too. */
function fetchOf({ target }: RequestHead, old: string, { boundary }: History): Read {
  const format = old.length === 64 ? " object-format=sha256" : "";
  const haves = boundary.map((id) => pktLine(`have ${id}\n`));
  return {
    name: "git.ancestry",
    method: "POST",
    target: splitTarget(target).path.replace(/git-receive-pack$/, "git-upload-pack"),
    headers: [
      ["Content-Type", "application/x-git-upload-pack-request"],
      ["Accept", "application/x-git-upload-pack-result"],
    ],
    body: [pktLine(`want ${old}${format}\n`), "0000", ...haves, pktLine("done\n")].join(""),
    values: "^(?:[0-9a-f]{4}(?:ACK [0-9a-f]+|(?<unknown>NAK))\n)+PACK\\0\\0\\0\\x02(?<objects>.{4})",
  };
}

export type Force = { force: false } | { force: true; unsure?: string };

export function forceOf(
  { ref, old, delete: deletes, history }: { ref: string; old: string; delete: boolean; history?: History },
  { request, reads }: Classifying,
  plain: boolean,
): Force {
  if (!deletes && isZeroId(old)) return { force: false };
  // git itself moves no tag without --force.
  if (deletes || ref.startsWith("refs/tags/")) return { force: true };
  if (history?.reachesOld) return { force: false };
  if (!history || history.boundary.length === 0) return { force: true };
  if (!plain) return { force: true, unsure: "its path can be read in more than one way" };
  const found = reads.lookUp(fetchOf(request, old, history)) ?? "";
  if (typeof found === "string")
    return { force: true, unsure: `the gate could not ask the host whether it is one (${found})` };
  if (found.objects === "\0\0\0\0") return { force: false };
  // The host has none of the boundary, so that is further on in the pack.
  return { force: true, unsure: found.unknown && "the gate could not read all of its commits" };
}
