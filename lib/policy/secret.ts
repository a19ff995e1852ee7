/** What the compiler needs of a Secret. */
export interface SecretData {
  labels: Record<string, string>;
  /** The values as text. */
  data: Record<string, string>;
}

/** The Secrets of one namespace, by name. The compiler checks the credential label itself. */
export type Secrets = ReadonlyMap<string, SecretData>;
