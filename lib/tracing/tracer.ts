// Whether traces are wanted, and what the gate knows of them. Nothing here loads OpenTelemetry.
import type { Header } from "../http/headers.ts";
import type { EgressRecord } from "../store/tables/audit.ts";

/** Times are those of `performance.now()`. */
export interface Tracer {
  /** A request has waited for a decision until now. If `decided`, its record holds that decision. */
  waited(record: EgressRecord, since: number, about: "host" | "action", decided: boolean): void;
  /** A request or tunnel has ended now. `headers` are the sandbox's own. */
  ended(record: EgressRecord, since: number, headers?: Header[]): void;
  /** An intercepted tunnel leaves no record, so it has a span only if it has waited. */
  intercepted(record: EgressRecord): void;
  /** Sends what is left. It never rejects. */
  close(): Promise<void>;
}

const PROTOCOLS = ["http/protobuf", "http/json", "grpc"] as const;

export interface ExportSettings {
  protocol: (typeof PROTOCOLS)[number];
  /** Only says where to. The exporters read the variables themselves. */
  endpoint?: URL;
  hasTimeout: boolean;
}

/** Undefined if no traces are wanted, and a clause if they cannot be sent. It quotes no value, which could hold a key. */
export function exportSettings(env: NodeJS.ProcessEnv): ExportSettings | string | undefined {
  const read = (name: string): string | undefined => env[`OTEL_${name}`]?.trim() || undefined;
  const option = (name: string): string | undefined =>
    read(`EXPORTER_OTLP_TRACES_${name}`) ?? read(`EXPORTER_OTLP_${name}`);
  const text = option("ENDPOINT");
  const named = read("TRACES_EXPORTER")
    ?.toLowerCase()
    .split(/\s*,\s*/);
  if (read("SDK_DISABLED")?.toLowerCase() === "true" || !(named ? named.includes("otlp") : text)) return undefined;

  const protocol = PROTOCOLS.find((any) => any === (option("PROTOCOL")?.toLowerCase() ?? "http/protobuf"));
  if (!protocol) return `the OTLP protocol is none of ${PROTOCOLS.join(", ")}`;
  // An exporter would fall back on localhost.
  const scheme = option("INSECURE")?.toLowerCase() === "true" ? "http" : "https";
  const endpoint = text && URL.parse(protocol === "grpc" && !text.includes("://") ? `${scheme}://${text}` : text);
  if (text && !(endpoint && /^https?:$/.test(endpoint.protocol)))
    return "the OTLP endpoint is no http:// or https:// URL";
  return { protocol, endpoint: endpoint || undefined, hasTimeout: option("TIMEOUT") !== undefined };
}
