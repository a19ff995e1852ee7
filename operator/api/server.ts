import type { RequestListener } from "node:http";
import { type AddressInfo, isIP } from "node:net";
import { Server as TlsServer } from "node:tls";
import { fastifyCookie } from "@fastify/cookie";
import { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from "fastify";
import type { Endpoint } from "../../lib/endpoint.ts";
import type { Metrics } from "../../lib/metrics/metrics.ts";
import type { OidcOptions } from "../../lib/sign-in/oidc.ts";
import { DiskFull } from "../../lib/store/database-down.ts";
import type { ToolMemory } from "../../lib/tools/memory.ts";
import { authorize, identify, secretOf } from "./access.ts";
import { checkHost, SECURITY_HEADERS } from "./browser.ts";
import { ApiError, describeInvalid, refusalFor, sendError } from "./errors.ts";
import { storageQuota } from "./limits/quota.ts";
import { RequestTurns, USUAL_BODY_BYTES } from "./limits/turns.ts";
import { describeApi } from "./openapi.ts";
import { approvalRoutes } from "./routes/approvals.ts";
import { allAuditRoutes, auditRoutes } from "./routes/audit.ts";
import { clientDocumentRoute, connectRoutes } from "./routes/connect.ts";
import { credentialRoutes } from "./routes/credentials.ts";
import { allEventRoutes, type EventOptions, eventRoutes } from "./routes/events.ts";
import { type Explain, explanationRoutes } from "./routes/explanations.ts";
import { grantRoutes } from "./routes/grants.ts";
import { injectRoutes } from "./routes/inject.ts";
import { tokenLinkRoutes, userLinkRoutes } from "./routes/links.ts";
import { meRoutes } from "./routes/me.ts";
import { pageRoutes } from "./routes/pages.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { signInRoutes } from "./routes/sign-in.ts";
import { stopRoutes } from "./routes/stops.ts";
import { suggestionRoutes } from "./routes/suggestions.ts";
import { targetRoutes } from "./routes/targets.ts";
import type { UserOptions } from "./routes/user-target.ts";
import { vouched } from "./vouched.ts";

/**
 * @limit api :: A TLS handshake; a whole request; silence :: {TIMEOUTS_MS.handshake}; {TIMEOUTS_MS.request};
 * {TIMEOUTS_MS.silence} :: The connection closes
 */
const TIMEOUTS_MS = { handshake: 10_000, request: 30_000, silence: 60_000 };

export interface Tls {
  cert: string;
  key: string;
}

export interface ApiOptions extends EventOptions, UserOptions {
  listen: Endpoint;
  oidc?: OidcOptions;
  tls?: Tls;
  explain?: Explain;
  /** If given, /healthz and /readyz are served on this port. */
  ready?: () => boolean;
  /** If given with `ready`, so is /metrics. */
  metrics?: Metrics;
  /** How much a namespace may store. */
  quotaBytes?: number;
  /** Where MCP tools are remembered, if not in the store. */
  tools?: ToolMemory;
}

export interface Api {
  address: Endpoint;
  /** Serves a request that another listener has taken. */
  serve: RequestListener;
  /** Renews the certificate of an API that was started with one. */
  setTls(tls: Tls): void;
  close(): Promise<void>;
}

export async function startApi(options: ApiOptions): Promise<Api> {
  const { listen, store, ready } = options;
  const app = createServer(options);
  const turns = new RequestTurns(app);
  const makeRoom = storageQuota(store.db, options.quotaBytes);
  app.addHook("onRequest", async (request, reply) => {
    reply.headers(SECURITY_HEADERS);
    // The Kubernetes API server says whom it heard from.
    const relayed = vouched.has(request.raw)
      ? String(request.headers["x-forwarded-for"]).split(/, */).filter(isIP)
      : [];
    if ([request.socket.remoteAddress ?? "", ...relayed].some((address) => options.sandboxes.sendsFrom(address)))
      throw new ApiError("forbidden", "Sandboxes may not use Tidegate's API, with any token.");
    checkHost(options, request);
  });
  app.register(fastifyCookie);
  await describeApi(app);

  // The hooks run before a body is read.
  async function authenticated(routes: FastifyInstance): Promise<void> {
    routes.addHook("onRequest", async (request) => {
      request.caller = await turns.admit(request, secretOf(options, request), () => identify(options, request));
    });
    meRoutes(routes, options);
    tokenLinkRoutes(routes, options);
    allEventRoutes(routes, options);
    allAuditRoutes(routes, store);
    routes.register(authorized, { prefix: "/namespaces/:namespace" });
  }

  async function authorized(routes: FastifyInstance): Promise<void> {
    routes.addHook("onRequest", async (request) => {
      Object.assign(request, await turns.during(request, () => authorize(options, request, request.caller)));
    });
    routes.addHook("preHandler", async (request) => {
      const { stores } = request.routeOptions.config;
      if (stores && !onlyDeletes(request)) await turns.during(request, () => makeRoom(request.tenant, stores));
    });
    approvalRoutes(routes, store, options.tools);
    grantRoutes(routes, store);
    sessionRoutes(routes, store);
    eventRoutes(routes, options);
    userLinkRoutes(routes, options);
    credentialRoutes(routes, options);
    connectRoutes(routes, options);
    targetRoutes(routes, options.configOf, () => options.sandboxes.cluster());
    explanationRoutes(routes, options);
    injectRoutes(routes, store, options.sandboxes);
    stopRoutes(routes, store, options.sandboxes);
    auditRoutes(routes, store);
    suggestionRoutes(routes, options);
  }

  if (ready) healthRoutes(app, ready, options.metrics);
  app.register(authenticated, { prefix: "/v1" });
  app.register(async (routes) => signInRoutes(routes, options), { prefix: "/auth" });
  clientDocumentRoute(app, options);
  pageRoutes(app);
  await app.listen({ host: listen.host, port: listen.port });
  const { address, port } = app.server.address() as AddressInfo;
  return {
    address: { host: address, port },
    serve: app.routing,
    setTls(tls): void {
      if (!(app.server instanceof TlsServer)) throw new Error("The API was started without TLS.");
      app.server.setSecureContext(tls);
    },
    close: async () => app.close(),
  };
}

function healthRoutes(app: FastifyInstance, ready: () => boolean, metrics?: Metrics): void {
  const registry = metrics?.registry;
  if (registry)
    app.get("/metrics", async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()));
  app.get("/healthz", async () => "ok\n");
  app.get("/readyz", async () => {
    if (!ready()) throw new ApiError("unavailable", "Tidegate is not ready.");
    return "ok\n";
  });
}

