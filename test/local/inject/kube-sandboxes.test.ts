import { expect, test } from "vitest";
import { ANNOTATIONS } from "../../../crds/names.ts";
import { CLUSTER, configSecret } from "../../../lib/kube/config-secret.ts";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { compileCluster } from "../../../lib/policy/compile-cluster.ts";
import { kubeSandboxes } from "../../../operator/api/kube-sandboxes.ts";
import { startFakeApi } from "../kube/fake-api.ts";

test("the API sees a claim at once, and waits only for the replicas that are ready", async () => {
  const api = await startFakeApi();
  const { uid } = api.put("namespaces", { metadata: { name: "a", labels: { on: "yes" } } }).metadata;
  const pod = (name, annotations, labels = { sandbox: "yes" }) =>
    api.put("pods", { metadata: { namespace: "a", name, labels, annotations } });
  for (const status of ["True", "False"]) {
    const labels = { "app.kubernetes.io/name": "tidegate", "app.kubernetes.io/component": "dataplane" };
    const conditions = [{ type: "Ready", status }];
    api.put("pods", { metadata: { namespace: "gate", name: `ready-${status}`, labels }, status: { conditions } });
  }
  const kube = api.kube();
  const tenants = new Tenants(kube, "on=yes");
  const options = { namespace: "gate", podSelector: "sandbox=yes", keys: ANNOTATIONS, tenants, client: kube.client };
  const [sandboxes] = await Promise.all([kubeSandboxes(kube, options), tenants.synced]);
  expect(sandboxes.readyReplicas()).toEqual(["ready-True"]);

  for (let index = 0; index < 500; index++) pod(`warm-${index}`);
  pod("web", { [ANNOTATIONS.sandboxId]: "job" }, {});
  pod("last", { [ANNOTATIONS.sandboxId]: "job", [ANNOTATIONS.user]: "ada" });
  expect(await sandboxes.find("a", "job")).toMatchObject([{ id: "job", user: "ada" }]);
  expect(await sandboxes.find("b", "job")).toEqual([]);
  expect(await sandboxes.owners()).toContainEqual({ namespaceUid: uid, sandbox: "job", user: "ada" });

  expect(() => sandboxes.cluster()).toThrow("not been compiled");
  const { config } = compileCluster({ policies: [], secrets: new Map(), internalCidrs: [] });
  api.put("secrets", configSecret("gate", CLUSTER, config));
  await expect.poll(() => sandboxes.cluster()).toEqual(config);
});
