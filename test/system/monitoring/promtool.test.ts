import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { everyMetric } from "../../local/metrics/every-metric.ts";
import { folderWith, ROOT } from "../../support/cli.ts";

const ALERTS = `${ROOT}charts/tidegate/alerts.yaml`;
const { rules } = parse(readFileSync(ALERTS, "utf8")).groups[0];

function promtool(args, { files, input } = {}) {
  const { error, status, stdout, stderr } = spawnSync("promtool", args, {
    cwd: folderWith(files),
    input,
    encoding: "utf8",
  });
  if (error) throw new Error("promtool is not installed; run hack/install-system-packages.", { cause: error });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

test("Tidegate's own metrics follow Prometheus's conventions", async () => {
  const own = (await everyMetric()).split("\n").filter((line) => /^(# \w+ )?tidegate_/.test(line));
  expect(own.length).toBeGreaterThan(100);
  promtool(["check", "metrics"], { input: `${own.join("\n")}\n` });
});

test("the alerts and the dashboard's queries are valid", () => {
  const { panels } = JSON.parse(readFileSync(`${ROOT}charts/tidegate/dashboards/tidegate.json`, "utf8"));
  const queries = panels.flatMap(({ targets }) => targets);
  const records = queries.map(({ expr }, n) => ({
    record: `panel:q${n}`,
    expr: expr.replaceAll("$__rate_interval", "5m"),
  }));
  const files = { "panels.yaml": stringify({ groups: [{ name: "panels", rules: records }] }) };
  const output = promtool(["check", "rules", ALERTS, "panels.yaml"], { files });
  expect(output.match(/\d+(?= rules found)/g).map(Number)).toEqual([rules.length, queries.length]);
});

const steady = (value) => `${value}+0x50`;
const RISING = "0+5x50";
const PLATFORM = 'tidegate_notifications_total{owner="platform",kind="slack",event="notification_';

/** A gate at work, with the troubles that need nobody. */
const HEALTHY = {
  'tidegate_ready{instance="dataplane"}': steady(1),
  'tidegate_sandboxes{instance="dataplane"}': steady(3),
  'tidegate_ready{instance="operator"}': steady(1),
  tidegate_leader: steady(1),
  tidegate_ca_expiry_timestamp_seconds: steady(30 * 86400),
  'tidegate_requests_total{reason="policy_denied"}': RISING,
  'tidegate_configuration_faults{severity="notice"}': steady(2),
  'tidegate_approval_decisions_total{via="USER"}': "0+2x50",
  'tidegate_approval_decisions_total{via="TIMEOUT"}': "0+1x50",
  'tidegate_notifications_total{owner="tenant",kind="webhook",event="notification_failed"}': RISING,
  [`${PLATFORM}failed"}`]: RISING,
  [`${PLATFORM}sent"}`]: RISING,
  'nodejs_eventloop_lag_p99_seconds{instance="another-product"}': steady(1),
};

const TROUBLES = {
  "": {},
  DataPlaneDown: { 'tidegate_ready{instance="dataplane"}': steady(0) },
  NoLeader: { tidegate_leader: steady(0) },
  InternalErrors: { 'tidegate_requests_total{reason="internal_error"}': RISING },
  WatchStale: { 'tidegate_watch_stale_seconds{resource="pods"}': "0+60x50" },
  DatabaseErrors: { 'tidegate_failures_total{event="database_error"}': RISING },
  AddressContested: { 'tidegate_failures_total{event="address_contested"}': RISING },
  AuditDropped: { 'tidegate_audit_dropped_total{reason="queue_full"}': RISING },
  NotificationsFailing: { [`${PLATFORM}sent"}`]: steady(7) },
  TokenFailures: { 'tidegate_token_failures_total{event="token_mint_failed"}': RISING },
  ApprovalsExpiring: { 'tidegate_approval_decisions_total{via="TIMEOUT"}': RISING },
  ConfigurationUnpublished: { tidegate_configuration_unpublished: steady(1) },
  ConfigurationFaults: { 'tidegate_configuration_faults{severity="invalid"}': steady(1) },
  CAExpiring: { tidegate_ca_expiry_timestamp_seconds: steady(10 * 86400) },
  "CAExpiring CAEnding": { tidegate_ca_expiry_timestamp_seconds: steady(86400) },
  DataPlaneSlow: { 'nodejs_eventloop_lag_p99_seconds{instance="dataplane"}': steady(1) },
};

test("each alert fires for its own trouble and for no other", () => {
  const namesIn = (key) => key.split(" ").flatMap((name) => (name ? `Tidegate${name}` : []));
  expect(new Set(Object.keys(TROUBLES).flatMap(namesIn))).toEqual(new Set(rules.map(({ alert }) => alert)));
  const tests = Object.entries(TROUBLES).map(([name, trouble]) => ({
    name,
    interval: "1m",
    input_series: Object.entries({ ...HEALTHY, ...trouble }).map(([series, values]) => ({ series, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: "45m",
        exp_samples: namesIn(name).map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
      },
    ],
  }));
  promtool(["test", "rules", "tests.yaml"], { files: { "tests.yaml": stringify({ rule_files: [ALERTS], tests }) } });
});
