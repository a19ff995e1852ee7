import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { freePort, Part } from "../support/rig/part.ts";
import { STATE } from "./support/chart.ts";
import { helm, replicas } from "./support/kubectl.ts";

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

test("a Prometheus server scrapes every replica, and evaluates the alert rules on what it finds", async () => {
  const folder = mkdtempSync(join(STATE, "prometheus-"));
  const pods = [...(await replicas("operator")), ...(await replicas("dataplane"))];
  const config = {
    global: { scrape_interval: "2s", evaluation_interval: "1s" },
    rule_files: [resolve("charts/tidegate/alerts.yaml")],
    scrape_configs: [
      { job_name: "tidegate", static_configs: [{ targets: pods.map(({ address }) => `${address}:8081`) }] },
    ],
  };
  writeFileSync(join(folder, "config"), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort("127.0.0.1")}`;
  const flags = [
    `--config.file=${folder}/config`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=${address}`,
  ];
  const ready = (output) => output().includes("Server is ready");
  const server = new Part({ id: "prometheus", command: ["prometheus", ...flags], log: join(folder, "log"), ready });
  onTestFinished(() => server.kill());
  await server.start();

  const ask = async (path) => (await (await fetch(`http://${address}/api/v1/${path}`)).json()).data;
  await expect.poll(async () => (await ask("query?query=sum(up)")).result[0]?.value[1]).toBe("4");
  const rules = async () => (await ask("rules")).groups[0].rules;
  expect((await rules()).map(({ health }) => health)).not.toContain("err");
  const raised = async () => (await rules()).filter(({ state }) => state !== "inactive").map(({ name }) => name);
  await expect.poll(raised).not.toContain("TidegateDataPlaneDown");
  await expect.poll(raised).not.toContain("TidegateNoLeader");
});
