import { followSecret, KEY_SECRET } from "../../lib/kube/key-secrets.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { tendKeys } from "../../lib/store/key-rotation.ts";
import type { Store } from "../../lib/store/store.ts";

/** Takes part in the rotation that a change to the key's Secret begins. Resolves to the function that stops that. */
export async function followKeys(kube: Kube, namespace: string, store: Store): Promise<() => Promise<void>> {
  await followSecret(kube, { namespace, name: KEY_SECRET }, ({ key = "" }) => void store.keyring.load(key));
  return tendKeys(store);
}