function onlyDeletes({ method, body }: FastifyRequest): boolean {
  return method === "PATCH" && Object.values(body ?? {}).every((entry) => entry === null);
}

function createServer({ store, tls }: ApiOptions): FastifyInstance {
  function answerError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
    const refusal = refusalFor(error, request);
    if (!refusal) store.log.error({ event: "api_error", route: request.routeOptions.url, reason: error.message });
    const why = error instanceof DiskFull ? error.message : "Tidegate cannot answer now; its log says why. Try again.";
    sendError(reply, refusal ?? new ApiError("unavailable", why));
  }

  const app = fastify({
    https: tls ? { ...tls, handshakeTimeout: TIMEOUTS_MS.handshake } : null,
    bodyLimit: USUAL_BODY_BYTES,
    requestTimeout: TIMEOUTS_MS.request,
    // With no byte in either direction, as when a client has stopped reading.
    connectionTimeout: TIMEOUTS_MS.silence,
    routerOptions: { maxParamLength: 1024 },
    exposeHeadRoutes: false,
    // Event streams never end by themselves, and every write is safe to repeat.
    forceCloseConnections: true,
    ajv: { customOptions: { coerceTypes: false, removeAdditional: false, verbose: true } },
    schemaErrorFormatter: describeInvalid,
    frameworkErrors: answerError,
  });
  app.decorateRequest("caller");
  app.decorateRequest("tenant");
  app.decorateRequest("only");
  app.setErrorHandler(answerError);

  // Many clients send a Content-Type with every request, also with those that have no body.
  const parseJson = app.getDefaultJsonParser("error", "error");
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>("application/json", { parseAs: "string" }, (request, body, done) =>
    body === "" ? done(null) : parseJson(request, body, done),
  );
  return app;
}
