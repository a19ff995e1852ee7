// The command line with nothing but a kubeconfig.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, fetch } from "undici";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { proxyPath } from "../../lib/kube/api-service.ts";
import { STATE } from "./support/chart.ts";
import { aggregated, apply, get, kubectl, replicas, resource, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { person } from "./support/people.ts";
import { ada } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";

await Promise.all([
  aggregated(),
  kubectl("-n team-a create rolebinding finance --clusterrole tidegate-approver --group finance"),
]);
afterAll(() => kubectl("-n team-a delete rolebinding finance"));
const [zoe, byToken, byPlugin, neighbour] = await Promise.all([
  person("certificate", "zoë", "team-a", ["finance"]),
  person("token", "approver", "team-a"),
  person("plugin", "approver", "team-a"),
  person("token", "approver", "team-b"),
]);

test("a waiting request shows on its pod, and is watched, listed and decided with any kind of kubeconfig", async () => {
  const watch = byPlugin.types("tidegate approvals");
  watch.catch(() => {});
  onTestFinished(() => watch.child.kill());
  let watched = "";
  for (const stream of [watch.child.stdout, watch.child.stderr]) stream.on("data", (text) => (watched += text));
  const refund = ada.curl(`${ORDER}/refund?note=in-the-query`, "--json", '{"note":"in-the-body"}');
  await expect.poll(() => watched).toContain("orders.refund");
  expect(watched).toContain('No gate runs on this machine. Using the context "work", in the namespace team-a.');

  const [{ id }] = (await byToken.tidegate("approvals list")).items;
  await expect
    .poll(async () => (await get("-n team-a events --field-selector reason=ApprovalRequested")).items)
    .toContainEqual(
      expect.objectContaining({
        involvedObject: expect.objectContaining({ kind: "Pod", name: "agent" }),
        message: `Waiting for a person: orders.refund of ExternalApp/shop. See: kubectl tidegate approvals show ${id.slice(0, 8)} -n team-a`,
      }),
    );

  await Promise.all([
    expect(neighbour.tidegate(`approvals approve ${id} -n team-a`)).rejects.toThrow("none of Tidegate's roles"),
    expect(neighbour.tidegate(`approvals approve ${id} -A`)).rejects.toThrow("No approval's id starts with"),
    expect(zoe.tidegate("audit")).rejects.toThrow("zoë may not list audit in the namespace team-a"),
  ]);
  expect(await zoe.tidegate(`approvals approve ${id}`)).toMatchObject({ decision: "APPROVED", decidedBy: "zoë" });
  expect((await refund).status).toBe(200);
  await expect.poll(() => watched).toContain("zoë");
});

test("explain answers for a live pod under the cluster's configuration, and shows no secret", async () => {
  const rules = [{ action: "orders.read", policy: "DENY", when: 'user == "ada@example.com"' }];
  await apply(
    resource("GatedActionPolicy", "team-a", "not-ada", { targetRef: { kind: "ExternalApp", name: "shop" }, rules }),
  );
  onTestFinished(() => kubectl("-n team-a delete gap/not-ada"));
  await waitReady("-n team-a gap/not-ada");
  const withHeader = (token) => zoe.tidegate(`explain GET ${ORDER} -H`, `Authorization: Bearer ${token}`);
  const [ofPod, ofAnyone, right, wrong] = await Promise.all([
    zoe.kubectl(`tidegate explain GET ${ORDER} --sandbox agent`),
    zoe.tidegate(`explain GET ${ORDER} --user bo@example.com`),
    withHeader("example-shop-token"),
    withHeader("a-guess"),
  ]);
  expect(ofPod).toMatch(/^DENY {2}Rule not-ada#1 makes orders.read DENY/);
  expect(ofAnyone).toMatchObject({ policy: "ALWAYS", namespace: "team-a", target: { name: "shop" } });
  expect(right).toEqual(wrong);
  expect(JSON.stringify([ofPod, ofAnyone, right])).not.toContain("example-shop-token");
  expect(origin.connections).toBe(0);
});

test("nobody but the API server can name a caller, and discovery stays whole", async () => {
  const [{ address }] = await replicas("operator");
  async function statusWith(name?: string) {
    const [cert, key] = name ? ["crt", "key"].map((kind) => readFileSync(join(STATE, `${name}.${kind}`))) : [];
    const dispatcher = new Agent({ connect: { cert, key, rejectUnauthorized: false } });
    const headers = { "x-remote-user": "root", "x-remote-group": "system:masters" };
    return (await fetch(`https://${address}:9443${proxyPath("team-a")}?path=/v1/me`, { dispatcher, headers })).status;
  }
  // No certificate, one that the cluster's own CA has signed, the front proxy's CA itself, and the front proxy's.
  expect(await Promise.all([undefined, "api", "front-ca", "front"].map(statusWith))).toEqual([401, 401, 401, 200]);
  expect(await zoe.types("kubectl api-resources")).toMatchObject({ stderr: "" });
});
