// Spans, made from a request's finished record.
import { METHODS } from "node:http";
import {
  type Attributes,
  isSpanContextValid,
  type Link,
  ROOT_CONTEXT,
  SpanKind,
  type Tracer as SpanMaker,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { parseTraceParent } from "@opentelemetry/core";
import { type Header, valuesOf } from "../http/headers.ts";
import type { EgressRecord } from "../store/tables/audit.ts";
import type { Tracer } from "./tracer.ts";

/** Named one by one, so that nothing new in a record leaves by accident. `resource` is a piece of a path or a body. */
const ATTRIBUTES: Partial<Record<keyof EgressRecord, string>> = {
  host: "server.address",
  port: "server.port",
  status: "http.response.status_code",
  source: "client.address",
  user: "user.name",
  namespace: "tidegate.namespace",
  sandbox: "tidegate.sandbox",
  targetKind: "tidegate.target.kind",
  target: "tidegate.target.name",
  action: "tidegate.action",
  policy: "tidegate.policy",
  rule: "tidegate.rule",
  reason: "tidegate.reason",
  detail: "tidegate.detail",
  injected: "tidegate.injected",
  via: "tidegate.via",
  lookup: "tidegate.lookup",
  websocket: "tidegate.websocket",
};
const OF_DECISION: typeof ATTRIBUTES = { approval: "tidegate.approval.id", decision: "tidegate.approval.decision" };

const KNOWN_METHODS = new Set(METHODS);
/** A refusal by policy is the gate's work, and no error. */
const FAILURES: unknown[] = ["upstream_error", "internal_error"];

function attributesOf(record: EgressRecord, names: typeof ATTRIBUTES): Attributes {
  const attributes: Attributes = {};
  for (const [field, name] of Object.entries(names))
    attributes[name] = record[field as keyof EgressRecord] as Attributes[string];
  return attributes;
}

/**
 * A sandbox's trace is only linked to. As a parent, it could switch sampling off for itself, or on for a flood, and put
 * spans into anybody's trace.
 */
function linksOf(headers: Header[]): Link[] {
  const [value = "", second] = valuesOf(headers, "traceparent");
  const context = second === undefined && value.length <= 512 && parseTraceParent(value);
  return context && isSpanContextValid(context) ? [{ context: { ...context, isRemote: true } }] : [];
}

interface Wait {
  since: number;
  until: number;
  attributes: Attributes;
}

export function spansFor(maker: SpanMaker): Omit<Tracer, "close"> {
  const waits = new WeakMap<EgressRecord, Wait[]>();

  const ended: Tracer["ended"] = (record, since, headers = []) => {
    const now = performance.now();
    // The process's own clock drifts from the wall's, and stands still while a laptop sleeps.
    const offset = Date.now() - now;
    const method = record.method && KNOWN_METHODS.has(record.method) ? record.method : undefined;
    const name = [method ?? "HTTP", record.target].filter(Boolean).join(" ");
    const options = { kind: SpanKind.SERVER, startTime: since + offset, links: linksOf(headers) };
    const span = maker.startSpan(name, options, ROOT_CONTEXT);
    if (!span.isRecording()) return;
    span.setAttribute("http.request.method", method ?? "_OTHER");
    span.setAttributes(attributesOf(record, ATTRIBUTES)).setAttributes(attributesOf(record, OF_DECISION));
    if (FAILURES.includes(record.reason) || (record.status ?? 0) >= 500) {
      span.setAttribute("error.type", `${FAILURES.includes(record.reason) ? record.reason : record.status}`);
      span.setStatus({ code: SpanStatusCode.ERROR });
    }
    for (const { since, until, attributes } of waits.get(record) ?? []) {
      const inside = trace.setSpan(ROOT_CONTEXT, span);
      maker.startSpan("wait for approval", { startTime: since + offset, attributes }, inside).end(until + offset);
    }
    span.end(now + offset);
  };

  return {
    ended,
    waited(record, since, about, decided) {
      const attributes = { "tidegate.approval.about": about, ...(decided && attributesOf(record, OF_DECISION)) };
      waits.set(record, [...(waits.get(record) ?? []), { since, until: performance.now(), attributes }]);
    },
    intercepted(record) {
      const [first] = waits.get(record) ?? [];
      if (first) ended(record, first.since);
    },
  };
}
