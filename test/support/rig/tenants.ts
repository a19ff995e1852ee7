// What a platform does in the cluster: it enables namespaces, starts sandboxes and holds tokens for the API.
import { ANNOTATIONS, GROUP, LABELS } from "../../../crds/names.ts";
import { INIT, MODE_LABEL } from "../../../lib/kube/pod.ts";
import type { Kubernetes, Manifest } from "./kubernetes.ts";

export interface SandboxOptions {
  namespace: string;
  name: string;
  user?: string;
  labels?: Record<string, string>;
  /** By default the next unused one, from 127.1.0.1 on. */
  address?: string;
}

export interface RigSandbox extends SandboxOptions {
  /** Connect from here, with `localAddress`, to be this sandbox. */
  address: string;
  pod: Manifest;
}

export function tenantsIn({ apply, setStatus, client }: Kubernetes) {
  let addresses = 0;
  return {
    /** Enables a namespace, and resolves to a token for the API with every right there and none elsewhere. */
    async addTenant(namespace: string): Promise<string> {
      const metadata = { namespace, name: "platform" };
      const apiGroup = "rbac.authorization.k8s.io";
      const rbac = { apiVersion: `${apiGroup}/v1`, metadata };
      const roleRef = { apiGroup, kind: "Role", name: metadata.name };
      await apply(
        { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels: { [LABELS.enabled]: "true" } } },
        { apiVersion: "v1", kind: "ServiceAccount", metadata },
        { ...rbac, kind: "Role", rules: [{ apiGroups: [GROUP], resources: ["*"], verbs: ["*"] }] },
        { ...rbac, kind: "RoleBinding", roleRef, subjects: [{ kind: "ServiceAccount", ...metadata }] },
      );
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${metadata.name}/token`;
      const body = { spec: { audiences: ["tidegate"], expirationSeconds: 86_400 } };
      return (await client.call<{ status: { token: string } }>({ method: "POST", path, body })).status.token;
    },

    /** A running pod as the webhook would have admitted it. The data planes learn of it a moment later. */
    async addSandbox(options: SandboxOptions): Promise<RigSandbox> {
      const {
        namespace,
        name,
        user,
        address = `127.1.${Math.floor(addresses / 250)}.${(addresses++ % 250) + 1}`,
      } = options;
      const labels = { ...options.labels, [LABELS.sandbox]: "true", [MODE_LABEL]: "firewall" };
      const metadata = { namespace, name, labels, ...(user && { annotations: { [ANNOTATIONS.user]: user } }) };
      const spec = { initContainers: [{ name: INIT, image: "none" }], containers: [{ name: "agent", image: "none" }] };
      const pod = { apiVersion: "v1", kind: "Pod", metadata, spec };
      await apply(pod);
      await setStatus(pod, { phase: "Running", podIP: address, podIPs: [{ ip: address }] });
      return { ...options, address, pod };
    },
  };
}
