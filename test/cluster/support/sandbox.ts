import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { parseAllDocuments } from "yaml";
import { apply, kubectl, waitReady } from "./kubectl.ts";

/** Real curl in a pod, with the pod's own proxy variables. `status` is the CONNECT's if that was refused, and 0 with no answer. */
export function sandbox(namespace: string, pod = "agent") {
  const exec = (...command: string[]) => kubectl(`-n ${namespace} exec ${pod} --`, ...command);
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

/** A copy of the examples' pod in team-a, with other metadata, until the test ends. */
export async function startPod(metadata: { name: string; labels?: object; annotations?: object }) {
  const examples = parseAllDocuments(readFileSync("examples/cluster/team-a.yaml", "utf8"));
  const pod = examples.map((document) => document.toJS()).find(({ kind }) => kind === "Pod");
  await apply({ ...pod, metadata: { namespace: "team-a", ...metadata } });
  onTestFinished(() => kubectl(`-n team-a delete pod ${metadata.name} --wait=false`));
  await waitReady(`-n team-a pod/${metadata.name}`);
  return sandbox("team-a", metadata.name);
}
