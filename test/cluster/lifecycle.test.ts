// Leaders and the API server come and go.
import { expect, test } from "vitest";
import { get, kubectl, patch, replicas, run, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, repeat } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";
// Reading the whole bundle would be most of each curl's work.
const READ = `curl -sS --cacert /etc/tidegate/ca.crt -o /dev/null -w '%{http_code}\\n' ${ORDER}`;
const leader = async () => (await get("-n tidegate lease tidegate-operator")).spec.holderIdentity;

/** Needs a leader, and every data-plane replica's watch. */
async function changeIsServed() {
  await patch("-n team-a externalapp shop", { spec: { displayName: `Shop ${Date.now()}` } });
  await waitReady("-n team-a externalapp/shop");
}

test("the lease of a leader that died is taken over when it runs out, and the new leader rewrites nothing", async () => {
  const versions = async () =>
    (await get("-n tidegate secrets -l tidegate.dev/config")).items
      .filter(({ metadata }) => !metadata.name.endsWith("team-a"))
      .map(({ metadata }) => metadata.resourceVersion);
  await waitReady("tidegate --all --all-namespaces");
  const [published, { status }] = await Promise.all([versions(), get("-n team-b mcpserver crm")]);
  await patch("-n tidegate lease tidegate-operator", { spec: { holderIdentity: "dead", leaseDurationSeconds: 3 } });
  await changeIsServed();
  await expect.poll(leader).toMatch(/^tidegate-operator-/);
  expect([await versions(), (await get("-n team-b mcpserver crm")).status]).toEqual([published, status]);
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
