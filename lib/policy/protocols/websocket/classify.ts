// A WebSocket's handshake, and each message where a route says that messages are actions.
import { isMessage } from "../../../http/request.ts";
import type { ActionRoute, Hit } from "../../match/route-index.ts";
import { UNSPECIFIED, weigh } from "../../rules/weigh.ts";
import type { Classification, Classifying, Match, Protocol } from "../protocol.ts";
import { evasionAt, postsAt } from "./evasion.ts";
import { mildestOf, outlook, readsOnlyContent } from "./outlook.ts";
import { GRAPHQL_REFUSAL } from "./refusal.ts";
import { socketHits } from "./routes.ts";

declare module "../protocol.ts" {
  interface Parsed {
    /** Set for the handshake and the messages of a WebSocket whose messages are judged. */
    socket?: {
      /** "opening" is a handshake that is allowed only for its messages' sake. */
      part: "opening" | "handshake" | "message";
      /** The template of the answer to a refused message. */
      refusal?: string;
    };
  }
}

/** A socket opens if some message could pass, and only its messages count against a rate limit. */
const weighOpening: typeof weigh = (policies, actions) => {
  const [first = weigh(policies, []), ...others] = actions.map((action) => outlook(policies, action).best);
  const mildest = mildestOf(first, ...others);
  return { ...mildest, rated: undefined, each: actions.flatMap(() => mildest.each) };
};

/** A message is also a POST, so those routes have had their say, and GraphQL has read its own. */
function messageMatches(classifying: Classifying): Match[] {
  const matches: Match[] = [];
  for (const path of classifying.paths) {
    for (const { route, params, exact } of socketHits(classifying, [path])) {
      for (const reading of route.websocket ? path.readings : []) {
        const match = {
          action: route.action,
          method: reading.method,
          params,
          route: route.path.text,
          when: route.when,
        };
        matches.push(match);
        if (exact) reading.exact.push(match);
      }
    }
  }
  return matches;
}

/** Undefined if the handshake is a request like any other: another route names it, or it has several readings. */
function opening({ paths }: Classifying, hits: Hit<ActionRoute>[], before: Match[]): Classification | undefined {
  const [reading, other] = paths.flatMap(({ readings }) => readings);
  if (!reading || other || hits.some(({ exact }) => !exact)) return undefined;
  if (before.length + reading.matches.length > 0) return undefined;
  const matches = hits.map(({ route: { action, when }, params }): Match => {
    const now = when && readsOnlyContent(when) ? undefined : when;
    return { action, method: "POST", params, when: now };
  });
  reading.exact.push(...matches);
  // Where the query or the path tells the actions apart, the mildest of them may not be the one that it is.
  if (matches.some(({ when }) => when)) return { matches, weigh };
  // It is none of its messages' actions yet, but the origin may speak first.
  return { matches, weigh: weighOpening, countsAs: () => [UNSPECIFIED] };
}

export const websocket: Protocol = {
  classify(classifying, before) {
    if (!classifying.request.upgrade) return undefined;
    const hits = socketHits(classifying);
    if (hits.length === 0) {
      const unseen = (): string[] => postsAt(classifying).flatMap(({ action }) => action?.id ?? []);
      return { matches: [], closedUnder: evasionAt(classifying), countsAs: (own) => [...own, ...unseen()] };
    }
    if (isMessage(classifying.request))
      return { matches: messageMatches(classifying), keep: () => ({ socket: { part: "message" } }) };

    const refusal = hits.map(({ route }) => (route.graphql ? GRAPHQL_REFUSAL : route.websocket?.refusal)).find(Boolean);
    const found = opening(classifying, hits, before);
    return { matches: [], ...found, keep: () => ({ socket: { part: found ? "opening" : "handshake", refusal } }) };
  },

  show(draft, { socket }, values) {
    if (socket?.part === "message") draft.note("This is one message on an open WebSocket.");
    else if (socket) draft.note("This opens a WebSocket. Each message on it gets a verdict of its own.");
    return values;
  },
};
