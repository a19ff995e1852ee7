import { parseJson } from "../../../json/parse.ts";
import { isAmbiguous, jsonDocument } from "../../cel/document.ts";
import { type Occurrence, unlessMatched } from "../rest/classify.ts";
import { isRefName, type Push } from "./push.ts";
import type { GitSite } from "./site.ts";

/** What an LFS batch asks for. An upload moves no ref, so it counts as a push to the ref that it says it is for. */
function readLfsBatch(body?: Buffer): "download" | { ref: string } | undefined {
  const json = body && parseJson(body);
  const document = json && jsonDocument(json.tree);
  if (!(document?.value instanceof Map)) return undefined;
  if (["operation", "ref", "name"].some((key) => isAmbiguous(document, key))) return undefined;
  if (document.value.get("operation") === "download") return "download";
  const named: unknown = document.value.get("ref");
  const ref: unknown = named instanceof Map && named.get("name");
  return typeof ref === "string" && isRefName(ref) ? { ref } : undefined;
}

/** Hosts act on push options: GitLab and Gerrit merge the push into another branch, and Gitea makes a repository public. */
const MERGES = /^\s*((merge_request|mr)\.(auto_merge|merge_when)|submit)/i;
const HARMLESS = "ci.skip";

/** A fetch is one occurrence of each action that matches its repository, and a push one for each ref. */
export function gitOccurrences(site: GitSite, push: Push | undefined, body: Buffer | undefined): Occurrence[] {
  const { service, method, repository, hits } = site;
  const as = (kind: "fetch" | "push", git?: Partial<Occurrence["git"]>): Occurrence[] => {
    const matching = hits.filter(({ route }) => route.git === kind);
    const shared = { method, git: { repository, ...git } };
    const named = matching.map(({ route, params }) => ({ ...shared, action: route.action, params, when: route.when }));
    const exact = named.filter((_, index) => matching[index]?.exact);
    return [...named, ...unlessMatched({ ...shared, params: new Map() }, exact)];
  };
  const unclear = (why: string): Occurrence[] =>
    as("push").map((any) => ({ ...any, unclear: { why, might: any.action ? [any.action] : [] } }));

  if (service === "fetch") return as("fetch");
  if (service === "dav") return unclear("it writes by git's dumb protocol, which does not name a push's refs");
  if (service === "lfs") {
    const batch = readLfsBatch(body);
    if (batch === "download") return as("fetch");
    return batch ? as("push", { ...batch, delete: false }) : unclear("it is an LFS upload that names no ref");
  }
  if (!push) return unclear("it is a push without commands");
  if (push.updates.length === 0) return as("fetch");
  // Options hold for the whole push, so they are given once.
  const options = push.options.length > 0 ? push.options : undefined;
  const found = push.updates.flatMap((update, index) => as("push", index === 0 ? { ...update, options } : update));
  if (options?.some((option) => MERGES.test(option))) {
    return [...found, ...unclear("a push option merges it into a branch that it does not name")];
  }
  if (!options?.some((option) => option !== HARMLESS)) return found;
  const doubt = { why: "it has push options, which the host may act on", might: [] };
  return found.map((any) => ({ ...any, unclear: doubt }));
}
