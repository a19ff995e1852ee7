// OpenTelemetry's SDK and exporters. They take all else from the usual variables, and nothing is instrumented.
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { hostname } from "node:os";
import { setGlobalErrorHandler } from "@opentelemetry/core";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Route } from "../destination/guard.ts";
import type { Log } from "../log.ts";
import { type Outbound, parentRoute } from "../oauth/provider-fetch.ts";
import { PACKAGE } from "../package.ts";
import { spansFor } from "./spans.ts";
import type { ExportSettings, Tracer } from "./tracer.ts";

/** The last batch holds up the end of `run`, so a collector that is down gets less than the usual ten seconds. */
const TIMEOUT_MS = 3000;
const COMPLAIN_EVERY_MS = 60_000;
/** An MCP tool's name is the sandbox's own text. */
const MAX_VALUE_LENGTH = 256;

const EXPORTERS = {
  "http/protobuf": () => import("@opentelemetry/exporter-trace-otlp-proto"),
  "http/json": () => import("@opentelemetry/exporter-trace-otlp-http"),
  grpc: () => import("@opentelemetry/exporter-trace-otlp-grpc"),
};

/** Asks for each batch which way the collector lies, since the gate's DNS may learn that it is internal. */
function viaParent(create: (options?: object) => SpanExporter, outbound: Outbound, url: URL): SpanExporter {
  const secure = url.protocol === "https:";
  const agent = new (secure ? HttpsAgent : HttpAgent)({ keepAlive: true });
  let last: Route;
  agent.createConnection = (_options, done) => {
    const { dialer } = outbound;
    (secure ? dialer.tls(last, last.via?.host ?? "", ["http/1.1"]) : dialer.tcp(last)).then(
      (socket) => done?.(null, socket),
      (error) => done?.(error, undefined as never),
    );
    return undefined as never;
  };
  const [direct, through] = [create(), create({ httpAgentOptions: () => agent })];
  return {
    async export(spans, done) {
      const route = await parentRoute(outbound, url);
      last = route ?? last;
      (route ? through : direct).export(spans, done);
    },
    shutdown: () => Promise.all([direct.shutdown(), through.shutdown()]).then(() => agent.destroy()),
  };
}

/** `outbound` is given where there is a parent proxy. */
export async function startTracer(settings: ExportSettings, log: Log, outbound?: Outbound): Promise<Tracer> {
  const { protocol, endpoint, hasTimeout } = settings;
  const { OTLPTraceExporter } = await EXPORTERS[protocol]();
  const create = (options?: object): SpanExporter =>
    new OTLPTraceExporter({ timeoutMillis: hasTimeout ? undefined : TIMEOUT_MS, ...options });
  const exporter = outbound && endpoint && protocol !== "grpc" ? viaParent(create, outbound, endpoint) : create();

  let complained = Number.NEGATIVE_INFINITY;
  // Only the code, since a message may quote the collector's answer, and that the headers.
  function complain(error: unknown): void {
    if (performance.now() - complained < COMPLAIN_EVERY_MS) return;
    complained = performance.now();
    const code = `${(error as { code?: unknown }).code ?? "failed"}`;
    log.warn({ event: "traces_failed", code }, `Traces did not reach the OTLP endpoint (${code}).`);
  }
  setGlobalErrorHandler(complain);

  const own = { "service.name": "tidegate", "service.version": PACKAGE.version, "host.name": hostname() };
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes(own))
      .merge(detectResources({ detectors: [envDetector] })),
    spanLimits: { attributeValueLengthLimit: MAX_VALUE_LENGTH },
    spanProcessors: [new BatchSpanProcessor(exporter)],
  });
  return {
    ...spansFor(provider.getTracer("tidegate", PACKAGE.version)),
    close: () => provider.shutdown().catch(complain),
  };
}
