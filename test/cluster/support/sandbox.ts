import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { parseAllDocuments } from "yaml";
import { apply, get, kubectl, run, waitReady } from "./kubectl.ts";

/** Real curl in a pod, with the pod's own proxy variables. `status` is the CONNECT's if that was refused, and 0 with no answer. */
export function sandbox(namespace: string, pod = "agent") {
  const exec = (...command: string[]) => kubectl(`-n ${namespace} exec ${pod} --quiet --`, ...command);
  return {
    exec,
    async curl(url: string, ...options: string[]) {
      const script = 'curl -sS -i -w "\\n%{http_connect} %{http_code}" "$@" 2>&1 || true';
      const output = await exec("sh", "-c", script, "curl", ...options, url);
      const [connect, code] = output.slice(-7).split(" ").map(Number);
      const status = code || (connect === 200 ? 0 : connect);
      return { status, error: /^x-tidegate-error: (\w+)/im.exec(output)?.[1], output };
    },
  };
}

export const ada = sandbox("team-a");
export const bo = sandbox("team-b");

export const SANDBOX = { "tidegate.dev/sandbox": "true" };

/** The examples' pod with other metadata, in team-a unless that names a namespace. `container` changes its container. */
export function podOf(metadata: object, container = {}, spec = {}) {
  const examples = parseAllDocuments(readFileSync("examples/cluster/team-a.yaml", "utf8"));
  const pod = examples.map((document) => document.toJS()).find(({ kind }) => kind === "Pod");
  const containers = [{ ...pod.spec.containers[0], ...container }];
  return { ...pod, metadata: { namespace: "team-a", ...metadata }, spec: { ...pod.spec, containers, ...spec } };
}

/** Runs such a pod until the test ends. */
export async function startPod(metadata: { name: string; namespace?: string }, container = {}, spec = {}) {
  const { name, namespace = "team-a" } = metadata;
  await apply(podOf(metadata, container, spec));
  onTestFinished(() => kubectl(`-n ${namespace} delete pod ${name} --wait=false --ignore-not-found`));
  await waitReady(`-n ${namespace} pod/${name}`);
  return sandbox(namespace, name);
}

/** Keeps these addresses from the webhook's port, until the function that it returns is called. */
export async function block(sources: string[], verdict = "REJECT") {
  const rule = (source) => `FORWARD -s ${source} -p tcp --dport 9443 -j ${verdict}`.split(" ");
  const change = (verb) =>
    Promise.all(sources.map((one) => run(one.includes(":") ? "ip6tables" : "iptables", ["-w", verb, ...rule(one)])));
  await change("-I");
  return () => change("-D");
}

/** The testbed enforces no NetworkPolicy. This stands in for one until a restricted sandbox has started. */
export async function letStart(namespace: string, pod: string, verdict?: string) {
  await kubectl(`-n ${namespace} wait pod/${pod} --for=jsonpath={.status.podIP} --timeout=120s`);
  const addresses = (await get(`-n ${namespace} pod ${pod}`)).status.podIPs.map(({ ip }) => ip);
  const unblock = await block(addresses, verdict);
  await waitReady(`-n ${namespace} pod/${pod}`).finally(unblock);
}

/** A sandbox of Ada's with no firewall. Only such a one can pick a replica. */
export async function useDirect() {
  await kubectl("label namespace team-a --overwrite tidegate.dev/mode=restricted");
  const metadata = { name: "direct", labels: SANDBOX, annotations: { "tidegate.dev/user": "ada@example.com" } };
  const create = run("kubectl", ["create", "-f", "-"], JSON.stringify(podOf(metadata)));
  await create
    .catch((error) => expect(error.message).toContain("AlreadyExists"))
    .finally(() => kubectl("label namespace team-a tidegate.dev/mode-"));
  await letStart("team-a", "direct");
  return sandbox("team-a", "direct");
}

/** Runs a command over and over in a pod, with no need of the API server, until the function that it returns is called. */
export async function repeat({ exec }: ReturnType<typeof sandbox>, command: string) {
  const file = `/tmp/${randomUUID()}`;
  const loop = `until [ -e ${file}.stop ]; do ${command}; sleep 0.1; done; touch ${file}.done`;
  await exec("sh", "-c", `(${loop}) >${file} 2>&1 &`);
  const stop = () => exec("sh", "-c", `touch ${file}.stop; until [ -e ${file}.done ]; do sleep 0.1; done; cat ${file}`);
  // The test may have deleted the pod.
  onTestFinished(() => stop().catch(() => {}));
  return async () => (await stop()).trim().split("\n");
}
