// People with a kubeconfig, who have `kubectl tidegate` installed.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { NODE, STATE } from "./chart.ts";
import { kubectl, run } from "./kubectl.ts";

const { bin } = JSON.parse(readFileSync("package.json", "utf8"));

async function certificateOf(name: string, groups: string[], home: string) {
  const subject = `/CN=${name}${groups.map((group) => `/O=${group}`).join("")}`;
  const script = `openssl req -utf8 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$1/key" -subj "$2" |
    openssl x509 -req -CA "$0/ca.crt" -CAkey "$0/ca.key" -days 1 -out "$1/cert"`;
  await run("sh", ["-c", script, STATE, home, subject]);
  return { "client-certificate": "cert", "client-key": "key" };
}

/** It insists on what kubectl tells a plugin, and is named by a path from the kubeconfig's folder. */
function pluginFor(token: string, home: string) {
  const apiVersion = "client.authentication.k8s.io/v1";
  const credential = JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } });
  const script = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" | grep -q '"server":"https://${NODE}' && echo '${credential}'\n`;
  writeFileSync(join(home, "sign-in"), script, { mode: 0o755 });
  return { exec: { apiVersion, command: "./sign-in", interactiveMode: "Never", provideClusterInfo: true } };
}

/** With a token or a plugin, `name` is a service account of the namespace. */
export async function person(by: "certificate" | "token" | "plugin", name: string, namespace: string, groups = []) {
  const home = mkdtempSync(join(STATE, "home-"));
  const token = by === "certificate" ? "" : (await kubectl(`-n ${namespace} create token ${name}`)).trim();
  const user =
    by === "token" ? { token } : by === "plugin" ? pluginFor(token, home) : await certificateOf(name, groups, home);
  const config = {
    clusters: [
      { name: "testbed", cluster: { server: `https://${NODE}:6443`, "certificate-authority": `${STATE}/ca.crt` } },
    ],
    users: [{ name, user }],
    contexts: [{ name: "work", context: { cluster: "testbed", user: name, namespace } }],
    "current-context": "work",
  };
  writeFileSync(join(home, "config"), JSON.stringify({ apiVersion: "v1", kind: "Config", ...config }));
  for (const [program, path] of Object.entries(bin)) symlinkSync(resolve(path), join(home, program));
  const env = { PATH: `${home}:${process.env.PATH}`, HOME: home, TMPDIR: home, KUBECONFIG: join(home, "config") };

  /** The words of `line` are split at spaces; the arguments after it are not. It rejects with standard error. */
  function types(line: string, ...more: string[]) {
    const [program, ...words] = line.split(" ");
    return promisify(execFile)(program, [...words, ...more], { env });
  }
  return {
    kubeconfig: env.KUBECONFIG,
    types,
    kubectl: async (line: string, ...more: string[]) => (await types(`kubectl ${line}`, ...more)).stdout,
    tidegate: async (line: string, ...more: string[]) =>
      JSON.parse((await types(`kubectl tidegate ${line}`, ...more, "--json")).stdout),
  };
}
