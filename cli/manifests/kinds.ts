// Tells our resources from other people's. A near miss is an error, because an ignored policy opens the gate.
import { distance } from "fastest-levenshtein";
import { API_VERSION, GROUP, PLURALS } from "../../crds/names.ts";
import { nearest } from "../../lib/policy/model/nearest.ts";
import { CORE_KINDS, type KnownKind } from "./schemas.ts";

export type Recognition =
  | { is: "known"; kind: KnownKind }
  | { is: "list" | "unrelated" }
  | { is: "mistaken"; field: "apiVersion" | "kind"; message: string };

const OUR_KINDS = Object.keys(PLURALS);

const resembles = (word: string, wanted: string, edits: number): boolean =>
  distance(word.normalize("NFKC").toLowerCase(), wanted.toLowerCase()) <= edits;

function isMeantForUs(apiVersion: string, kind: string): boolean {
  const [group = ""] = apiVersion.split("/");
  if (
    resembles(group, GROUP, 3) ||
    ["GatedActionPolicy", "ClusterActionPolicy"].some((ours) => resembles(kind, ours, 2))
  )
    return true;
  // Other projects have an MCPServer or an EgressPolicy, in a group of their own, which has a dot.
  const foreign = group.includes(".") && !group.split(".").some((label) => resembles(label, "tidegate", 2));
  return !foreign && OUR_KINDS.some((ours) => resembles(kind, ours, 2));
}

export function recognise({ apiVersion, kind, items }: Record<string, unknown>): Recognition {
  const mistaken = (field: "apiVersion" | "kind", message: string): Recognition => ({ is: "mistaken", field, message });
  if (typeof kind !== "string" || !kind) return mistaken("kind", "is missing; every resource needs a kind");
  if (kind === "List" || (kind.endsWith("List") && items !== undefined)) return { is: "list" };
  const version = typeof apiVersion === "string" ? apiVersion : "";

  if (isMeantForUs(version, kind)) {
    if (!OUR_KINDS.includes(kind)) {
      const guess = nearest(kind.normalize("NFKC"), OUR_KINDS);
      const advice = guess ? `did you mean ${guess}?` : `use ${OUR_KINDS.join(", ")}`;
      return mistaken("kind", `${GROUP} has no such kind; ${advice}`);
    }
    if (version !== API_VERSION) return mistaken("apiVersion", `must be ${API_VERSION} for kind ${kind}`);
    return { is: "known", kind: kind as KnownKind };
  }

  const core = [...CORE_KINDS, "List" as const].find((candidate) => resembles(kind, candidate, 1));
  if (!core || version.includes(".")) return { is: "unrelated" };
  if (core === "List" || kind !== core) return mistaken("kind", `there is no such kind; did you mean ${core}?`);
  return version === "v1" ? { is: "known", kind: core } : mistaken("apiVersion", `must be v1 for kind ${kind}`);
}
