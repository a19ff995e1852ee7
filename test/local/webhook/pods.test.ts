import { expect, test } from "vitest";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { mutateEphemeral, mutatePod } from "../../../operator/webhook/mutate.ts";
import { podSecurityFault, refusalsOf } from "../../../operator/webhook/refusals.ts";

const settings = {
  mode: "firewall",
  image: "tidegate",
  imagePullPolicy: "Never",
  imagePullSecrets: [{ name: "pull" }],
  ports: [8443],
  trustPaths: ["/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem"],
  initResources: {},
  sidecarResources: { limits: { memory: "64Mi" } },
};
const environment = { HTTPS_PROXY: "http://gate", SHOP_TOKEN: PLACEHOLDER, JAVA_TOOL_OPTIONS: "-Dours" };
const wiring = { settings, mode: "firewall", gates: ["fd00::1", "10.0.0.1"], generation: 2, environment };
const podOf = (container = {}, spec = {}, metadata = {}) => ({
  metadata: { name: "box", ...metadata },
  spec: { containers: [{ name: "agent", ...container }], ...spec },
});
const mutated = (container?, spec?, changes?) => mutatePod(podOf(container, spec), { ...wiring, ...changes });
const refusals = (pod) => refusalsOf(pod, new Map([["shop", {}]]));
const names = (list) => list.map(({ name }) => name);

test("the firewall and the sidecar come before the pod's own init containers, and replace any of their names", () => {
  const initContainers = [{ name: "clone" }, { name: "tidegate-init", image: "other", command: ["true"] }];
  const pod = mutated({}, { initContainers, shareProcessNamespace: true });
  expect(names(pod.spec.initContainers)).toEqual(["tidegate-sidecar", "tidegate-init", "clone"]);
  const [sidecar, init] = pod.spec.initContainers;
  expect(init).toMatchObject({ image: "tidegate", command: ["tidegate", "init"] });
  expect(init.args).toContain("--await=http://[fd00::1]:8082/start/$(POD_UID)");
  // A probe would cost the start two seconds.
  expect([init.args.includes("--await-sidecar"), sidecar.startupProbe]).toEqual([true, undefined]);
  expect(sidecar.args).toEqual(["--gate=[fd00::1]:8080", "--gate=10.0.0.1:8080", "--port=8443"]);
  expect(pod.metadata.labels).toEqual({ "tidegate.dev/mode": "firewall", "tidegate.dev/ca": "2" });
  expect(refusals(pod)).toEqual([]);
});

test("while replicas of two versions run, init comes first and does not wait for the sidecar", () => {
  const pod = mutated({}, {}, { upgrading: true });
  const [init, sidecar] = pod.spec.initContainers;
  expect([init.name, init.args.includes("--await-sidecar")]).toEqual(["tidegate-init", false]);
  expect(sidecar.startupProbe.tcpSocket).toEqual({ port: 61000 });
  expect(refusals(pod)).toEqual([]);
});

test.each([[[]], [[{ name: "JAVA_TOOL_OPTIONS", value: "-Xmx1g" }]]])(
  "a second pass changes nothing, case %#",
  (env) => {
    const once = mutated({ env });
    once.spec.initContainers[1].resources.limits.cpu = "the LimitRange's";
    expect(mutatePod(once, wiring)).toEqual(once);
  },
);

test("our proxy wins, a stand-in of the container's stays, and Java's options are joined", () => {
  const valueFrom = { configMapKeyRef: { name: "java", key: "options" } };
  const env = [
    { name: "HTTPS_PROXY", value: "http://other" },
    { name: "SHOP_TOKEN", value: "sk_fake" },
    { name: "JAVA_TOOL_OPTIONS", valueFrom },
  ];
  expect(mutated({ env }).spec.containers[0].env).toEqual([
    { name: "HTTPS_PROXY", value: "http://gate" },
    { name: "SHOP_TOKEN", value: "sk_fake" },
    { name: "WORKLOAD_JAVA_TOOL_OPTIONS", valueFrom },
    { name: "JAVA_TOOL_OPTIONS", value: "$(WORKLOAD_JAVA_TOOL_OPTIONS) -Dours" },
  ]);
});

