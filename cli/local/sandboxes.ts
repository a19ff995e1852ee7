import { canonicalAddress } from "../../lib/destination/host.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import type { Sandboxes } from "../../operator/api/sandboxes.ts";
import type { Plan } from "./plan.ts";

/** The API's view of the sandboxes that this process's gate serves. */
export function localSandboxes(index: SandboxIndex, plan: () => Plan): Sandboxes {
  const within = (name: string): Sandbox[] => index.all().filter(({ namespace }) => namespace === name);
  return {
    within: async (namespace) => within(namespace),
    find: async (namespace, id) => within(namespace).filter((sandbox) => sandbox.id === id),
    owners: async () =>
      plan().namespaces.flatMap(({ name, uid }) =>
        within(name).map(({ id, user }) => ({ namespaceUid: uid, sandbox: id, user })),
      ),
    worksFor: async (namespace, user) => within(namespace).some((sandbox) => sandbox.user === user),
    sendsFrom(address): boolean {
      // These are also the admin's. What comes through the gate is stopped there, by the guard.
      if (["127.0.0.1", "::1"].includes(canonicalAddress(address))) return false;
      const found = index.identify(address);
      return found.kind === "contested" || (found.kind === "sandbox" && found.sandbox.addresses !== "any");
    },
    cluster: () => plan().cluster,
  };
}
