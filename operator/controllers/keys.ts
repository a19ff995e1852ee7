import { ignoring, type KubeClient } from "../../lib/kube/client.ts";
import { CA_SECRET, KEY_SECRET, keyringIn } from "../../lib/kube/key-secrets.ts";
import { MANAGED, SECRETS, type Secret, secretData, secretValues } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { createAuthority } from "../../lib/pki/authority.ts";
import type { Database } from "../../lib/store/database.ts";
import { bindKey, generateKey, isKeyBound, type Keyring } from "../../lib/store/keyring.ts";

/** Creates the encryption key unless it exists, and checks that it is the database's. */
export async function ensureKey(client: KubeClient, namespace: string, db: Database): Promise<Keyring> {
  // Asked before the Secret is read, since another replica may create and bind the key in between.
  const bound = await isKeyBound(db);
  const secret = await createOnce(client, { namespace, name: KEY_SECRET }, async () => {
    if (!bound) return { data: secretData({ key: generateKey() }) };
    throw new Error(
      `The database was written under an encryption key, but its Secret ${namespace}/${KEY_SECRET} is missing. ` +
        "Restore that Secret, or start with an empty database.",
    );
  });
  try {
    const keyring = keyringIn(secretValues(secret));
    await bindKey(db, keyring);
    return keyring;
  } catch (error) {
    throw new Error(`Secret ${namespace}/${KEY_SECRET}: ${reasonOf(error)}`);
  }
}

/** Creates the CA unless it exists. */
export async function ensureAuthority(client: KubeClient, namespace: string): Promise<void> {
  await createOnce(client, { namespace, name: CA_SECRET }, async () => {
    const { certificate, key } = await createAuthority();
    return { type: "kubernetes.io/tls", data: secretData({ "tls.crt": certificate, "tls.key": key }) };
  });
}

/** When replicas start together, the API server lets one create succeed, and the others read what it wrote. */
async function createOnce(
  client: KubeClient,
  place: { namespace: string; name: string },
  make: () => Promise<Omit<Secret, "metadata">>,
): Promise<Secret> {
  const metadata = { ...place, labels: MANAGED };
  for (;;) {
    const secret =
      (await client.get<Secret>(SECRETS, place)) ??
      (await client.create<Secret>(SECRETS, { metadata, ...(await make()) }).catch(ignoring(409)));
    if (secret) return secret;
  }
}
