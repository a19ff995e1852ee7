// The webhooks and admission policies, as the real API server runs them. Most pods here are dry runs, or never scheduled.
import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { issueLeaf, loadAuthority } from "../../lib/pki/authority.ts";
import { NODE } from "./support/chart.ts";
import { apply, dryRun, get, kubectl, patch, resource, run } from "./support/kubectl.ts";
import { podOf, SANDBOX } from "./support/sandbox.ts";

const box = (container = {}, spec = {}, metadata = {}) =>
  podOf({ name: "box", labels: SANDBOX, ...metadata }, container, spec);
const adding = (name) => ({ securityContext: { capabilities: { add: [name] } } });
const names = (containers) => containers.map(({ name }) => name);

describe.concurrent("a sandbox is refused", () => {
  const token = {
    name: "token",
    projected: { sources: [{ serviceAccountToken: { path: "t", audience: "tidegate" } }] },
  };
  test.for([
    [box({}, { hostNetwork: true }), "hostNetwork shares a namespace with the node"],
    [box({}, { hostPID: true }), "hostPID shares"],
    [box({ securityContext: { privileged: true } }), 'container "agent" is privileged'],
    [box(adding("NET_ADMIN")), "adds the capability NET_ADMIN"],
    [box({}, { initContainers: [{ name: "mesh", image: "x", ...adding("all") }] }), '"mesh" adds the capability ALL'],
    [box({}, { volumes: [{ name: "run", hostPath: { path: "/run" } }] }), 'volume "run" is a hostPath'],
    [box({}, { volumes: [token] }), "holds a service-account token"],
    [box({ envFrom: [{ secretRef: { name: "shop" } }] }), 'it reads Secret "shop"'],
  ])("with a reason: $1", async ([pod, reason], { expect }) => {
    await expect(dryRun(pod)).rejects.toThrow(reason);
  });
});

test("a copy of a running sandbox is wired once, and a pod without the label not at all", async () => {
  const { metadata, spec } = await get("-n team-a pod agent");
  const copy = await dryRun({
    ...box(),
    metadata: { namespace: "team-a", name: "copy", labels: metadata.labels },
    spec,
  });
  expect(copy.spec).toEqual(spec);
  expect((await dryRun(podOf({ name: "plain" }, {}, { hostNetwork: true }))).spec.initContainers).toBeUndefined();
});

test.each([
  ["privileged", { securityContext: { privileged: true } }, "is privileged"],
  ["NET_ADMIN", adding("NET_ADMIN"), "adds the capability NET_ADMIN"],
])("an ephemeral container may not be %s", async (_, fields, reason) => {
  const spec = { ephemeralContainers: [{ name: "debug", image: "localhost/busybox:dev", ...fields }] };
  const debug = kubectl(
    "-n team-a patch pod agent --subresource ephemeralcontainers --dry-run=server -p",
    JSON.stringify({ spec }),
  );
  await expect(debug).rejects.toThrow(reason);
});

test("a later webhook's container goes after the firewall, and one that insists on coming first is refused", async () => {
  const { originAuthority } = inject("testbed");
  const server = createServer(
    await issueLeaf(await loadAuthority(originAuthority), [NODE]),
    async (request, response) => {
      const { apiVersion, kind, request: review } = await json(request);
      const value = { name: `late-${review.object.spec.initContainers.length}`, image: "x" };
      const patch = btoa(JSON.stringify([{ op: "add", path: "/spec/initContainers/0", value }]));
      response.end(
        JSON.stringify({
          apiVersion,
          kind,
          response: { uid: review.uid, allowed: true, patchType: "JSONPatch", patch },
        }),
      );
    },
  );
  await once(server.listen(0, NODE), "listening");
  const webhook = (name, reinvocationPolicy) => ({
    name: `${name}.example.com`,
    reinvocationPolicy,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: `https://${NODE}:${server.address().port}/`, caBundle: btoa(originAuthority.certificate) },
    objectSelector: { matchLabels: { late: name } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
  });
  const webhooks = [webhook("once", "Never"), webhook("again", "IfNeeded")];
  await apply({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "MutatingWebhookConfiguration",
    metadata: { name: "zz" },
    webhooks,
  });
  onTestFinished(() =>
    kubectl("delete mutatingwebhookconfiguration zz").finally(() => server.close().closeAllConnections()),
  );

  const create = async (late) => (await dryRun(box({}, {}, { labels: { ...SANDBOX, late } }))).spec.initContainers;
  await expect.poll(async () => names(await create("once"))).toEqual(["tidegate-sidecar", "tidegate-init", "late-2"]);
  expect((await create("once"))[2].securityContext.capabilities.drop).toEqual(["NET_RAW"]);
  await expect(create("again")).rejects.toThrow("look for a webhook that adds init containers");
});

