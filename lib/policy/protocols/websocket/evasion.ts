// A socket whose messages are not judged may open only where no rule would be evaded by that.
import { evaluate } from "../../cel/evaluate.ts";
import type { Classification, Classifying, Match } from "../protocol.ts";
import { restHits } from "../rest/classify.ts";
import { outlook, withoutContent } from "./outlook.ts";

/** An origin that takes messages at a path is likely to take there what it takes by POST. */
export function postsAt({ request, routes, paths }: Classifying): Match[] {
  return paths
    .flatMap(({ parts }) => restHits(routes, request.origin.host, parts))
    .filter(({ route }) => route.methods?.includes("POST") ?? true)
    .flatMap(({ route: { action, when, batch }, params }) =>
      (batch ? routes.actions : [action]).map((each) => ({ action: each, method: "POST", params, when })),
    );
}

export function evasionAt(classifying: Classifying): Classification["closedUnder"] {
  return (policies, own, actionOf) => {
    const possible = own.flatMap(({ unclear, params }) =>
      (unclear?.might ?? []).map((action): Match => ({ action, method: "POST", params })),
    );
    const allowed = new Set(own.map(({ action }) => action?.id));
    for (const match of [...own, ...postsAt(classifying), ...possible]) {
      const action = actionOf({ ...match, unclear: undefined });
      if (match.when && evaluate(match.when, withoutContent(action.variables)) === false) continue;
      const { worst, best } = outlook(policies, action);
      // A verdict on the handshake stands for its own actions, and for no other.
      const unasked = worst.policy !== "ALWAYS" && !allowed.has(match.action?.id);
      if (!unasked && !worst.rated && worst.policy === best.policy) continue;
      const what = worst.rated ? "rate limit" : "policy";
      const why = `it opens a WebSocket whose messages the gate cannot judge, and they could evade the ${what} of the action "${action.id}" (the app needs a websocket match at this path)`;
      return { reason: "unjudged_socket", why };
    }
    return undefined;
  };
}
