import { gitOccurrences } from "../protocols/git/classify.ts";
import { type Push, readPush } from "../protocols/git/push.ts";
import { graphqlOccurrences } from "../protocols/graphql/classify.ts";
import { readGraphql } from "../protocols/graphql/request.ts";
import type { Located, Occurrence } from "../protocols/rest/classify.ts";
import type { JudgeInput, Judgement } from "./judge.ts";

/** Fields or refs, times the readings of the path and the method. */
const MAX_OCCURRENCES = 20_000;

export interface Classified {
  kind: "classified";
  occurrences: Occurrence[];
  /** Set if every reading takes the body for a push, so that its commands say all that it does. */
  push?: Push;
}

/** Everything that a request to an app might do, with as much of the body as GraphQL and git need. */
export function classifyApp(
  { occurrences, graphql, git }: Located,
  { request, body, push: start }: JudgeInput,
): Classified | Extract<Judgement, { kind: "malformed" | "needs_body" }> {
  if (graphql.length === 0 && git.length === 0) return { kind: "classified", occurrences };
  const pushes = git.some(({ service }) => service === "push");
  if (request.hasBody && !body) {
    if (graphql.length > 0 || git.some(({ service }) => service === "lfs")) return { kind: "needs_body" };
    if (pushes && !start) return { kind: "needs_body", part: "push" };
  }
  const push = pushes ? (start ?? (body && readPush(body))) : undefined;
  if (typeof push === "string") return { kind: "malformed", reason: "bad_push", why: push };
  const read = graphql.length > 0 ? readGraphql(request, body) : { fields: [], selected: new Map() };
  if (typeof read === "string") return { kind: "malformed", reason: "graphql_limit", why: read };

  const repositories = git.reduce((sum, { hits }) => sum + hits.length, 0);
  if (graphql.length * read.fields.length + repositories * (push?.updates.length ?? 1) > MAX_OCCURRENCES) {
    return { kind: "malformed", reason: "ambiguous_path", why: "its path has too many possible meanings" };
  }
  const onlyPush =
    git.every(({ exact, service }) => exact && service === "push") && occurrences.every(({ action }) => action);

  return {
    kind: "classified",
    occurrences: [
      ...git.flatMap((site) => gitOccurrences(site, push, body)),
      ...graphqlOccurrences(graphql, read),
      ...occurrences,
    ],
    push: onlyPush ? push : undefined,
  };
}
