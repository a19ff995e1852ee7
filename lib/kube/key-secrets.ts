// The two Secrets that the operator creates once and both roles read: the encryption key and the CA.
import { type Authority, loadAuthority } from "../pki/authority.ts";
import { Keyring } from "../store/keyring.ts";
import { Informer } from "./informer.ts";
import type { Kube } from "./kube.ts";
import { SECRETS, type Secret, secretValues } from "./objects.ts";
import { reasonOf } from "./retry.ts";

export const KEY_SECRET = "tidegate-key";
export const CA_SECRET = "tidegate-ca";

type Values = Record<string, string>;

export function keyringIn({ key = "" }: Values): Keyring {
  return new Keyring(key);
}

export function authorityIn(values: Values): Promise<Authority> {
  return loadAuthority({ certificate: values["tls.crt"] ?? "", key: values["tls.key"] ?? "" });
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
