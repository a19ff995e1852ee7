import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { helm } from "./support/kubectl.ts";

test("the chart wraps the alert rules and the dashboard unchanged", async () => {
  const text = await helm(
    "template tidegate charts/tidegate -n tidegate --set image.repository=x -s templates/alerts.yaml -s templates/dashboard.yaml",
    "--set=prometheusRule.enabled=true,prometheusRule.labels.release=p,dashboard.enabled=true",
    "--set=prometheusRule.without={TidegateNoLeader}",
  );
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const [rule, dashboard] = ["PrometheusRule", "ConfigMap"].map((kind) => objects.find((one) => one.kind === kind));
  const { rules } = parse(readFileSync("charts/tidegate/alerts.yaml", "utf8")).groups[0];
  expect(rule.spec.groups[0].rules).toEqual(rules.filter(({ alert }) => alert !== "TidegateNoLeader"));
  expect([rule.metadata.labels.release, dashboard.metadata.labels.grafana_dashboard]).toEqual(["p", "1"]);
  expect(dashboard.data["tidegate.json"]).toBe(readFileSync("charts/tidegate/dashboards/tidegate.json", "utf8"));
});
