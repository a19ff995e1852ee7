import { expect, test } from "vitest";
import { authorityIn, broughtIn, changeRoots, followSecret } from "../../../lib/kube/key-secrets.ts";
import { secretData } from "../../../lib/kube/objects.ts";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { createAuthority, DAY_MS } from "../../../lib/pki/authority.ts";
import { ROOTS_FILE, Roots } from "../../../lib/pki/roots.ts";
import { CA_LABEL } from "../../../lib/sandbox/wiring.ts";
import { ensureAuthority } from "../../../operator/controllers/keys.ts";
import { startRotation } from "../../../operator/controllers/rotation.ts";
import { startTrustBundle } from "../../../operator/controllers/trust-bundle.ts";
import { startFakeApi } from "../kube/fake-api.ts";

const namespace = "gate";
const daysAgo = (days) => new Date(Date.now() - days * DAY_MS);

async function cluster(roots?) {
  const api = await startFakeApi();
  const kube = api.kube();
  const secret = (name, values) => api.put("secrets", { metadata: { namespace, name }, data: secretData(values) });
  const pod = (name, generation, phase = "Running") =>
    api.put("pods", { metadata: { namespace: "a", name, labels: { [CA_LABEL]: generation } }, status: { phase } });
  if (roots) secret("tidegate-ca", { [ROOTS_FILE]: roots.text });
  api.put("namespaces", { metadata: { name: "a", labels: { on: "yes" } } });
  async function lead(rootSource = () => ({})) {
    await ensureAuthority(kube.client, namespace, rootSource());
    const authority = await followSecret(kube, { namespace, name: "tidegate-ca" }, authorityIn);
    startRotation(kube, { namespace, authority, rootSource });
    startTrustBundle(kube, new Tenants(kube, "on=yes"), { namespace, authority, upstreamCa: [] });
    return () => authority.current.all.map(({ generation }) => generation);
  }
  return { api, kube, secret, pod, lead, published: (name = "a") => api.get("configmaps", "tidegate-ca", name)?.data };
}

test("a root stays published until its last pod has finished", async () => {
  const [first, when] = [await Roots.create({}, daysAgo(2)), daysAgo(1)];
  const roots = await (await first.rotate({}, when)).rotate({}, when);
  const { pod, lead, published } = await cluster(roots);
  pod("old", "1");
  const generations = await lead();
  await expect.poll(generations).toEqual([1, 3]);
  await expect.poll(published).toMatchObject({ "ca.crt": first.pem + roots.newest.certificate, generation: "3" });
  pod("old", "1", "Succeeded");
  await expect.poll(() => published()["ca.crt"]).toBe(roots.newest.certificate);
});

test("no pod keeps a root for more than 30 days after its rotation", async () => {
  const first = await Roots.create({}, daysAgo(40));
  const { pod, lead } = await cluster(await (await first.rotate({}, daysAgo(31))).rotate({}, daysAgo(29)));
  pod("stubborn", "1");
  pod("old", "2");
  await expect.poll(await lead()).toEqual([2, 3]);
});

test("a Secret in the middle of its 180 days loses the old key, and still publishes the old root", async () => {
  const first = await Roots.create({}, daysAgo(40));
  const roots = await first.rotate({}, daysAgo(10), 180 * DAY_MS);
  const { api, lead, published } = await cluster(roots);
  await expect.poll(await lead(() => ({ apiHosts: ["api.test"] }))).toEqual([2]);
  await expect.poll(published).toMatchObject({ "ca.crt": roots.pem });
  const stored = atob(api.get("secrets", "tidegate-ca", namespace).data[ROOTS_FILE]);
  expect(stored).not.toContain(JSON.stringify(first.newest.key));
});

test.each([
  [4.5, [1, 2]],
  [6, [2]],
])("a CA of %d years is rotated", async (years, expected) => {
  const { lead } = await cluster(await Roots.create({}, daysAgo(years * 365)));
  await expect.poll(await lead()).toEqual(expected);
});

test("cert-manager's renewal becomes a new root, and one that is half written changes nothing", async () => {
  const { api, kube, secret, lead, published } = await cluster();
  const [first, second] = [await createAuthority(), await createAuthority()];
  const write = ({ certificate, key }) =>
    secret("own", { "tls.crt": certificate, "tls.key": key, "ca.crt": certificate });
  write(first);
  const brought = await followSecret(kube, { namespace, name: "own" }, broughtIn);
  await lead(() => ({ brought: brought.current }));
  await expect.poll(published).toMatchObject({ "ca.crt": first.certificate, generation: "1" });
  write({ ...first, key: second.key });
  await expect.poll(() => api.logged.find(({ level }) => level === "error")?.reason).toContain("does not belong");
  write(second);
  await expect.poll(published).toMatchObject({ "ca.crt": first.certificate + second.certificate, generation: "2" });
});

test("rotations at the same moment all count", async () => {
  const { kube } = await cluster(await Roots.create());
  const rotated = await Promise.all(
    [1, 2, 3].map(() => changeRoots(kube.client, namespace, (roots) => roots.rotate())),
  );
  expect(rotated.map(({ generation }) => generation).sort()).toEqual([2, 3, 4]);
});

test("a Secret that is lost or damaged is not replaced", async () => {
  const { api, kube, secret, lead, published } = await cluster();
  await lead();
  await expect.poll(() => published(namespace)).toBeDefined();
  api.remove("secrets", "tidegate-ca", namespace);
  await expect(ensureAuthority(kube.client, namespace)).rejects.toThrow("gate/tidegate-ca is missing. Restore");
  for (const [values, message] of [
    [{ [ROOTS_FILE]: "[{" }, "cut short"],
    [{ "tls.crt": "x" }, "ca.secretName"],
  ]) {
    const { data } = secret("tidegate-ca", values);
    await expect(ensureAuthority(kube.client, namespace)).rejects.toThrow(message);
    expect(api.get("secrets", "tidegate-ca", namespace).data).toEqual(data);
  }
});
