// A reload applies whatever `compileManifests` returns, and keeps the configuration before if it throws.
import { expect, test } from "vitest";
import { compileManifests } from "../../../cli/manifests/compile.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { send } from "../../support/client.ts";
import { egress, policy, resource, shop, startGate } from "../../support/gate.ts";

const resources = [
  ...shop(),
  policy([{ action: "*", policy: "DENY" }]),
  egress({ allow: [{ host: "*" }] }),
  resource("ExternalApp", "github", { provider: "github" }, "team-b"),
];

/** The schemas keep out every input that is known to make the compiler throw, so the damage comes after them. */
async function reloadDamaged(damage: (manifests) => unknown) {
  const text = resources.map((one) => JSON.stringify(one)).join("\n---\n");
  const manifests = parseManifests([{ name: "all.yaml", text }]);
  damage(manifests);
  const compiled = compileManifests(manifests);
  const gate = await startGate(shop());
  gate.configuration.setCluster(compiled.cluster);
  for (const one of compiled.namespaces) gate.configuration.setNamespace({ ...one, uid: gate.uidOf(one.name) });
  const failed = compiled.diagnostics.filter(
    ({ reason, severity }) => reason === "CompileFailed" && severity === "error",
  );
  const reply = await send(gate, "http://api.shop.test/v1/orders");
  return { ...compiled, reply, failed: failed.map(({ resource }) => resource) };
}

test("an exception in one namespace closes that one", async () => {
  const { reply, failed, namespaces } = await reloadDamaged(({ policies }) => (policies[0].spec.rules = null));
  expect(reply).toMatchObject({ error: "policy_denied", text: expect.stringContaining("could not be compiled") });
  expect(failed).toEqual(["ExternalApp team-a/shop", "GatedActionPolicy team-a/shop"]);
  expect(namespaces.find(({ name }) => name === "team-b").targets).toHaveLength(1);
});

test("an exception in the EgressPolicies refuses every sandbox", async () => {
  const { reply, failed } = await reloadDamaged(({ egressPolicies }) => (egressPolicies[0].spec.deny = [null]));
  expect(reply).toMatchObject({ error: "destination_blocked", text: expect.stringContaining("could not be compiled") });
  expect(failed).toEqual(["EgressPolicy default"]);
});
