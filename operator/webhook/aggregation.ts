// The aggregated API shares the webhooks' port, which the API server can reach already.
import { constants } from "node:crypto";
import type { Server } from "node:https";
import type { Socket } from "node:net";
import type { FastifyInstance } from "fastify";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { CONFIG_MAPS, type KubeObject } from "../../lib/kube/objects.ts";
import type { RolePods } from "../../lib/kube/replica-pods.ts";
import { type AggregatedOptions, aggregated } from "../api/aggregated.ts";
import { FRONT_PROXY_CONFIG, type FrontProxy, frontProxyIn } from "../api/front-proxy.ts";
import { keepApiService } from "./api-service.ts";
import type { Registration } from "./registration.ts";

export interface Aggregation extends AggregatedOptions {
  pods: RolePods;
}

/** Returns the function that takes the listener's certificate. */
export function serveAggregation(
  kube: Kube,
  namespace: string,
  app: FastifyInstance<Server>,
  options: Aggregation,
): (current: Registration) => void {
  const config = new Informer<KubeObject & { data?: Record<string, string> }>(kube, CONFIG_MAPS, FRONT_PROXY_CONFIG);
  const register = keepApiService(kube, namespace, options.pods);
  const serve = aggregated(options);
  let registration: Registration | undefined;
  let proxy: FrontProxy | undefined;

  function secure(): void {
    if (!registration) return;
    proxy = frontProxyIn(config.get(FRONT_PROXY_CONFIG.name)?.data);
    app.server.setSecureContext({
      ...registration.tls,
      // Without a list, Node would trust the public roots. Kubernetes' CA may be an intermediate one.
      ca: proxy?.ca ?? [],
      allowPartialTrustChain: true,
      // A socket stays authorized through a second handshake, which could bring a forged certificate with any name.
      secureOptions: constants.SSL_OP_NO_RENEGOTIATION,
    });
    register(proxy && registration.bundle);
  }

  const open = new Set<Socket>();
  app.addHook("onRequest", async ({ raw, socket }, reply) => {
    if (!raw.url?.startsWith("/apis/")) return;
    // With a connection kept, the API server would go on calling a replica that is stopping.
    reply.hijack().raw.setHeader("connection", "close");
    open.add(socket.once("close", () => open.delete(socket)));
    serve(raw, reply.raw, proxy);
  });
  // Event streams never end by themselves.
  app.addHook("preClose", async () => {
    for (const socket of open) socket.destroy();
  });

  config.onChange(secure);
  return (current) => {
    registration = current;
    secure();
  };
}
