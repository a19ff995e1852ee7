import { createOutbound } from "../dataplane/relay/dial.ts";
import type { Parent } from "../lib/destination/parent.ts";
import type { Log } from "../lib/log.ts";
import { exportSettings, type Tracer } from "../lib/tracing/tracer.ts";

export interface TracingContext {
  log: Log;
  upstreamCa: string[];
  parent?: Parent;
}

/** The variables may be meant for another program, so a fault in them does not keep the gate from starting. */
export async function tracerOf(
  env: NodeJS.ProcessEnv,
  { log, upstreamCa, parent }: TracingContext,
): Promise<Tracer | undefined> {
  const settings = exportSettings(env);
  if (typeof settings === "string") log.warn({ event: "traces_off" }, `No traces are sent, because ${settings}.`);
  if (typeof settings !== "object") return undefined;
  const { startTracer } = await import("../lib/tracing/otlp.ts");
  const outbound = parent && createOutbound(upstreamCa, parent);
  return startTracer(settings, log, outbound);
}
