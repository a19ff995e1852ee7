// Who a sandbox is. Both backends take the same tests, with the same manifests.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { STATE } from "./support/chart.ts";
import { docker, labelFlags, startContainer, useDockerGate } from "./support/docker.ts";
import { get, kubectl } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { podOf, SANDBOX, startPod } from "./support/sandbox.ts";

const origin = await useOrigin();
const dockerGate = await useDockerGate();
const CURL = podOf({}).spec.containers[0].image;
const ORDER = ["https://api.shop.test/v1/orders/1"];
const SEARCH = [
  "https://mcp.crm.test/mcp",
  ...["--json", '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search_deals"}}'],
];

/** With no `user`, `start` runs a stranger that has no label. `reusing` is an address that has just been freed. */
const BACKENDS = {
  Kubernetes: {
    async start({ name, namespace, user, reusing }) {
      // The network plugin hands out the first free address after the one in this file.
      const before = reusing?.replace(/\d+$/, (host) => `${host - 1}`);
      if (before) writeFileSync(join(STATE, "ipam/pods/last_reserved_ip.0"), before);
      const identity = user && { labels: SANDBOX, annotations: { "tidegate.dev/user": user } };
      const { exec } = await startPod({ name, namespace, ...identity });
      return {
        address: (await get(`-n ${namespace} pod ${name}`)).status.podIP,
        sh: (...args) => exec("sh", "-c", ...args),
        remove: () => kubectl(`-n ${namespace} delete pod ${name}`),
      };
    },
    proxy: async () => `http://${(await get("-n tidegate service tidegate-proxy")).spec.clusterIP}:8080`,
  },
  Docker: {
    // The engine hands out the lowest free address.
    async start({ name, namespace, user }) {
      const labels = { ...SANDBOX, "tidegate.dev/namespace": namespace, "tidegate.dev/user": user };
      const address = await startContainer(name, ...(user ? [...labelFlags(labels), ...dockerGate.entering] : [CURL]));
      if (user) await expect.poll(() => docker(`logs ${name}`)).toContain('"ready"');
      const joining = `run --rm --cap-drop=ALL --network=container:${name} -e CURL_CA_BUNDLE=/etc/tidegate/bundle.crt`;
      return {
        address,
        sh: (...args) => docker(joining, dockerGate.mount, CURL, "sh", "-c", ...args),
        remove: () => docker(`rm -f ${name}`),
      };
    },
    proxy: async () => `http://${dockerGate.host}:8080`,
  },
};

/** The credential with which a request reached the origin, "bare", or the gate's refusal. */
async function outcome({ sh }, ...args) {
  const output = await sh('curl -sS -i "$@" 2>&1 || true', "curl", ...args);
  const [request] = origin.requests.splice(0);
  return request ? (request.authorization ?? "bare") : (/^x-tidegate-error: (\w+)/im.exec(output)?.[1] ?? output);
}

describe.each(Object.entries(BACKENDS))("on %s", (_, { start, proxy }) => {
  test("a sandbox has its namespace's and its user's credentials from its first request, whatever it claims", async () => {
    const [ada, bo, eve] = await Promise.all([
      start({ name: "identity-ada", namespace: "team-a", user: "ada@example.com" }),
      start({ name: "identity-bo", namespace: "team-b", user: "bo@example.com" }),
      start({ name: "identity-eve", namespace: "team-b", user: "eve@example.com" }),
    ]);
    expect(await outcome(ada, ...ORDER)).toBe("Bearer example-shop-token");
    expect(await outcome(bo, ...SEARCH)).toBe("Bearer example-crm-token");
    expect(await outcome(ada, ...SEARCH)).toBe("bare");
    const posing = ["--proxy", await proxy(), "--proxy-header", `X-Forwarded-For: ${bo.address}`];
    expect(await outcome(eve, ...SEARCH, ...posing, "--proxy-user", "bo@example.com:")).toBe("policy_denied");
  });

  test("whoever reuses a sandbox's address gets nothing of that sandbox's", async () => {
    const old = await start({ name: "identity-old", namespace: "team-a", user: "ada@example.com" });
    expect(await outcome(old, ...ORDER)).toBe("Bearer example-shop-token");
    await old.remove();

    const stranger = await start({ name: "identity-stranger", namespace: "team-a", reusing: old.address });
    expect(stranger.address).toBe(old.address);
    expect(await outcome(stranger, ...ORDER, "-k", "--proxy", await proxy())).toBe("unidentified_sandbox");
    await stranger.remove();

    const next = await start({
      name: "identity-new",
      namespace: "team-b",
      user: "bo@example.com",
      reusing: old.address,
    });
    expect(next.address).toBe(old.address);
    expect(await outcome(next, ...ORDER)).toBe("bare");
    expect(await outcome(next, ...SEARCH)).toBe("Bearer example-crm-token");
  });
});
