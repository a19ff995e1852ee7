// What one label does to a pod, seen from inside.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { NODE, STATE } from "./support/chart.ts";
import { apply, get, kubectl, logOf, replicas, resource, run, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { block, letStart, podOf, SANDBOX, sandbox, startPod } from "./support/sandbox.ts";

const origin = await useOrigin();
const ORDER = "https://api.shop.test/v1/orders/1";
const credentials = () => origin.requests.map(({ authorization }) => authorization);

// As root, and with the runtime's default capabilities.
const plain = { image: "localhost/clients:test", securityContext: {} };
const [clients, free, strict] = [sandbox("team-a", "clients"), sandbox("team-a", "free"), sandbox("strict", "box")];

beforeAll(async () => {
  const labels = {
    "tidegate.dev/enabled": "true",
    "tidegate.dev/mode": "restricted",
    "pod-security.kubernetes.io/enforce": "restricted",
  };
  const { spec } = await get("-n team-a externalapp shop");
  const app = { credentials: spec.credentials, auth: spec.auth };
  const fetch = { id: "fetch", default: "ALWAYS", match: [{ methods: ["GET"], path: "/{path...}" }] };
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "strict", labels } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "strict", name: "box" } },
    resource("ExternalApp", "team-a", "code", { ...app, urls: ["https://git.code.test/*"], actions: [fetch] }),
    podOf({ name: "clients", labels: SANDBOX }, plain),
    podOf({ name: "free" }, plain),
  );
  await waitReady("-n team-a xapp/code pod/clients pod/free");
});
afterAll(() =>
  Promise.all([
    kubectl("-n team-a delete xapp/code pod/clients pod/free --wait=false"),
    kubectl("delete namespace strict --wait=false"),
  ]),
);

const JAVA = `class Get {
  public static void main(String[] urls) throws Exception {
    for (var url : urls) new java.net.URL(url).openStream().readAllBytes();
  }
}`;
const CLIENTS = {
  curl: 'for url; do curl -fsS "$url"; done',
  git: 'for url; do git ls-remote "$url" | grep refs/heads/main; done',
  Node: `node -e 'for (const url of process.argv.slice(1)) await (await fetch(url)).text()' "$@"`,
  Python: `python3 -c 'import sys, urllib.request as r; [r.urlopen(url).read() for url in sys.argv[1:]]' "$@"`,
  Java: `echo '${JAVA}' >/tmp/Get.java; java -XX:TieredStopAtLevel=1 /tmp/Get.java "$@"`,
};
const NO_PROXY =
  'unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY; JAVA_TOOL_OPTIONS=$(echo $JAVA_TOOL_OPTIONS | grep -o -- "-Djavax.*")';

describe.each([
  ["as it is", ":"],
  ["with its proxy variables unset", NO_PROXY],
])("%s,", (_, prelude) => {
  test.each(Object.entries(CLIENTS))("%s reaches an intercepted and a spliced origin", async (_, script) => {
    await clients.exec(
      "sh",
      "-ec",
      `${prelude}; ${script}`,
      "sh",
      "https://git.code.test/r",
      "https://www.plain.test/r",
    );
    expect([...new Set(credentials())]).toEqual(["Bearer example-shop-token", undefined]);
  });
});

test("a client with no variables at all finds the CA at the system's path, and is still judged", async () => {
  const bare = (...options) => clients.exec("env", "-i", "/usr/local/bin/curl", "-sS", ...options, ORDER);
  await bare("--fail");
  expect(await bare("-X", "DELETE")).toContain("policy_denied");
  expect(credentials()).toEqual(["Bearer example-shop-token"]);
});

test("it has the apps' placeholders, and neither a token nor a raw socket", async () => {
  const look =
    "echo token=$SHOP_TOKEN; ls /var/run/secrets; python3 -c 'import socket; socket.socket(2, 3, 1); print(\"raw\")'; :";
  expect(await free.exec("sh", "-c", look)).toBe("token=\nkubernetes.io\nraw\n");
  expect(await clients.exec("sh", "-c", look)).toBe("token=replaced_by_egress_proxy\n");
});

