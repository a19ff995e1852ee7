// The programs that a user would run. The cluster tests run under `testbed exec`, which puts them on the PATH.
import { execFile } from "node:child_process";
import { stringify } from "yaml";
import { until } from "../../support/rig/part.ts";

/** Resolves to standard output, and rejects with standard error. */
export function run(program: string, args: string[], input = ""): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 1 << 28 }, (error, stdout) =>
      error ? reject(error) : resolve(stdout),
    );
    // A program that reads no input may be gone before it is written.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** The words of `line` are split at spaces; the arguments after it are not. */
export const kubectl = (line: string, ...more: string[]) => run("kubectl", [...line.split(" "), ...more]);
export const helm = (line: string, ...more: string[]) => run("helm", [...line.split(" "), ...more]);

export const get = async (line: string) => JSON.parse(await kubectl(`get ${line} -o json`));

export const apply = (...items: object[]) =>
  run("kubectl", ["apply", "-f", "-"], items.map((item) => stringify(item, { version: "1.1" })).join("---\n"));

/** The object as the API server would store it. */
export const dryRun = async (object: object) =>
  JSON.parse(await run("kubectl", "create --dry-run=server -o json -f -".split(" "), JSON.stringify(object)));

export const patch = (line: string, change: object) => kubectl(`patch ${line} --type merge -p`, JSON.stringify(change));

export const waitReady = (line: string) => kubectl(`wait ${line} --for=condition=Ready --timeout=120s`);

export const resource = (kind: string, namespace: string | undefined, name: string, spec: object) => ({
  apiVersion: "tidegate.dev/v1alpha1",
  kind,
  metadata: { namespace, name },
  spec,
});

/** The pods of one of Tidegate's roles that are not on their way out. */
export async function replicas(role: "operator" | "dataplane") {
  const { items } = await get(`pods -n tidegate -l app.kubernetes.io/component=${role}`);
  return items
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ metadata, status }) => ({
      name: metadata.name,
      address: status.podIP,
      proxy: `http://${status.podIP}:8080`,
      restarts: status.containerStatuses?.[0].restartCount,
    }));
}

export async function logOf(pod: string) {
  const lines = (await kubectl(`logs -n tidegate ${pod}`)).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

/** The addresses to which kube-proxy still sends a Service of ours, although no pod has them. */
async function deadEndpoints() {
  const rules = await run("iptables-save", ["-t", "nat"]);
  const pods = (await get("pods -n tidegate")).items.map(({ status }) => status.podIP);
  const routed = [...rules.matchAll(/"tidegate\/.* --to-destination ([\d.]+):/g)].map(([, address]) => address);
  if (routed.length === 0) throw new Error("kube-proxy has no rule for Tidegate's Services.");
  return routed.filter((address) => !pods.includes(address));
}

/** Waits until only ready pods of the current version are left, and kube-proxy knows that. */
export async function settled() {
  await kubectl("-n tidegate rollout status deployment --timeout=180s");
  const leaving = (await get("pods -n tidegate")).items.filter(({ metadata }) => metadata.deletionTimestamp);
  for (const { metadata } of leaving)
    await kubectl(`-n tidegate wait pod/${metadata.name} --for=delete --timeout=220s`);
  await until("kube-proxy to forget the pods that have gone", async () => (await deadEndpoints()).length === 0, 60_000);
}

/** Waits until `kubectl tidegate` can work. */
export const aggregated = () =>
  kubectl("wait apiservice/v1.api.tidegate.dev --for=create --for=condition=Available --timeout=180s");
