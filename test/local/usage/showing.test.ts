import { expect, test } from "vitest";
import { Activity } from "../../../cli/summary/activity.ts";
import { summaryOf } from "../../../cli/summary/summary.ts";
import { AuditWriter } from "../../../lib/audit/audit-writer.ts";
import { Metrics } from "../../../lib/metrics/metrics.ts";
import { tidegate } from "../../support/cli.ts";
import { send } from "../../support/client.ts";
import { compile } from "../../support/gate.ts";
import { ANSWERS, recordAfter, USED } from "../../support/models.ts";
import { startVendors, vendor } from "../../support/vendors.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();
const call = (fields) => ({
  ...{ event: "egress_allow", reason: "allowed", namespace: "team-a", sandbox: "agent", user: "ada" },
  ...{ host: "api.llm.test", target: "llm", action: "chat", tokens: USED, model: "m-1", ...fields },
});

test("the API and the command line sum tokens up by sandbox, user and model", async () => {
  const w = await createWorld(backend());
  const writer = new AuditWriter(w.store);
  const unreported = { tokens: undefined, model: undefined, estimatedTokens: 50 };
  for (const fields of [{}, {}, { sandbox: "b", user: "lin" }, unreported, { tokens: undefined, sandbox: "c" }])
    writer.audit(call(fields), w.tenants[0].uid);
  writer.audit(call({}), w.tenants[1].uid);
  await writer.close();
  const totals = async (query) => (await w.api("GET", `audit/tokens?${query}`)).body.items;
  const lins = { sandbox: "b", user: "lin", model: "m-1", ...USED, estimated: 0 };
  expect(await totals("")).toEqual([
    { sandbox: "agent", user: "ada", model: "m-1", input: 200, cached: 2000, output: 40, estimated: 0 },
    lins,
    { sandbox: "agent", user: "ada", model: null, input: 0, cached: 0, output: 0, estimated: 50 },
  ]);
  expect(await totals("user=lin")).toEqual([lins]);
  expect((await w.api("GET", "audit?user=lin")).body.items).toMatchObject([{ tokens: USED, model: "m-1" }]);
  const { stdout } = await tidegate(["audit", "--tokens", "-n", "team-a"], {
    env: { TIDEGATE_API: w.url, TIDEGATE_TOKEN: "ada" },
  });
  expect(stdout).toMatch(/^team-a\/agent +ada +m-1 +200 +2,000 +40 +0$/m);
});

test("a run's summary has them by model", () => {
  const activity = new Activity();
  for (const model of ["m-1", "m-2", "m-2"]) activity.note(call({ model }));
  const { cluster, namespaces } = compile([]);
  const summary = (json) => summaryOf(activity, { cluster, config: namespaces[0] }, json);
  expect(summary()).toMatch(/Tokens +m-2: 200 input, 2,000 cached, 40 output\n +m-1: 100 input/);
  expect(JSON.parse(summary(true)).tokens[1]).toEqual({ model: "m-1", ...USED });
});

test.for([false, true])("the metrics have few names of models, and tenants' only on request: %s", async (named) => {
  const metrics = new Metrics({ metricsByTenant: named });
  const answer = ({ body }, response) => response.end(JSON.stringify({ ...ANSWERS.chat.json, ...JSON.parse(body) }));
  const { gate } = await startVendors(vendor("openai"), answer, { metrics });
  const models = ['x"} 1\nforged', "ft:m-0:acme:secret", ...Array.from({ length: 12 }, (_, n) => `m-${n}`)];
  for (const model of models) await send(gate, ANSWERS.chat.url, { method: "POST", json: { model } });
  await recordAfter(gate, models.length - 1);
  const series = (await metrics.registry.metrics()).match(/^tidegate_model_tokens_total\{kind="output".*/gm);
  const owner = named ? ',tenant="team-a",user="ada@example.com",sandbox="agent"' : "";
  expect(series).toHaveLength(11);
  expect(series.slice(0, 2)).toEqual([
    `tidegate_model_tokens_total{kind="output",model="other"${owner}} 80`,
    `tidegate_model_tokens_total{kind="output",model="ft:m-0"${owner}} 20`,
  ]);
});
