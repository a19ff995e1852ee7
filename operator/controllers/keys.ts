import { ignoring, type KubeClient } from "../../lib/kube/client.ts";
import { CA_SECRET, changeRoots, KEY_SECRET, keyringIn } from "../../lib/kube/key-secrets.ts";
import {
  CONFIG_MAPS,
  MANAGED,
  pathOf,
  SECRETS,
  type Secret,
  secretData,
  secretValues,
} from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { ROOTS_FILE, type RootSource, Roots } from "../../lib/pki/roots.ts";
import { upkeep } from "../../lib/pki/upkeep.ts";
import { TRUST_CONFIG_MAP } from "../../lib/sandbox/wiring.ts";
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
    throw new Error(`Secret ${namespace}/${KEY_SECRET}: ${reasonOf(error)}`, { cause: error });
  }
}

/** Creates the CA unless it exists, or has existed. */
export async function ensureAuthority(client: KubeClient, namespace: string, source: RootSource = {}): Promise<void> {
  // Asked before the Secret is read, since another replica may create and publish the CA in between.
  const query = { fieldSelector: `metadata.name=${TRUST_CONFIG_MAP}` };
  const published = await client.call<{ items: unknown[] }>({ path: pathOf(CONFIG_MAPS, { namespace }), query });
  await createOnce(client, { namespace, name: CA_SECRET }, async () => {
    if (published.items.length === 0) return { data: secretData({ [ROOTS_FILE]: (await Roots.create(source)).text }) };
    throw new Error(
      `Sandboxes trust a CA whose Secret ${namespace}/${CA_SECRET} is missing. Restore that Secret, or delete the ` +
        `ConfigMap ${namespace}/${TRUST_CONFIG_MAP} to get a new CA, and then restart every sandbox.`,
    );
  });
  // Rotation is the leader's job, but with an expired CA no replica would get as far as the election.
  await changeRoots(client, namespace, async (roots) =>
    roots.newest.authority.notAfter > new Date() ? roots : upkeep(roots, source, () => true),
  );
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
