// One process's metrics. Any pod that is no sandbox can read them, so no label names a tenant, a user or a host.

import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { Log } from "../log.ts";
import { DECIDED_VIA } from "../store/tables/approvals.ts";

interface Counted {
  name: string;
  help: string;
  /** The log events that count. */
  events: string[];
  /** For each label, the field that it is read from and every value that it may have. */
  labels?: Record<string, [field: string, values: string[]]>;
  /** The field that says how many; one if absent. */
  amount?: string;
}

const FAILURES = [
  ...["api_error", "change_failed", "database_error", "gate_failed", "renewal_failed", "watch_failed"],
  ...["address_contested", "identity_changed", "configuration_ignored", "config_rejected", "compile_failed"],
];
const REFRESH_FAILURES = ["token_refresh_failed", "token_mint_failed", "token_unsaved"];
const DELIVERIES = ["notification_sent", "notification_failed", "notification_abandoned"];

/** Whatever is worth counting is worth a log line, so these counters read the log, and cannot disagree with it. */
const COUNTED: Counted[] = [
  { name: "approvals_requested_total", help: "Approvals that were opened.", events: ["approval_requested"] },
  {
    name: "approval_decisions_total",
    help: "Approvals that were decided, by the decision and by what made it. Sum over both roles.",
    events: ["approval_decided"],
    labels: {
      decision: ["decision", ["APPROVED", "REJECTED", "EXPIRED"]],
      via: ["decidedVia", [...DECIDED_VIA]],
    },
  },
  {
    name: "audit_dropped_total",
    help: "Records that never reached the audit table.",
    events: ["audit_dropped"],
    labels: { reason: ["reason", ["queue_full", "too_many_refusals", "shutdown"]] },
    amount: "count",
  },
  {
    name: "notifications_total",
    help: "Attempts to notify that succeeded or failed, and notifications that were given up.",
    events: DELIVERIES,
    labels: {
      event: ["event", DELIVERIES],
      kind: ["kind", ["webhook", "slack"]],
      owner: ["owner", ["platform", "tenant"]],
    },
  },
  {
    name: "token_failures_total",
    help: "Tokens that could not be refreshed, minted or saved.",
    events: REFRESH_FAILURES,
    labels: { event: ["event", REFRESH_FAILURES] },
  },
  {
    name: "failures_total",
    help: "Failures of Tidegate and of what it depends on, by their log event.",
    events: FAILURES,
    labels: { event: ["event", FAILURES] },
  },
];

type Line = Record<string, unknown>;
type Labels = Record<string, string>;
export type Samples = [Labels, number][];

export class Metrics {
  readonly registry = new Registry();
  readonly #counters = new Map<unknown, (line: Line) => void>();

  /** Whether labels may name namespaces, users and sandboxes. */
  readonly namesTenants: boolean;

  constructor({ metricsByTenant = false }: { metricsByTenant?: boolean } = {}) {
    this.namesTenants = metricsByTenant;
    for (const counted of COUNTED) this.#count(counted);
  }

  /** Adds the figures of Node and of the process. */
  withProcess(): this {
    collectDefaultMetrics({ register: this.registry });
    return this;
  }

  /** A log that writes to `log`, and counts what it writes. */
  counting(log: Log): Log {
    const count = (line: Line): Line => {
      this.#counters.get(line.event)?.(line);
      return line;
    };
    return log.child({}, { formatters: { log: (line) => count(line as Line) } });
  }

  /** A gauge that is read at each scrape. */
  gauge(name: string, help: string, read: () => number | Samples, labelNames: string[] = []): void {
    new Gauge({
      name: `tidegate_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect(): void {
        const samples = read();
        this.reset();
        if (typeof samples === "number") this.set(samples);
        else for (const [labels, value] of samples) this.set(labels, value);
      },
    });
  }

  #count({ name, help, events, labels = {}, amount }: Counted): void {
    const sources = Object.entries(labels);
    const labelNames = Object.keys(labels);
    const counter = new Counter({ name: `tidegate_${name}`, help, labelNames, registers: [this.registry] });
    // Prometheus sees no increase in a series' first sample, so each starts at zero.
    const series = sources.reduce<Labels[]>(
      (known, [label, [, values]]) => known.flatMap((one) => values.map((value) => ({ ...one, [label]: value }))),
      [{}],
    );
    for (const one of series) counter.inc(one, 0);
    const count = (line: Line): void => {
      const own = series.find((one) => sources.every(([label, [field]]) => one[label] === line[field]));
      if (own) counter.inc(own, amount ? Number(line[amount]) : 1);
    };
    for (const event of events) this.#counters.set(event, count);
  }
}
