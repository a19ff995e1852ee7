// What a running gate's API does for `explain`.
import type { Explain } from "../../operator/api/routes/explanations.ts";
import { explanationOf } from "./explanation.ts";
import { realise, type Sample } from "./sample.ts";
import { tracerOf } from "./trace.ts";

/** The tracer puts the placeholder in each credential's place first, so no answer depends on a secret. */
export const explainLive: Explain = async ({ cluster, namespace, parent }, request, asking) => {
  const sent = realise(request as Sample);
  if ("message" in sent) return sent.message;
  const trace = tracerOf(cluster, [namespace], parent)(sent, { ...asking, namespace: namespace.name });
  return typeof trace === "string" ? trace : explanationOf({ places: new Map() }, trace);
};
