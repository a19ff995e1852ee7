import { expect, onTestFinished, test } from "vitest";
import { compileCluster } from "../../../lib/policy/compile/cluster.ts";
import { compileNamespace } from "../../../lib/policy/compile/namespace.ts";
import { excessOf } from "../../../lib/policy/compile/size.ts";
import { Compiler } from "../../../operator/compiler/compiler.ts";

const cluster = compileCluster({ policies: [], secrets: new Map(), internalCidrs: [] }).config;
const app = { kind: "ExternalApp", metadata: { name: "github" }, spec: { provider: "github", enabled: true } };

/** Each misspelt action costs a search of the catalog for what was meant. */
function namespace(name, policyCount) {
  const rules = Array.from({ length: 512 }, (_, index) => ({ action: `misspelt.${index}`, policy: "ASK" }));
  const spec = { targetRef: { kind: "ExternalApp", name: "github" }, rules };
  const policies = Array.from({ length: policyCount }, (_, index) => ({
    kind: "GatedActionPolicy",
    metadata: { name: `p${index}` },
    spec,
  }));
  return { tenant: { name, uid: name, labels: {} }, apps: [app], servers: [], policies, secrets: new Map(), cluster };
}

test("a namespace that compiles for minutes is given up, and another is served meanwhile", async () => {
  const compiler = new Compiler({ quickMs: 300, slowMs: 2000 });
  onTestFinished(() => compiler.close());
  const [ended, slow] = [[], []];
  const greedy = [1, 2].map(() =>
    compiler.compile(namespace("greedy", 2000), () => slow.push("greedy")).catch(({ message }) => ended.push(message)),
  );
  expect(await compiler.compile(namespace("modest", 0))).toMatchObject(compileNamespace(namespace("modest", 0)));
  // On a busy machine the modest one may be taken for slow too. It then has its turn between the two.
  expect(ended.length).toBeLessThan(2);
  await Promise.all(greedy);
  expect(ended).toEqual(Array(2).fill("it takes more than 2 s or 160 MiB to compile"));
  expect(slow).toHaveLength(2);
});

test("policies in Audit mode that take too long to compile are left out, and close nothing", async () => {
  const compiler = new Compiler({ quickMs: 300, slowMs: 2000 });
  onTestFinished(() => compiler.close());
  const input = namespace("greedy", 2000);
  input.policies[0].spec.mode = "Audit";
  const { config, problems } = await compiler.compile(input);
  expect(config).toEqual(compileNamespace(namespace("greedy", 0)).config);
  expect(problems.at(-1)).toMatchObject({ kind: "GatedActionPolicy", reason: "ConfigurationTooLarge" });
});

test("a job whose worker is killed is done by another, and an exception costs no worker", async () => {
  const compiler = new Compiler({ quickMs: 600_000 });
  onTestFinished(() => compiler.close());
  await expect(compiler.compile({ ...namespace("odd", 0), apps: null })).rejects.toThrow("TypeError");
  const [pid] = compiler.pids;
  await compiler.compile(namespace("modest", 0));
  expect(compiler.pids).toEqual([pid]);

  process.kill(pid, "SIGKILL");
  expect(await compiler.compile(namespace("modest", 0))).toMatchObject(compileNamespace(namespace("modest", 0)));
  expect(compiler.pids).not.toContain(pid);
});

test("a large Secret that hundreds of apps share is never written out for each", () => {
  const data = { token: "x".repeat(1_000_000) };
  const secrets = new Map([["shop", { labels: { "tidegate.dev/credential": "true" }, data }]]);
  const credential = { credentials: { secretRef: { name: "shop" } }, auth: { headers: { "X-Key": "{token}" } } };
  const apps = Array.from({ length: 2 }, (_, index) => ({
    ...app,
    metadata: { name: `shop${index}` },
    spec: { provider: "custom", enabled: true, urls: [`https://shop${index}.test/*`], ...credential },
  }));
  const { config } = compileNamespace({ ...namespace("greedy", 0), apps });
  // More than a string can hold.
  const targets = Array(600).fill({ ...config.targets[0], credential: { shared: data } });
  expect(excessOf({ ...config, targets })).toContain("compiles to over 7200 KiB");
  expect(compileNamespace({ ...namespace("greedy", 0), apps, secrets }).config.closed).toContain("too large");
});
