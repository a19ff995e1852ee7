import { closeSync, mkdirSync, openSync, renameSync, rmSync, symlinkSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startUp } from "../../support/cli.ts";
import { clientOf, ORDER, SHOP, sourced, startShop, through } from "./shop.ts";

const FREEZE = `apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata: {name: freeze}
spec:
  targetRef: {kind: ExternalApp, name: shop}
  rules:
    - policy: DENY
      action: orders.delete
    - policy: DENY
      action: orders.*
`;

/** Makes a change, and resolves to the line that the gate logs about it. */
async function after(gate, event, change) {
  const before = gate.events(event).length;
  change();
  await expect.poll(() => gate.events(event).length).toBeGreaterThan(before);
  return gate.events(event).at(-1).msg;
}

test("up follows new, renamed, relinked and deleted files, and no bad save opens the gate", async () => {
  const { manifests, state, args, env } = await startShop();
  const gate = await startUp([...args, "--state", state], { env });
  const path = (name) => join(manifests, name);
  const read = async () => (await clientOf(state)(ORDER)).error ?? "allowed";
  const reloaded = (change) => after(gate, "config_reloaded", change).then(read);

  expect(await reloaded(() => writeFileSync(path("freeze.yaml"), FREEZE))).toBe("policy_denied");

  for (const [text, why] of [
    ["", "holds no resource any more"],
    ["# The freeze\n", "holds no resource any more"],
    [FREEZE.slice(0, -3), "cut off in the middle"],
    [FREEZE.replace("rules:", "rules: ["), "not valid YAML"],
    [FREEZE.replace("GatedActionPolicy", "GatedActionPolicyy"), "freeze.yaml:2"],
    [Buffer.from([0xff, 0xfe]), "not UTF-8"],
  ]) {
    expect(await after(gate, "config_rejected", () => writeFileSync(path("freeze.yaml"), text))).toContain(why);
    expect(await read()).toBe("policy_denied");
  }

  const moved = () => writeFileSync(path("shop.yaml"), SHOP.replace("spec:", "spec:\n  provider: github"));
  await reloaded(() => writeFileSync(path("freeze.yaml"), FREEZE));
  expect(await after(gate, "config_rejected", moved)).toContain(
    "provider of the ExternalApp default/shop is immutable",
  );
  await reloaded(() => writeFileSync(path("shop.yaml"), SHOP));

  // Its first rule alone is valid, and would allow reads.
  const cut = FREEZE.lastIndexOf("    - policy");
  const writer = openSync(path("freeze.yaml"), "w");
  expect(await after(gate, "config_unfinished", () => writeSync(writer, FREEZE.slice(0, cut)))).toContain(
    "freeze.yaml",
  );
  expect(await read()).toBe("policy_denied");
  writeSync(writer, `${FREEZE.slice(cut)}# Whole again\n`);
  expect(await reloaded(() => closeSync(writer))).toBe("policy_denied");

  const saveByRename = (text) => () => {
    writeFileSync(path(".freeze.yaml.tmp"), text);
    renameSync(path(".freeze.yaml.tmp"), path("freeze.yaml"));
  };
  expect(await reloaded(saveByRename(FREEZE.replace("orders.*", "orders.refund")))).toBe("allowed");
  expect(await reloaded(saveByRename(FREEZE.replace("orders.*", "orders.misspelt")))).toBe("policy_denied");
  expect(gate.events("config_problem")[0]).toMatchObject({ level: "error", file: path("freeze.yaml"), line: 10 });
  expect(await reloaded(() => rmSync(path("freeze.yaml")))).toBe("allowed");

  const mount = (version, text) => {
    mkdirSync(path(version));
    writeFileSync(path(`${version}/freeze.yaml`), text);
    symlinkSync(version, path("..data_tmp"));
    renameSync(path("..data_tmp"), path("..data"));
  };
  mount("..1", FREEZE);
  expect(await reloaded(() => symlinkSync("..data/freeze.yaml", path("freeze.yaml")))).toBe("policy_denied");
  expect(await reloaded(() => mount("..2", FREEZE.replace("orders.*", "orders.refund")))).toBe("allowed");

  await reloaded(() => writeFileSync(path("shop.yaml"), SHOP.replace("[SHOP_TOKEN]", "[SHOP_KEY]")));
  expect(sourced(state).SHOP_KEY).toBe("replaced_by_egress_proxy");
});

test("Pods are the sandboxes, with their namespaces' labels, until they are removed", async () => {
  const pod = (name, namespace, address) =>
    `apiVersion: v1\nkind: Pod\nmetadata: {name: ${name}, namespace: ${namespace}, annotations: {tidegate.dev/user: ${name}}}\nstatus: {podIP: "${address}"}\n`;
  const egress = `apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata: {name: gold}
spec:
  namespaceSelector: {matchLabels: {tier: gold, kubernetes.io/metadata.name: default}}
  allow: [{host: api.shop.test}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: gold}}}
`;
  const files = { "shop.yaml": SHOP, "egress.yaml": egress, "pod.yaml": pod("ada", "default", "127.0.0.1") };
  const { shop, manifests, state, args, env } = await startShop(files);
  const gate = await startUp([...args, "--state", state], { env });
  const refusal = async (change) => {
    await after(gate, "config_reloaded", change);
    await after(gate, "egress_block", () => through(gate.ready, ORDER));
    return gate.events("egress_block").at(-1);
  };

  expect(await through(gate.ready, ORDER)).toMatchObject({ status: 200 });
  await expect.poll(() => gate.events("egress_allow")).toMatchObject([{ sandbox: "ada", user: "ada" }]);
  const file = join(manifests, "pod.yaml");
  expect(await refusal(() => writeFileSync(file, pod("bo", "other", "127.0.0.1")))).toMatchObject({
    namespace: "other",
    status: 403,
  });
  expect(JSON.stringify(await refusal(() => rmSync(file)))).toContain("unidentified_sandbox");
  expect(shop.done).toHaveLength(1);
});
