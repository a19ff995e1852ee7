// What Helm cannot do: upgrade CRDs, and make passwords and keys while rendering the same every time.
import { randomBytes } from "node:crypto";
import { GROUP } from "../../crds/names.ts";
import { ignoring, type KubeClient } from "../../lib/kube/client.ts";
import {
  type Collection,
  type KubeObject,
  MANAGED,
  SECRETS,
  type Secret,
  secretData,
  secretValues,
} from "../../lib/kube/objects.ts";
import { createPinned } from "../../lib/pki/authority.ts";

const DEFINITIONS: Collection = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
};
const RELEASE = `${GROUP}/release`;

/** A release candidate counts as its release. */
const isNewer = (one: string, other: string): boolean =>
  one.replace(/[-+].*/, "").localeCompare(other.replace(/[-+].*/, ""), "en", { numeric: true }) > 0;

/** A newer definition stays: an older one would drop fields from stored resources, and with them perhaps a restriction. */
export async function upgradeDefinition(client: KubeClient, definition: KubeObject, release: string): Promise<void> {
  const { name } = definition.metadata;
  const existing = await client.get<KubeObject>(DEFINITIONS, { name });
  if (isNewer(existing?.metadata.annotations?.[RELEASE] ?? "", release)) return;
  await client.apply(DEFINITIONS, { ...definition, metadata: { name, annotations: { [RELEASE]: release } } });
}

/** For the bundled servers, which take theirs at every start. Of several replicas, one creates the Secret. */
export async function ensurePasswords(client: KubeClient, namespace: string): Promise<void> {
  // NATS would read a value that starts with a digit as a number.
  const password = (): string => `p${randomBytes(24).toString("hex")}`;
  const metadata = { namespace, name: "tidegate-passwords", labels: MANAGED };
  const data = secretData({ postgres: password(), nats: password() });
  await client.create(SECRETS, { metadata, data }).catch(ignoring(409));
}

/** Resolves to the bundled servers' certificates, by file name. Of several replicas, one creates the Secret. */
export async function ensureCertificates(client: KubeClient, namespace: string): Promise<Record<string, string>> {
  const metadata = { namespace, name: "tidegate-servers", labels: MANAGED };
  const secret = await client.get<Secret>(SECRETS, metadata);
  if (secret) return Object.fromEntries(Object.entries(secretValues(secret)).filter(([name]) => name.endsWith(".crt")));
  const files: Record<string, string> = {};
  for (const server of ["postgres", "nats"]) {
    const { cert, key } = await createPinned(`tidegate-${server}`);
    Object.assign(files, { [`${server}.crt`]: cert, [`${server}.key`]: key });
  }
  await client.create(SECRETS, { metadata, data: secretData(files) }).catch(ignoring(409));
  return ensureCertificates(client, namespace);
}
