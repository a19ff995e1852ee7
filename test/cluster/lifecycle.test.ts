// Replicas, leaders and the API server come and go.
import { afterEach, expect, inject, onTestFinished, test } from "vitest";
import { secretData } from "../../lib/kube/objects.ts";
import { createAuthority, issueLeaf, loadAuthority } from "../../lib/pki/authority.ts";
import { apiAs, publicCa, tokenOf } from "./support/api.ts";
import { apply, get, helm, kubectl, logOf, patch, replicas, run, settled, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, bo, startPod } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";
const leader = async () => (await get("-n tidegate lease tidegate-operator")).spec.holderIdentity;
afterEach(settled);

/** Needs a leader, and every data-plane replica's watch. */
async function changeIsServed() {
  await patch("-n team-a externalapp shop", { spec: { displayName: `Shop ${Date.now()}` } });
  await waitReady("-n team-a externalapp/shop");
}

test("a replica that is told to stop finishes its parked request, and takes no new one", async () => {
  const [leaving] = await replicas("dataplane");
  const { status } = await get("-n team-a externalapp shop");
  const api = await apiAs(await tokenOf("team-a"));
  const refund = ada.curl(`${ORDER}/refund`, "--proxy", leaving.proxy, "--json", '{"amount":7}');
  const { id, createdAt, expiresAt } = await api.pending("team-a");
  const { spec } = await get(`-n tidegate pod ${leaving.name}`);
  expect(spec.terminationGracePeriodSeconds * 1000).toBeGreaterThan(Date.parse(expiresAt) - Date.parse(createdAt));

  await kubectl(`-n tidegate delete pod ${leaving.name} --wait=false`);
  await expect.poll(() => logOf(leaving.name)).toContainEqual(expect.objectContaining({ event: "stopping" }));
  expect((await ada.curl(ORDER, "--proxy", leaving.proxy)).output).toContain("Failed to connect");
  expect((await ada.curl(ORDER)).status).toBe(200);

  await api.decide("team-a", id, "APPROVED");
  expect((await refund).status).toBe(200);
  expect(origin.requests.filter(({ method }) => method === "POST")).toHaveLength(1);
  // With nothing left in flight, it does not sit out its grace period.
  await kubectl(`-n tidegate wait pod/${leaving.name} --for=delete --timeout=60s`);
  await settled();
  expect((await get("-n team-a externalapp shop")).status).toEqual(status);
});

test("another replica leads when the leader is deleted, and rewrites nothing", async () => {
  const versions = () => kubectl("-n tidegate get secrets -o jsonpath={.items[*].metadata.resourceVersion}");
  const [first, before] = [await leader(), await versions()];
  await kubectl(`-n tidegate delete pod ${first}`);
  await expect.poll(leader).toSatisfy((holder) => holder && holder !== first);
  await settled();
  expect(await versions()).toBe(before);
  await changeIsServed();
});

test("the lease of a leader that died is taken over when it runs out", async () => {
  await patch("-n tidegate lease tidegate-operator", { spec: { holderIdentity: "dead", leaseDurationSeconds: 3 } });
  await changeIsServed();
  await expect.poll(leader).toMatch(/^tidegate-operator-/);
});

test("a new CA reaches the data plane, the API and the namespaces with no restart", async () => {
  const { data } = await get("-n tidegate secret tidegate-ca");
  const original = await publicCa();
  onTestFinished(async () => {
    await patch("-n tidegate secret tidegate-ca", { data });
    await expect.poll(publicCa).toBe(original);
    // The kubelet may have mounted the new CA meanwhile. It refreshes a mount when the pod changes.
    const mounted = async () => {
      await kubectl(`annotate pods -A --field-selector metadata.name=agent --overwrite refreshed=${Date.now()}`);
      return Promise.all([ada, bo].map((pod) => pod.exec("cat", "/etc/tidegate/ca.crt")));
    };
    await expect.poll(mounted).toEqual([original, original]);
  });
  const { certificate, key } = await createAuthority();
  await patch("-n tidegate secret tidegate-ca", { data: secretData({ "tls.crt": certificate, "tls.key": key }) });

  await expect.poll(publicCa).toBe(certificate);
  await ada.exec("sh", "-c", 'echo "$0" >/tmp/new-ca.crt', certificate);
  for (const { proxy } of await replicas("dataplane"))
    await expect.poll(async () => (await ada.curl(ORDER, "-x", proxy, "--cacert", "/tmp/new-ca.crt")).status).toBe(200);
  const api = await apiAs(await tokenOf("team-a"), certificate);
  await expect.poll(() => api.call("")).toMatchObject({ status: 200 });
});

test("an upgrade can name other keys, and give the API a certificate that is then renewed", async () => {
  const { originAuthority } = inject("testbed");
  async function issue(host: string) {
    const { cert, key } = await issueLeaf(await loadAuthority(originAuthority), [host]);
    const metadata = { namespace: "tidegate", name: "api-tls" };
    await apply({ apiVersion: "v1", kind: "Secret", metadata, stringData: { "tls.crt": cert, "tls.key": key } });
  }
  await issue("other.test");
  const values = "sandboxes.podSelector=acme.test/agent=yes,sandboxes.userAnnotation=acme.test/owner";
  await helm(
    `upgrade tidegate charts/tidegate -n tidegate --reset-then-reuse-values --set ${values},api.tlsSecret=api-tls`,
  );
  onTestFinished(async () => {
    await helm("rollback tidegate -n tidegate");
    await settled();
  });
  const labels = { "acme.test/agent": "yes" };
  const acme = await startPod({ name: "acme", labels, annotations: { "acme.test/owner": "cy@example.com" } });
  await settled();

  expect(await ada.curl(ORDER)).toMatchObject({ status: 403, error: "unidentified_sandbox" });
  const { ingress } = (await get("-n tidegate networkpolicy tidegate-dataplane")).spec;
  expect(ingress[0].from[0].podSelector).toEqual({ matchLabels: labels });
  const api = await apiAs(await tokenOf("team-a"), originAuthority.certificate);
  await expect(api.call("")).rejects.toMatchObject({ cause: { code: "ERR_TLS_CERT_ALTNAME_INVALID" } });
  await issue("tidegate-api.tidegate.svc");
  const refund = acme.curl(`${ORDER}/refund`, "--json", '{"amount":8}');
  const { id, user } = await api.pending("team-a");
  expect(user).toBe("cy@example.com");
  await api.decide("team-a", id, "APPROVED");
  expect((await refund).status).toBe(200);
});

test("the gate serves while the API server is away, and follows changes once it is back", async () => {
  const pods = async () => [await replicas("dataplane"), await replicas("operator")];
  const before = await pods();
  // kubectl exec needs the API server, so the sandbox is set going beforehand.
  const loop = `until [ -e /tmp/stop ]; do curl -s -o /dev/null ${ORDER}; sleep 0.1; done; rm /tmp/stop`;
  await ada.exec("sh", "-c", `(${loop}) >/dev/null 2>&1 &`);
  onTestFinished(() => ada.exec("touch", "/tmp/stop"));

  await run("hack/testbed/testbed", ["signal", "kube-apiserver", "STOP"]);
  try {
    const served = origin.requests.length;
    await expect.poll(() => origin.requests.length).toBeGreaterThan(served + 5);
  } finally {
    await run("hack/testbed/testbed", ["signal", "kube-apiserver", "KILL"]);
  }
  await expect.poll(() => kubectl("get --raw /readyz")).toBe("ok");
  await changeIsServed();
  expect(await pods()).toEqual(before);
});