test("the token and NET_RAW go, and a folder that the container mounts is left alone", () => {
  const volumes = [{ name: "kube-api-access-x", projected: { sources: [{ serviceAccountToken: {} }] } }];
  const volumeMounts = [
    { name: "kube-api-access-x", mountPath: "/var/run/secrets" },
    { name: "certs", mountPath: "/etc/ssl/certs/" },
  ];
  const securityContext = { runAsUser: 7, capabilities: { add: ["cap_net_raw", "CHOWN"] } };
  const { spec } = mutated({ volumeMounts, securityContext }, { volumes });
  expect([names(spec.volumes), spec.automountServiceAccountToken]).toEqual([["tidegate-ca"], false]);
  const [agent] = spec.containers;
  expect(agent.volumeMounts.map(({ mountPath }) => mountPath)).toEqual([
    "/etc/ssl/certs/",
    "/etc/tidegate",
    "/etc/ssl/cert.pem",
  ]);
  expect(agent.securityContext).toEqual({ runAsUser: 7, capabilities: { add: ["CHOWN"], drop: ["NET_RAW"] } });
});

test("without trustCA nothing is mounted", () => {
  const { metadata, spec } = mutated({}, {}, { generation: undefined });
  expect(metadata.labels["tidegate.dev/ca"]).toBe("none");
  expect([spec.volumes, spec.containers[0].volumeMounts, spec.initContainers[1].volumeMounts]).toEqual([[], [], []]);
});

test("only a new ephemeral container is changed, and it gets no subPath", () => {
  const [old, pod] = [["a"], ["a", "b"]].map((list) =>
    podOf({}, { ephemeralContainers: list.map((name) => ({ name })) }),
  );
  const [a, b] = mutateEphemeral(pod, old, wiring);
  expect(a).toEqual({ name: "a" });
  expect(b.volumeMounts).toEqual([{ name: "tidegate-ca", mountPath: "/etc/tidegate", readOnly: true }]);
});

const adding = (name) => ({ securityContext: { capabilities: { add: [name] } } });
const edited = (edit, pod = mutated()) => {
  edit(pod);
  return pod;
};

test.each([
  ...["net_admin", "CAP_NET_ADMIN", "SYS_ADMIN", "BPF", "SYS_MODULE", "FUTURE"].map((name) => [
    "adds the capability",
    mutated(adding(name)),
  ]),
  ["hostIPC", mutated({}, { hostIPC: true })],
  ["gVisor", mutated({}, { runtimeClassName: "gvisor" })],
  ["names tidegate-init and tidegate-sidecar", mutated({ name: "tidegate-init", ...adding("NET_ADMIN") })],
  ['Secret "shop"', mutated({ env: [{ name: "T", valueFrom: { secretKeyRef: { name: "shop" } } }] })],
  ['Secret "shop"', mutated({}, { volumes: [{ name: "v", secret: { secretName: "shop" } }] })],
  ['Secret "shop"', mutated({}, { volumes: [{ name: "v", projected: { sources: [{ secret: { name: "shop" } }] } }] })],
  ["keeps NET_RAW", edited(({ spec }) => spec.containers.push({ name: "late" }))],
  ["must run first", edited(({ spec }) => spec.initContainers.shift())],
  ["must run first", edited(({ spec }) => spec.initContainers[1].args.push("--no-firewall"))],
  ["must run first", edited(({ spec }) => spec.initContainers.pop())],
  ["must run first", edited(({ spec }) => Object.assign(spec.initContainers[0], { command: ["sh"] }))],
  ["must run first", edited(({ spec }) => Object.assign(spec.initContainers[1], { restartPolicy: "Always" }))],
  ["targets tidegate-init", mutated({ targetContainerName: "tidegate-init" })],
  [
    "no NetworkPolicy covers",
    mutatePod(podOf({}, {}, { annotations: { "k8s.v1.cni.cncf.io/networks": "lan" } }), {
      ...wiring,
      mode: "restricted",
    }),
  ],
])("a refusal says: %s, case %#", (reason, pod) => {
  expect(refusals(pod)).toEqual([expect.stringContaining(reason)]);
});

test("restricted mode takes gVisor, and is what a namespace under Pod Security is pointed to", () => {
  expect(refusals(mutated(adding("SYS_PTRACE"), { runtimeClassName: "gvisor" }, { mode: "restricted" }))).toEqual([]);
  const enforce = (level) => podSecurityFault({ "pod-security.kubernetes.io/enforce": level });
  expect([enforce("baseline"), enforce("privileged")]).toEqual([expect.stringContaining("mode=restricted"), undefined]);
});
