// The page of metrics and alerts, from the registry and the chart's rules.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { Meter } from "../../dataplane/gate/meter.ts";
import { Limits } from "../../dataplane/limits/limits.ts";
import { sizesFor, thisMachine } from "../../dataplane/limits/sizes.ts";
import { measureAuthority, measureLeadership, measureReadiness, measureWatches } from "../../lib/metrics/gauges.ts";
import { Metrics } from "../../lib/metrics/metrics.ts";
import type { Roots } from "../../lib/pki/roots.ts";
import { code, codes, pageHead, table } from "./table.ts";

type Described = Record<"name" | "type" | "help", string> & { labelNames: string[] };
type Alert = Record<"alert" | "expr", string> &
  Record<"labels" | "annotations", Record<string, string>> & { for?: string };

/** The metrics of a process that is both roles. */
export function bothRoles(): Metrics {
  const metrics = new Metrics();
  const sandboxes = { all: () => [], get: () => undefined };
  new Meter(metrics, { sandboxes, limits: new Limits(sizesFor(thisMachine()), sandboxes, metrics) });
  measureReadiness(metrics, () => true);
  measureAuthority(metrics, () => ({ newest: { authority: { notAfter: new Date() } } }) as Roots);
  measureWatches(metrics, { watches: new Set([{ resource: "pods", deadMs: () => 0 }]) });
  measureLeadership(metrics);
  return metrics;
}

export function metricReference(): string {
  const metrics = (bothRoles().registry.getMetricsAsArray() as unknown as Described[])
    .sort((one, other) => (one.name < other.name ? -1 : 1))
    .map(({ name, type, labelNames, help }) => [code(name), type, codes(labelNames), help]);
  const rules: Alert[] = parse(readFileSync("charts/tidegate/alerts.yaml", "utf8")).groups[0].rules;
  const alerts = rules.map(({ alert, labels, annotations, expr, for: wait }) => [
    code(alert),
    labels.severity ?? "",
    `${annotations.summary} ${annotations.description}`,
    code(expr.replace(/\s+/g, " ").trim()) + (wait ? ` for ${wait}` : ""),
  ]);
  return [
    pageHead("Metrics and alerts", "the metrics' registry and charts/tidegate/alerts.yaml"),
    "[Monitoring](../guides/monitoring.md) says how to collect them. Node's `process_*` and `nodejs_*` metrics are served too.\n",
    "## Metrics\n",
    table(["Metric", "Type", "Labels", "Meaning"], metrics),
    "## Alerts\n",
    table(["Alert", "Severity", "Meaning", "Fires on"], alerts),
  ].join("\n");
}
