import { readFileSync } from "node:fs";
import { Histogram, Registry } from "prom-client";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { createLog } from "../../../lib/log.ts";
import { measureLeadership, measureWatches } from "../../../lib/metrics/gauges.ts";
import { histogram } from "../../../lib/metrics/histogram.ts";
import { Metrics } from "../../../lib/metrics/metrics.ts";
import { ROOT } from "../../support/cli.ts";
import { openTls, send } from "../../support/client.ts";
import { crm, egress, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { everyMetric } from "./every-metric.ts";

const samplesIn = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^(?:tidegate_)?(\w\S*) (\S+)$/gm)].map(([, key, value]) => [key, Number(value)]),
  );
const samples = async (metrics) => samplesIn(await metrics.registry.metrics());
const read = (path) => readFileSync(ROOT + path, "utf8");

test("requests and tunnels are counted, and nothing that a sandbox sends adds a series", async () => {
  const metrics = new Metrics();
  const origin = await startOrigin();
  const resources = [
    ...shop(),
    ...crm([{ action: "*", policy: "DENY" }]),
    egress({ allow: [{ host: "*" }], deny: ["*.no.test"] }),
  ];
  const gate = await startGate(resources, {
    metrics,
    origins: { "api.shop.test": origin, "a.test": origin, "mcp.crm.test": origin },
  });
  const series = Object.keys(await samples(metrics));
  const open = [await openTls(gate, "a.test"), await openTls(gate, "api.shop.test")];
  await expect
    .poll(() => samples(metrics))
    .toMatchObject({ 'tunnels_open{mode="spliced"}': 1, 'tunnels_open{mode="intercepted"}': 1, sandboxes: 1 });
  for (const socket of open) socket.destroy();
  await expect
    .poll(() => samples(metrics))
    .toMatchObject({ 'tunnels_open{mode="spliced"}': 0, 'tunnels_open{mode="intercepted"}': 0 });

  await send(gate, "https://api.shop.test/v1/orders/1");
  for (const n of [1, 2, 3]) {
    await send(gate, `http://host-${n}.no.test/${n}`, { method: ["GET", "PUT", "LINK"][n - 1] });
    await send(gate, "https://mcp.crm.test/mcp", {
      method: "POST",
      json: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: `t${n}` } },
    });
  }
  await expect
    .poll(() => samples(metrics))
    .toMatchObject({
      'requests_total{verdict="ALWAYS",reason="allowed"}': 1,
      'requests_total{verdict="DENY",reason="policy_denied"}': 3,
      'requests_total{verdict="none",reason="destination_blocked"}': 3,
      'requests_total{verdict="none",reason="spliced"}': 1,
      'tunnels_total{mode="intercepted"}': 5,
      request_duration_seconds_count: 7,
    });
  expect(Object.keys(await samples(metrics))).toEqual(series);
});

test("a histogram reads as prom-client's own does", async () => {
  const [ours, theirs] = [new Registry(), new Registry()];
  const settings = { name: "wait_seconds", help: "How long.", buckets: [0.005, 0.25, 10] };
  const observe = histogram(ours, settings);
  const reference = new Histogram({ ...settings, registers: [theirs] });
  for (const value of [0, 0.005, 0.0051, 0.25, 3, 10, 11, 1e9]) {
    observe(value);
    reference.observe(value);
  }
  expect(await ours.metrics()).toBe(await theirs.metrics());
  expect(ours.getSingleMetric(settings.name)).toMatchObject({ labelNames: [] });
});

test("log events are counted, and still written", async () => {
  const metrics = new Metrics();
  const written = [];
  const log = metrics.counting(createLog({ write: (line) => written.push(JSON.parse(line)) }));
  const series = Object.keys(await samples(metrics));
  log.warn({ event: "audit_dropped", reason: "queue_full", count: 40 });
  log.warn({ event: "token_refresh_failed", reason: "anything" }, "A message.");
  log.warn({ event: "notification_failed", kind: "slack", owner: "tenant" });
  log.info({ event: "approval_decided", decision: "new", decidedVia: "USER" });
  log.info("No fields.");
  const after = await samples(metrics);
  expect(Object.keys(after)).toEqual(series);
  expect(Object.entries(after).filter(([, value]) => value > 0)).toEqual([
    ['audit_dropped_total{reason="queue_full"}', 40],
    ['notifications_total{event="notification_failed",kind="slack",owner="tenant"}', 1],
    ['token_failures_total{event="token_refresh_failed"}', 1],
  ]);
  expect(written).toHaveLength(5);
  expect(written[1]).toMatchObject({ level: "warn", event: "token_refresh_failed", msg: "A message." });
});

test("only a leader reports faults, and a resource's deadest watch counts", async () => {
  const metrics = new Metrics();
  measureWatches(metrics, { watches: new Set([90_000, 0].map((ms) => ({ resource: "pods", deadMs: () => ms }))) });
  const begin = measureLeadership(metrics);
  expect(await samples(metrics)).toMatchObject({ leader: 0, 'watch_stale_seconds{resource="pods"}': 90 });
  const term = new AbortController();
  const report = begin(term.signal);
  const INVALID = 'configuration_faults{severity="invalid"}';
  for (const scope of ["a", "b", "c"]) report(scope, [{ severity: "invalid" }], scope === "a");
  report("c", [], false);
  expect(await samples(metrics)).toMatchObject({ leader: 1, [INVALID]: 2, configuration_unpublished: 1 });
  term.abort();
  expect(await samples(metrics)).toMatchObject({ leader: 0, [INVALID]: 0, configuration_unpublished: 0 });
});

test("every metric, label and value that an alert or a panel names exists, and the manual lists all", async () => {
  const text = await everyMetric();
  const series = text.split("\n").filter((line) => /^\w/.test(line));
  const { rules } = parse(read("charts/tidegate/alerts.yaml")).groups[0];
  const { panels } = JSON.parse(read("charts/tidegate/dashboards/tidegate.json"));
  const queries = [...rules, ...panels.flatMap(({ targets }) => targets)].map(({ expr }) => expr);
  const WORDS = /^(by|and|or|unless|sum|min|max|rate|increase|absent|time|vector|histogram_quantile)$/;
  for (const query of queries) {
    const groups = [...query.matchAll(/by \((.*?)\)/g)].flatMap(([, labels]) => labels.split(", "));
    const selectors = [...query.replace(/by \(.*?\)|\[.*?\]/g, "").matchAll(/\b([a-z]\w*)(?:\{(.*?)\})?/g)].filter(
      ([, name]) => !WORDS.test(name),
    );
    expect(selectors.length, query).toBeGreaterThan(0);
    for (const [, name, matchers = ""] of selectors) {
      const own = series.filter((line) => line.split(/[{ ]/)[0] === name).join("\n");
      expect(own, name).not.toBe("");
      for (const label of groups.filter((one) => one !== "instance")) expect(own, query).toContain(`${label}="`);
      for (const [, label, values] of matchers.matchAll(/(\w+)[=!~]+"(.*?)"/g))
        for (const value of values.split("|")) expect(own, query).toContain(`${label}="${value}"`);
    }
  }
  const manual = read("docs/reference/metrics.md");
  for (const [, name] of text.matchAll(/^# TYPE (tidegate_\w+)/gm)) expect(manual).toContain(`\`${name}\``);
  for (const { alert } of rules) expect(manual).toContain(`\`${alert}\``);
});
