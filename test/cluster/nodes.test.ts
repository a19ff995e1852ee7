import { expect, onTestFinished, test } from "vitest";
import { apiAs, tokenOf } from "./support/api.ts";
import { get, kubectl, run } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { podOf, SANDBOX, startPod } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";

test("a sandbox on another node than the gate is known by its address, in both families", async () => {
  onTestFinished(async () => {
    await kubectl("-n team-a delete pod far --force --ignore-not-found");
    await run("hack/testbed/testbed", ["leave"]);
  });
  const { image } = podOf({}).spec.containers[0];
  await run("hack/testbed/testbed", ["join", "localhost/tidegate:test", `docker.io/${image}`]);
  const metadata = { name: "far", labels: SANDBOX, annotations: { "tidegate.dev/user": "fay@example.com" } };
  const far = await startPod(metadata, {}, { nodeName: "second" });
  expect((await get("-n team-a pod far")).status.hostIP).toBe("10.200.0.2");

  const [, ipv6] = (await get("-n tidegate service tidegate-proxy")).spec.clusterIPs;
  for (const way of [[], ["--noproxy", "*"], ["--proxy", `http://[${ipv6}]:8080`]]) await far.curl(ORDER, ...way);
  expect(origin.requests.map(({ authorization }) => authorization)).toEqual(Array(3).fill("Bearer example-shop-token"));

  const api = await apiAs(await tokenOf("team-a"));
  const refund = far.curl(`${ORDER}/refund`, "--json", '{"far":1}');
  const { id, user } = await api.pending("team-a");
  await api.decide("team-a", id, "APPROVED");
  expect([user, (await refund).status]).toEqual(["fay@example.com", 200]);
});
