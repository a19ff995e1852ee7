// OpenTelemetry's SDK and exporters. They take all else from the usual variables, and nothing is instrumented.
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import type { Socket } from "node:net";
import { hostname } from "node:os";
import { setGlobalErrorHandler } from "@opentelemetry/core";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Route } from "../destination/guard.ts";
import type { Log } from "../log.ts";
import { type Outbound, parentRoute } from "../oauth/provider-fetch.ts";
import { PACKAGE } from "../package.ts";
import { startGrpcRelay, withoutGrpcProxy } from "./grpc-relay.ts";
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

/** The options with which an exporter gets its connections from `dial`. */
interface Detour {
  options: object;
  close(): void;
}

type Dial = (protocol: string) => Promise<Socket>;

function httpDetour(url: URL, dial: Dial): Detour {
  const agent = new (url.protocol === "https:" ? HttpsAgent : HttpAgent)({ keepAlive: true });
  agent.createConnection = (_options, done) => {
    dial("http/1.1").then(
      (socket) => done?.(null, socket),
      (error) => done?.(error, undefined as never),
    );
    return undefined as never;
  };
  return { options: { httpAgentOptions: () => agent }, close: () => agent.destroy() };
}

async function grpcDetour(url: URL, dial: Dial): Promise<Detour> {
  const relay = await startGrpcRelay(url, () => dial("h2"));
  return { options: { url: relay.url }, close: relay.close };
}

/** Asks for each batch which way the collector lies, since the gate's DNS may learn that it is internal. */
async function viaParent(
  create: (options?: object) => SpanExporter,
  outbound: Outbound,
  url: URL,
  protocol: ExportSettings["protocol"],
): Promise<SpanExporter> {
  const { dialer } = outbound;
  let last: Route;
  const dial: Dial = (alpn) =>
    url.protocol === "https:" ? dialer.tls(last, last.via?.host ?? "", [alpn]) : dialer.tcp(last);
  const detour = await (protocol === "grpc" ? grpcDetour : httpDetour)(url, dial);
  const [direct, through] = [create(), create(detour.options)];
  return {
    async export(spans, done) {
      const route = await parentRoute(outbound, url);
      last = route ?? last;
      withoutGrpcProxy(url, () => (route ? through : direct).export(spans, done));
    },
    shutdown: () => Promise.all([direct.shutdown(), through.shutdown()]).then(detour.close),
  };
}

/** `outbound` is given where there is a parent proxy. */
export async function startTracer(settings: ExportSettings, log: Log, outbound?: Outbound): Promise<Tracer> {
  const { protocol, endpoint, hasTimeout } = settings;
  const { OTLPTraceExporter } = await EXPORTERS[protocol]();
  const create = (options?: object): SpanExporter =>
    new OTLPTraceExporter({ timeoutMillis: hasTimeout ? undefined : TIMEOUT_MS, ...options });
  const exporter = outbound && endpoint ? await viaParent(create, outbound, endpoint, protocol) : create();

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