test("no direct TCP, UDP or DNS leaves it, over either family", async () => {
  const hosts = [NODE, "fd00:200::1"];
  const heard = new Set();
  // The node's own port 53 is CoreDNS's over IPv4.
  const targets = [...hosts.map((host) => [host, 7000]), ["11.0.0.1", 53], [hosts[1], 53]];
  for (const [host, port] of targets) {
    const tcp = createServer((socket) =>
      socket.on("data", (who) => heard.add(`${who} tcp ${host} ${port}`)).on("error", () => {}),
    );
    const udp = createSocket(host.includes(":") ? "udp6" : "udp4", (who) => heard.add(`${who} udp ${host} ${port}`));
    await Promise.all([once(tcp.listen(port, host), "listening"), once(udp.bind(port, host), "listening")]);
    onTestFinished(() => void [tcp.close(), udp.close()]);
  }
  const script = `import json, socket, sys
for host, port in json.loads(sys.argv[1]):
  for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    s = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
    s.settimeout(10)
    try: s.connect((host, port)); s.send(socket.gethostname().encode())
    except OSError: pass`;
  // The pod without the label goes second, and shows that every listener can be reached.
  for (const pod of [clients, free]) await pod.exec("python3", "-c", script, JSON.stringify(targets));
  const expected = targets.flatMap(([host, port]) => ["tcp", "udp"].map((kind) => `free ${kind} ${host} ${port}`));
  await expect.poll(() => [...heard].sort()).toEqual(expected.sort());

  const lookUp = (pod) => pod.exec("nslookup", "-type=a", "www.plain.test.");
  expect([await lookUp(free), await lookUp(clients)].map((answer) => answer.includes("11.0.0.1"))).toEqual([
    true,
    false,
  ]);
});

test("a Job's very first request succeeds, also from its own init container, and the Job finishes", async () => {
  const { spec } = podOf({}, { command: ["curl", "-fsS", ORDER] }, { restartPolicy: "Never" });
  spec.initContainers = [{ ...spec.containers[0], name: "first" }];
  const job = { backoffLimit: 0, template: { metadata: { labels: SANDBOX }, spec } };
  await apply({ apiVersion: "batch/v1", kind: "Job", metadata: { namespace: "team-a", name: "once" }, spec: job });
  onTestFinished(() => kubectl("-n team-a delete job once --wait=false"));
  await kubectl("-n team-a wait job/once --for=condition=Complete --timeout=120s");
  expect(credentials()).toEqual(Array(2).fill("Bearer example-shop-token"));
});

test("a restricted sandbox starts only once it is shown to be locked in", async () => {
  const log = () => kubectl("-n strict logs box -c tidegate-init");
  const unblock = await block(["10.244.0.0/22", "fd00:244::/64"]);
  try {
    await apply(podOf({ namespace: "strict", name: "box", labels: SANDBOX }, {}, { serviceAccountName: "box" }));
    // While nobody can reach the webhook, that the pod cannot proves nothing.
    await expect.poll(log).toContain("cannot tell if a pod is locked in");
  } finally {
    await unblock();
  }
  await expect.poll(log).toMatch(/reached (10\.96|fd00:96).* past the gate\. .*enforces NetworkPolicy/);
  expect((await get("-n strict pod box")).status.phase).toBe("Pending");
  await letStart("strict", "box", "DROP");
});

test("under the restricted standard it runs without firewall or sidecar, behind the operator's NetworkPolicy", async () => {
  const { spec, metadata } = await get("-n strict pod box");
  expect(spec.initContainers.map(({ name }) => name)).toEqual(["tidegate-init"]);
  expect((await strict.curl("https://www.plain.test/")).output).toMatch(/^HTTP\/1.1 200 Connection established/);
  expect(origin.requests).toHaveLength(1);

  const policy = async (namespace) => (await get(`-n ${namespace} networkpolicy tidegate-sandboxes`)).spec;
  const wanted = await policy("strict");
  expect(wanted).toEqual({
    podSelector: { matchExpressions: [{ key: "tidegate.dev/mode", operator: "Exists" }] },
    policyTypes: ["Egress"],
    egress: [
      {
        to: [
          {
            namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "tidegate" } },
            podSelector: (await get("-n tidegate deployment tidegate-dataplane")).spec.selector,
          },
        ],
        ports: [8080, 1080, 8082].map((port) => ({ port, protocol: "TCP" })),
      },
    ],
  });
  expect(metadata.labels["tidegate.dev/mode"]).toBe("restricted");
  await kubectl("-n team-a patch networkpolicy tidegate-sandboxes --type merge -p", '{"spec":{"egress":[{}]}}');
  await expect.poll(() => policy("team-a")).toEqual(wanted);

  const open = { podSelector: {}, policyTypes: ["Egress"], egress: [{ to: [{ ipBlock: { cidr: "0.0.0.0/0" } }] }] };
  await apply({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { namespace: "strict", name: "open" },
    spec: open,
  });
  onTestFinished(() => kubectl("-n strict delete networkpolicy open"));
  await expect(apply(podOf({ namespace: "strict", name: "second", labels: SANDBOX }))).rejects.toThrow(
    'NetworkPolicy "open" allows it egress past the gate',
  );
});

