// Replicas, leaders and the API server come and go.
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { KubeClient } from "../../lib/kube/client.ts";
import { apiAs, tokenOf } from "./support/api.ts";
import { install } from "./support/chart.ts";
import { get, kubectl, logOf, patch, replicas, run, settled, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, podOf, repeat, SANDBOX, useDirect } from "./support/sandbox.ts";

const origin = await useOrigin();
const direct = await useDirect();
const ORDER = "https://api.shop.test/v1/orders/1";
// Reading the whole bundle would be most of each curl's work.
const READ = `curl -sS --cacert /etc/tidegate/ca.crt -o /dev/null -w '%{http_code}\\n' ${ORDER}`;
const leader = async () => (await get("-n tidegate lease tidegate-operator")).spec.holderIdentity;

/** Needs a leader, and every data-plane replica's watch. */
async function changeIsServed() {
  await patch("-n team-a externalapp shop", { spec: { displayName: `Shop ${Date.now()}` } });
  await waitReady("-n team-a externalapp/shop");
}

test("helm upgrade under traffic replaces every replica and the CRDs, and fails no request, parked ones included", async () => {
  const [dataplane, firstLeader] = [await replicas("dataplane"), await leader()];
  const { status } = await get("-n team-a externalapp shop");
  const versions = () =>
    kubectl("-n tidegate get secrets -l tidegate.dev/config -o jsonpath={.items[*].metadata.resourceVersion}");
  const published = await versions();
  // As an older release might have left it.
  const columns = "/spec/versions/0/additionalPrinterColumns";
  await kubectl("patch crd mcpservers.tidegate.dev --type json -p", JSON.stringify([{ op: "remove", path: columns }]));

  const api = await apiAs(await tokenOf("team-a"));
  const refunds = dataplane.map(({ proxy }, amount) =>
    direct.curl(`${ORDER}/refund`, "--proxy", proxy, "--json", JSON.stringify({ amount })),
  );
  const pending = async () => (await api.call("/team-a/approvals?state=pending")).body.items;
  await expect.poll(pending).toHaveLength(2);
  const parked = await pending();
  const { spec } = await get(`-n tidegate pod ${dataplane[0].name}`);
  expect(spec.terminationGracePeriodSeconds * 1000).toBeGreaterThan(
    Date.parse(parked[0].expiresAt) - Date.parse(parked[0].createdAt),
  );

  const stops = [await repeat(ada, READ), await repeat(ada, `${READ} --noproxy '*'`)];
  let upgrading = true;
  const admitting = (async () => {
    const [client, body] = [new KubeClient(), podOf({ name: "meanwhile", labels: SANDBOX })];
    const path = "/api/v1/namespaces/team-a/pods";
    // The pause sets the rate of the load.
    for (; upgrading; await delay(200)) await client.call({ method: "POST", path, query: { dryRun: "All" }, body });
  })();
  const upgrade = async () => {
    await install(`--set-string=operator.podAnnotations.run=${Date.now()},dataplane.podAnnotations.run=${Date.now()}`);
    for (const { name } of dataplane)
      await expect.poll(() => logOf(name)).toContainEqual(expect.objectContaining({ event: "stopping" }));
  };
  await Promise.all([admitting, upgrade().finally(() => (upgrading = false))]);

  // An old replica takes no new connection, but holds on to its parked request.
  expect((await direct.curl(ORDER, "--proxy", dataplane[0].proxy)).status).toBe(0);
  for (const { id } of parked) await api.decide("team-a", id, "APPROVED");
  expect((await Promise.all(refunds)).map((answer) => answer.status)).toEqual([200, 200]);
  expect(origin.requests.filter(({ method }) => method === "POST")).toHaveLength(2);
  // With nothing left in flight, it does not sit out its grace period.
  await settled();
  for (const stop of stops) {
    const statuses = await stop();
    expect([...new Set(statuses)]).toEqual(["200"]);
    expect(statuses.length).toBeGreaterThan(10);
  }

  await expect.poll(leader).toSatisfy((holder) => holder && holder !== firstLeader);
  expect(await versions(), "a new leader rewrites nothing").toBe(published);
  expect((await get("-n team-a externalapp shop")).status).toEqual(status);
  expect(await kubectl("-n team-b get mcpservers")).toContain("READY");
  await changeIsServed();
}, 300_000);

test("the lease of a leader that died is taken over when it runs out", async () => {
  await patch("-n tidegate lease tidegate-operator", { spec: { holderIdentity: "dead", leaseDurationSeconds: 3 } });
  await changeIsServed();
  await expect.poll(leader).toMatch(/^tidegate-operator-/);
});

test("the gate serves while the API server is away, and follows changes once it is back", async () => {
  const pods = async () => [await replicas("dataplane"), await replicas("operator")];
  const before = await pods();
  const stop = await repeat(ada, READ);

  await run("hack/testbed/testbed", ["signal", "kube-apiserver", "STOP"]);
  try {
    const served = origin.requests.length;
    await expect.poll(() => origin.requests.length).toBeGreaterThan(served + 5);
  } finally {
    await run("hack/testbed/testbed", ["signal", "kube-apiserver", "KILL"]);
  }
  await expect.poll(() => kubectl("get --raw /readyz")).toBe("ok");
  await changeIsServed();
  expect([...new Set(await stop())]).toEqual(["200"]);
  expect(await pods()).toEqual(before);
});
