import { expect, test } from "vitest";
import { ANNOTATIONS } from "../../../crds/names.ts";
import { CLUSTER, configSecret } from "../../../lib/kube/config-secret.ts";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { compileCluster } from "../../../lib/policy/compile/cluster.ts";
import { kubeSandboxes } from "../../../operator/api/kube-sandboxes.ts";
import { answer, startFakeApi } from "../kube/fake-api.ts";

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

  // Those who ask during a list share the next one, which has the pod that the first is too old for.
  const lists = [];
  api.intercept = ({ plural, namespace }, response) => plural === "pods" && namespace === "b" && lists.push(response);
  const early = sandboxes.find("b", "new");
  await expect.poll(() => lists).toHaveLength(1);
  const later = Array.from({ length: 20 }, () => sandboxes.find("b", "new"));
  answer(lists[0], 200, { metadata: {}, items: [] });
  await expect.poll(() => lists).toHaveLength(2);
  answer(lists[1], 200, { metadata: {}, items: [{ metadata: { namespace: "b", name: "new" } }] });
  expect((await Promise.all([early, ...later])).map(({ length }) => length)).toEqual([0, ...Array(20).fill(1)]);

  expect(() => sandboxes.cluster()).toThrow("not been compiled");
  const { config } = compileCluster({ policies: [], secrets: new Map(), internalCidrs: [] });
  api.put("secrets", configSecret("gate", CLUSTER, config));
  await expect.poll(() => sandboxes.cluster()).toEqual(config);
});