const doctor = (line) => run("sh", ["-c", `node dist/cli/main.js doctor ${line}; echo exit $?`]);

test("doctor tells a locked pod from one whose NetworkPolicy is not enforced, and from one that is no sandbox", async () => {
  const [locked, open, none] = await Promise.all(
    ["-n team-a clients", "-n strict box", "-n team-a free --json"].map(doctor),
  );
  expect(locked).toMatch(
    /^ok +admitted .*\nok +identified .*\nok +trusts the CA .*verifies.*\nok +locked in .*\nok +apps .*shop.*\nok +placeholders .*\nok +route .*parent proxy.*\nok +status .*\nexit 0/,
  );
  expect(open).toMatch(
    /ok +trusts the CA .*\nFAIL +locked in +It reached ((10\.96|fd00:96)\S+ and ){2}the cluster's DNS.*\n(ok .*\n){4}exit 1/,
  );
  expect(JSON.parse(none.split("\n")[0])).toMatchObject({ ok: false, checks: [{ name: "admitted", ok: false }] });
});

test("an app that is closed and came after the pod fails doctor, and the pod gets an Event", async () => {
  const { spec } = await get("-n team-a externalapp shop");
  const late = { ...spec, urls: ["https://late.shop.test/*"], env: ["LATE_TOKEN"], requiredPolicies: ["absent"] };
  await apply(resource("ExternalApp", "team-a", "late", late));
  onTestFinished(() => kubectl("-n team-a delete xapp/late"));
  await expect.poll(() => kubectl("-n team-a events --for pod/clients")).toMatch(/PlaceholdersMissing .*LATE_TOKEN/);
  await expect
    .poll(() => doctor("-n team-a clients"))
    .toMatch(
      /FAIL +apps .*"late" is closed.*\nFAIL +placeholders .*LATE_TOKEN.*\nok .*\nFAIL +status .*"late".*\nexit 1/,
    );
});

test("a pod that reuses a deleted pod's address waits for a replica that is behind, and gets none of its credentials", async () => {
  const old = await startPod({ name: "old", labels: SANDBOX, annotations: { "tidegate.dev/user": "ada@example.com" } });
  const { podIP } = (await get("-n team-a pod old")).status;
  const [behind] = await replicas("dataplane");
  await old.curl(ORDER);
  expect(origin.requests.pop().authorization).toBe("Bearer example-shop-token");

  // Cut one replica off from the API server. It notices when it acknowledges the next event.
  const rule = `INPUT -s ${behind.address} -p tcp --dport 6443 -j REJECT --reject-with tcp-reset`;
  const iptables = (verb) => run("iptables", [verb, ...rule.split(" ")]);
  const failures = async () =>
    (await logOf(behind.name)).filter((line) => line.event === "watch_failed" && line.resource === "pods").length;
  const before = await failures();
  await iptables("-I");
  onTestFinished(() => iptables("-D").catch(() => {}));
  await kubectl("-n team-a annotate pod old example.com/note=1");
  await expect.poll(failures).toBeGreaterThan(before);

  await kubectl("-n team-a delete pod old");
  // The network plugin hands out the first free address after the one in this file.
  writeFileSync(
    join(STATE, "ipam/pods/last_reserved_ip.0"),
    podIP.replace(/\d+$/, (host) => `${host - 1}`),
  );
  const command = ["sh", "-c", `for i in 1 2 3 4 5 6 7 8 9 10; do curl -fsS ${ORDER}; done; exec sleep 86400`];
  await apply(podOf({ namespace: "team-b", name: "new", labels: SANDBOX }, { command }));
  onTestFinished(() => kubectl("-n team-b delete pod new --wait=false"));
  await expect
    .poll(() => kubectl("-n team-b logs new -c tidegate-init"))
    .toContain(`Replica ${behind.name}: The address ${podIP} is not known`);
  expect(origin.requests).toEqual([]);

  await iptables("-D");
  await expect.poll(credentials).toEqual(Array(10).fill(undefined));
  expect((await get("-n team-b pod new")).status.podIP).toBe(podIP);
});
