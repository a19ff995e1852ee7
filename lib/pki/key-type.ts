/** What Tidegate's own roots can be made with. */
export const KEY_ALGORITHMS = {
  "ecdsa-p256": { name: "ECDSA", namedCurve: "P-256" },
  "rsa-4096": {
    name: "RSASSA-PKCS1-v1_5",
    hash: "SHA-256",
    modulusLength: 4096,
    publicExponent: Uint8Array.of(1, 0, 1),
  },
};

export type KeyType = keyof typeof KEY_ALGORITHMS;

export const isKeyType = (text: string): text is KeyType => Object.hasOwn(KEY_ALGORITHMS, text);