test("a warm pod gets its user and its policies once, and nothing changes them afterwards", async () => {
  const podSelector = { matchLabels: { tier: "free" } };
  const rules = [{ action: "*", policy: "DENY" }];
  await apply(
    resource("GatedActionPolicy", "team-a", "free", {
      targetRef: { kind: "ExternalApp", name: "shop" },
      podSelector,
      rules,
    }),
    box({}, { schedulerName: "none" }, { name: "warm" }),
  );
  onTestFinished(() => kubectl("-n team-a delete gap/free pod/warm"));
  const change = (metadata, more = "") => patch(`-n team-a pod warm${more}`, { metadata });
  const user = (name) => ({ annotations: { "tidegate.dev/user": name } });

  await expect(change({ labels: { tier: "free" } })).rejects.toThrow('whether GatedActionPolicy "free" applies');
  await change({ labels: { tier: "free" }, ...user("ada@example.com") });
  await change({ labels: { revision: "2" }, annotations: { "example.com/note": "anything" } });
  const refused = [
    [user("bo@example.com"), "cannot be changed once it is set"],
    [user(null), "cannot be changed once it is set"],
    [{ labels: { tier: null } }, 'whether GatedActionPolicy "free" applies'],
    ...["sandbox", "mode", "ca"].map((key) => [{ labels: { [`tidegate.dev/${key}`]: null } }, "once the pod exists"]),
  ];
  for (const more of ["", " --subresource status"])
    await Promise.all(refused.map(([metadata, reason]) => expect(change(metadata, more)).rejects.toThrow(reason)));
  for (const name of ["tidegate-init", "tidegate-sidecar"])
    await expect(kubectl(`-n team-a set image pod/warm ${name}=x`)).rejects.toThrow("cannot be changed");
  await expect(kubectl("-n team-a debug warm --image x --profile baseline")).rejects.toThrow("has not finished");
});

test("a resource with a fault of its own is refused, and one that depends on another gets a warning", async () => {
  const create = (...args) =>
    run("sh", ["-c", "kubectl create --dry-run=server -f - 2>&1 || :"], JSON.stringify(resource(...args)));
  const policy = (name, rule) => ({ targetRef: { kind: "ExternalApp", name }, rules: [{ policy: "ASK", ...rule }] });
  const answers = await Promise.all([
    create("ExternalApp", "team-a", "x", { urls: ["https://api.example.test"] }),
    create("EgressPolicy", undefined, "x", { allow: [{ host: "https://a.test" }] }),
    create("GatedActionPolicy", "team-a", "x", policy("later", { action: "a", when: "body.amount <" })),
    create("GatedActionPolicy", "team-a", "x", policy("later", { action: "a" })),
    create("GatedActionPolicy", "team-a", "x", policy("shop", { action: "orders.raed" })),
  ]);
  expect(answers).toEqual([
    expect.stringMatching(/denied the request: spec\.urls\[0\]: the URL has no path/),
    expect.stringMatching(/denied the request: spec\.allow\[0\]\.host: write only the host/),
    expect.stringMatching(/denied the request: spec\.rules\[0\]\.when: /),
    expect.stringMatching(/^Warning: .*there is no ExternalApp "later".*created/s),
    expect.stringMatching(/^Warning: .*orders\.read.*\nWarning: ExternalApp "shop".*denied until.*created/s),
  ]);
});

test("the webhook gets a new certificate when its Secret is lost", async () => {
  const bundle = async () => (await get("validatingwebhookconfiguration tidegate")).webhooks[0].clientConfig.caBundle;
  const before = await bundle();
  await kubectl("-n tidegate delete secret tidegate-webhook");
  await expect.poll(bundle).not.toBe(before);
  // Several at once, to meet both replicas.
  await expect.poll(() => Promise.all([1, 2, 3, 4].map(() => dryRun(box())))).toHaveLength(4);
});
