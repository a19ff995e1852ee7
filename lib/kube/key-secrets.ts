// The two Secrets that the operator creates and both roles read: the encryption key and the CA.
import { type AuthorityPem, loadAuthority } from "../pki/authority.ts";
import { ROOTS_FILE, Roots } from "../pki/roots.ts";
import { Keyring } from "../store/keyring.ts";
import { ignoring, type KubeClient } from "./client.ts";
import { Informer } from "./informer.ts";
import type { Kube } from "./kube.ts";
import { MANAGED, SECRETS, type Secret, secretData, secretValues } from "./objects.ts";
import { reasonOf } from "./retry.ts";

export const KEY_SECRET = "tidegate-key";
export const CA_SECRET = "tidegate-ca";

type Values = Record<string, string>;

export function keyringIn({ key = "" }: Values): Keyring {
  return new Keyring(key);
}

export async function authorityIn(values: Values): Promise<Roots> {
  if (values["tls.crt"] && !values[ROOTS_FILE]) {
    throw new Error("This name is the operator's. Give your own CA's Secret another, and set ca.secretName to that.");
  }
  return Roots.read(values[ROOTS_FILE] ?? "");
}

/** The user's own CA, in cert-manager's layout. */
export async function broughtIn(values: Values): Promise<AuthorityPem> {
  const pem = { certificate: `${values["tls.crt"] ?? ""}\n${values["ca.crt"] ?? ""}`, key: values["tls.key"] ?? "" };
  await loadAuthority(pem);
  return pem;
}

/** Stores what `make` returns, unless that is its argument. If another writer came between, it starts again. */
export async function changeRoots(
  client: KubeClient,
  namespace: string,
  make: (roots: Roots) => Promise<Roots>,
): Promise<Roots> {
  const place = { namespace, name: CA_SECRET };
  for (;;) {
    const secret = await client.get<Secret>(SECRETS, place);
    if (!secret) throw new Error(`There is no Secret ${namespace}/${CA_SECRET}.`);
    const stored = await authorityIn(secretValues(secret)).catch((error) => {
      throw new Error(`Secret ${namespace}/${CA_SECRET}: ${reasonOf(error)}`);
    });
    const roots = await make(stored);
    if (roots === stored) return roots;
    const metadata = { ...place, labels: MANAGED, resourceVersion: secret.metadata.resourceVersion };
    const writing = client.apply(SECRETS, { metadata, data: secretData({ [ROOTS_FILE]: roots.text }) });
    if (await writing.then(() => true, ignoring(409))) return roots;
  }
}

/** The latest usable content of a Secret. */
export interface Followed<T> {
  current: T;
  /** Listens until the signal aborts. */
  onChange(signal: AbortSignal, listener: () => void): void;
}

/**
 * Waits until the Secret exists, and rejects if `read` refuses it. Later, a Secret that is deleted or refused leaves
 * the last good value in place.
 */
export function followSecret<T>(
  kube: Kube,
  place: { namespace: string; name: string },
  read: (values: Values) => T | Promise<T>,
): Promise<Followed<T>> {
  const secrets = new Informer<Secret>(kube, SECRETS, place);
  const changes = new EventTarget();
  let followed: Followed<T> | undefined;
  let reading = Promise.resolve();

  return new Promise((resolve, reject) => {
    async function take(secret: Secret | undefined): Promise<void> {
      try {
        if (!secret) throw new Error("It has been deleted.");
        const current = await read(secretValues(secret));
        followed ??= {
          current,
          onChange: (signal, listener) => changes.addEventListener("change", listener, { signal }),
        };
        followed.current = current;
        resolve(followed);
        changes.dispatchEvent(new Event("change"));
      } catch (error) {
        const reason = `Secret ${place.namespace}/${place.name}: ${reasonOf(error)}`;
        if (followed) kube.log.error({ event: "secret_ignored", reason });
        else reject(new Error(reason));
      }
    }
    secrets.onChange(() => {
      const secret = secrets.get(place.name);
      reading = reading.then(() => take(secret));
    });
  });
}
