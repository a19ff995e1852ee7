import { sha256 } from "../../../digest.ts";
import { formatOrigin, type RequestHead } from "../../../http/request.ts";
import { parseJson } from "../../../json/parse.ts";
import { isAmbiguous, jsonDocument } from "../../cel/document.ts";
import type { Classifying, Member } from "../protocol.ts";
import { AMBIGUOUS_PATH, type Detail, MAX_MATCHES, type Match, type Protocol, unlessMatched } from "../protocol.ts";
import { forceOf } from "./ancestry.ts";
import { showPush } from "./card.ts";
import { isZeroId } from "./pkt-line.ts";
import { describePush, isRefName, type Push, type RefUpdate, readPush } from "./push.ts";
import { findGitSite, type GitSite } from "./site.ts";

declare module "../protocol.ts" {
  interface Parsed {
    /** The commands of a push, if they say all that the request does. */
    push?: Push;
    /** The refs that it would create, each with its key in `created`. */
    creates?: Map<string, string>;
  }
  interface Detail {
    /** A push has one detail for each ref, and its options on the first. */
    git?: { repository: string; options?: string[]; force?: boolean; unsure?: string } & Partial<RefUpdate>;
  }
}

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

type Change = Partial<Detail["git"]>;

/** A digest, since the sandbox chooses how long a name is. */
const refKey = ({ origin }: RequestHead, repository: string, ref: string): string =>
  sha256(JSON.stringify([formatOrigin(origin), repository, ref]));

/** Nothing where an origin might take the push for another repository's. */
function createdBy({ updates }: Push, sites: GitSite[], request: RequestHead): Map<string, string> {
  const [repository, other] = new Set(sites.map((site) => site.repository));
  if (repository === undefined || other !== undefined) return new Map();
  const creating = updates.filter((update) => isZeroId(update.old) && !update.delete);
  return new Map(creating.map(({ ref }) => [ref, refKey(request, repository, ref)]));
}

/** A fetch is one match of each action that matches its repository, and a push one for each ref. */
function matchesAt(site: GitSite, push: Push | undefined, updates: Change[], classifying: Classifying): Match[] {
  const { service, method, repository, hits } = site;
  const { request, body, created } = classifying;
  const as = (kind: "fetch" | "push", change?: Change): Match[] => {
    const matching = hits.filter(({ route }) => route.git === kind);
    const git = { repository, ...change };
    const { ref, force, delete: deletes } = git;
    // An LFS upload has no old id, and moves no ref.
    const own =
      ref === undefined
        ? undefined
        : !git.old || isZeroId(git.old) || created?.has(refKey(request, repository, ref)) === true;
    const risk = deletes ? "delete" : force ? "force" : undefined;
    const member: Member = {
      identity: [repository, ref, git.old, git.new, git.options],
      unit: ref,
      name: ref && `${deletes ? "deleting " : force && !git.unsure ? "forcing " : ""}${ref}`,
      field: risk,
      resource: () => repository,
      variables: { git: { ref, delete: deletes, force, own }, risk },
      detail: () => ({ git }),
    };
    const shared = { method, member };
    const named = matching.map(({ route, params }) => ({ ...shared, action: route.action, params, when: route.when }));
    const exact = named.filter((_, index) => matching[index]?.exact);
    return [...named, ...unlessMatched({ ...shared, params: new Map() }, exact)];
  };
  const unclear = (why: string): Match[] =>
    as("push").map((any) => ({ ...any, unclear: { why, might: any.action ? [any.action] : [] } }));

  if (service === "fetch") return as("fetch");
  if (service === "dav") return unclear("it writes by git's dumb protocol, which does not name a push's refs");
  if (service === "lfs") {
    const batch = readLfsBatch(body);
    if (batch === "download") return as("fetch");
    return batch
      ? as("push", { ...batch, delete: false, force: false })
      : unclear("it is an LFS upload that names no ref");
  }
  if (!push) return unclear("it is a push without commands");
  if (push.updates.length === 0) return as("fetch");
  // Options hold for the whole push, so they are given once.
  const options = push.options.length > 0 ? push.options : undefined;
  const found = updates.flatMap((update, index) => as("push", index === 0 ? { ...update, options } : update));
  if (options?.some((option) => MERGES.test(option))) {
    return [...found, ...unclear("a push option merges it into a branch that it does not name")];
  }
  if (!options?.some((option) => option !== HARMLESS)) return found;
  const doubt = { why: "it has push options, which the host may act on", might: [] };
  return found.map((any) => ({ ...any, unclear: doubt }));
}

export const git: Protocol = {
  classify(classifying) {
    const { request, body, start, routes, paths } = classifying;
    if (!routes.git) return undefined;
    const sites: GitSite[] = [];
    let onlyPush = true;
    for (const { path, readings } of paths) {
      for (const reading of readings) {
        const site = findGitSite(routes, request, reading.method, path);
        onlyPush &&= site?.service === "push" && site.exact;
        if (!site) continue;
        sites.push(site);
        reading.routed = true;
        reading.claimed ||= site.exact;
      }
    }
    if (sites.length === 0) return undefined;
    const pushes = sites.some(({ service }) => service === "push");
    if (request.hasBody && !body) {
      if (sites.some(({ service }) => service === "lfs")) return { kind: "needs_body" };
      if (pushes && !start?.push) return { kind: "needs_body", part: "push" };
    }
    const push = pushes ? (start?.push ?? (body && readPush(body))) : undefined;
    if (typeof push === "string") return { kind: "malformed", reason: "bad_push", why: push };
    if (sites.flatMap(({ hits }) => hits).length * (push?.updates.length ?? 1) > MAX_MATCHES) return AMBIGUOUS_PATH;
    const updates = push?.updates.map((update) => ({ ...update, ...forceOf(update, classifying, onlyPush) })) ?? [];
    return {
      matches: sites.flatMap((site) => matchesAt(site, push, updates, classifying)),
      keep: (policy) =>
        push && onlyPush
          ? {
              push,
              creates: createdBy(push, sites, request),
              summary: policy === "ASK" ? describePush(push) : undefined,
            }
          : {},
    };
  },
  show: showPush,
};
