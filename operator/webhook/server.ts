import type { AddressInfo } from "node:net";
import { fastify } from "fastify";
import { FairQueue } from "../../lib/async/fair-queue.ts";
import { isSameSecret } from "../../lib/digest.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { TooLarge } from "../../lib/kube/client.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import type { FullPod } from "../../lib/kube/pod.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { AnyResource } from "../controllers/resources.ts";
import { type Aggregation, serveAggregation } from "./aggregation.ts";
import { mutate, type PodAdmission, validate } from "./pods.ts";
import { keepRegistered, type Registration } from "./registration.ts";
import { validateResource } from "./resources.ts";
import { type Review, type Ruling, responseTo } from "./review.ts";

/** @limit operator :: A namespace's admission calls at once :: {CALLS_AT_ONCE} :: The next waits */
const CALLS_AT_ONCE = 4;

/** An object may have 3 MiB, and an update carries two. */
const BODY_LIMIT = 7 * 1024 * 1024;

interface Call {
  Params: { token: string; verb: string };
  Body: { request: Review<FullPod> | Review<AnyResource> };
}

const isPod = (review: Call["Body"]["request"]): review is Review<FullPod> => review.kind.kind === "Pod";

/** A resource is let through, since its change may be the one that makes the namespace small enough. */
function tooLarge(error: unknown, review: Call["Body"]["request"]): Ruling {
  if (!(error instanceof TooLarge)) throw error;
  return { [isPod(review) ? "refusals" : "warnings"]: [`the namespace is closed, because ${error.message}`] };
}

/** Serves the admission webhooks, once the API server has been told how to trust them. */
export async function startWebhook(
  kube: Kube,
  listen: Endpoint,
  admission: PodAdmission,
  aggregation?: Aggregation,
): Promise<{ port: number; close(): Promise<void> }> {
  // The API server shows a certificate only when it calls the aggregated API.
  const https = { requestCert: Boolean(aggregation), rejectUnauthorized: false };
  const app = fastify({ https, bodyLimit: BODY_LIMIT, requestTimeout: 30_000 });
  let token = "";
  // However many calls one namespace causes, they hold only a few of the connections and one place at the compiler.
  const turns = new FairQueue(Infinity, CALLS_AT_ONCE);

  function rule(verb: string, review: Call["Body"]["request"]): Promise<Ruling> {
    if (isPod(review)) return (verb === "mutate" ? mutate : validate)(admission, review);
    return validateResource(admission, review);
  }

  app.post<Call>("/:token/:verb", {
    async onRequest({ params }, reply) {
      // With a connection kept, the API server would go on calling a replica that is stopping.
      reply.header("connection", "close");
      if (!isSameSecret(params.token, token)) await reply.code(404).send();
    },
    // An error becomes a 500, which refuses a sandbox and lets a resource through to the compiler.
    onError: async (_request, _reply, error) => kube.log.error({ event: "admission_failed", reason: reasonOf(error) }),
    async handler({ params, body: { request }, socket }) {
      const ruling = turns.take(request.namespace ?? "", undefined, async () => {
        if (socket.destroyed) throw new Error("The API server has stopped waiting.");
        return rule(params.verb, request);
      });
      return responseTo(request.uid, await ruling.catch((error) => tooLarge(error, request)));
    },
  });

  const secure = aggregation
    ? serveAggregation(kube, admission.namespace, app, aggregation)
    : ({ tls }: Registration) => app.server.setSecureContext(tls);
  await keepRegistered(kube, admission.namespace, (current) => {
    secure(current);
    token = current.token;
  });
  await app.listen(listen);
  return { port: (app.server.address() as AddressInfo).port, close: async () => app.close() };
}
