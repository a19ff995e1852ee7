// The webhook's own CA, which is apart from the sandboxes' because that one rotates, and its place in the two webhook
// configurations. The chart leaves those fields out, so that it renders the same every time. Every replica does this.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { startLoop } from "../../lib/async/loop.ts";
import type { KubeClient } from "../../lib/kube/client.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import {
  type Collection,
  type KubeObject,
  MANAGED,
  SECRETS,
  type Secret,
  secretData,
  secretValues,
} from "../../lib/kube/objects.ts";
import { WEBHOOK_SERVICE } from "../../lib/kube/pod.ts";
import { WorkQueue } from "../../lib/kube/work-queue.ts";
import {
  type Authority,
  createAuthority,
  DAY_MS,
  issueLeaf,
  type Leaf,
  loadAuthority,
} from "../../lib/pki/authority.ts";

const SECRET = "tidegate-webhook";
const CONFIGURATION = "tidegate";
const RENEW_MS = 365 * DAY_MS;

const configurations = (type: string): Collection => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: `${type}WebhookConfiguration`,
  plural: `${type.toLowerCase()}webhookconfigurations`,
});
const CONFIGURATIONS = { mutate: configurations("Mutating"), validate: configurations("Validating") };

interface Configuration extends KubeObject {
  webhooks?: { clientConfig: { caBundle?: string; service?: { path?: string } } }[];
}

export interface Registration {
  tls: Leaf;
  /** The CAs that the API server is to trust for it. */
  bundle: string;
  /** The first segment of the path. API servers show no client certificate by default, and an answer names a tenant's apps. */
  token: string;
}

/** A write that loses a race fails, and the next pass reads what won. */
async function ensureSecret(
  client: KubeClient,
  namespace: string,
): Promise<{ authority: Authority; bundle: string; token: string }> {
  const secret = await client.get<Secret>(SECRETS, { namespace, name: SECRET });
  const values = secret ? secretValues(secret) : {};
  const { "tls.crt": certificate = "", "tls.key": key = "", "previous.crt": previous = "", token } = values;
  // Nothing but the configurations trusts this CA, so one that is damaged can simply be replaced.
  const authority = await loadAuthority({ certificate, key }).catch(() => undefined);
  if (authority && token && authority.notAfter.getTime() - Date.now() > RENEW_MS)
    return { authority, bundle: certificate + previous, token };

  const next = await createAuthority();
  const data = secretData({
    "tls.crt": next.certificate,
    "tls.key": next.key,
    "previous.crt": authority?.certificate ?? "",
    token: token || randomBytes(16).toString("hex"),
  });
  const metadata = { namespace, name: SECRET, labels: MANAGED };
  if (secret) await client.replace(SECRETS, { ...secret, data });
  else await client.create(SECRETS, { metadata, data });
  return ensureSecret(client, namespace);
}

/** Calls `use` at the start, daily, and whenever the Secret or a configuration changes. Resolves after the first time. */
export function keepRegistered(kube: Kube, namespace: string, use: (current: Registration) => void): Promise<void> {
  const { client } = kube;
  async function register(): Promise<void> {
    const { authority, bundle, token } = await ensureSecret(client, namespace);
    const caBundle = Buffer.from(bundle).toString("base64");
    for (const [verb, collection] of Object.entries(CONFIGURATIONS)) {
      const existing = await client.get<Configuration>(collection, { name: CONFIGURATION });
      const webhooks = existing?.webhooks?.map((webhook) => {
        const service = { ...webhook.clientConfig.service, path: `/${token}/${verb}` };
        return { ...webhook, clientConfig: { service, caBundle } };
      });
      if (existing && !isDeepStrictEqual(webhooks, existing.webhooks))
        await client.replace(collection, { ...existing, webhooks });
    }
    use({ tls: await issueLeaf(authority, [`${WEBHOOK_SERVICE}.${namespace}.svc`]), bundle, token });
  }

  return new Promise((resolve) => {
    const queue = new WorkQueue(kube, "webhook", Promise.resolve(), () => register().then(resolve));
    const again = (): void => queue.add(CONFIGURATION);
    new Informer(kube, SECRETS, { namespace, name: SECRET }).onChange(again);
    for (const collection of Object.values(CONFIGURATIONS))
      new Informer(kube, collection, { name: CONFIGURATION }).onChange(again);
    startLoop(again, { everyMs: DAY_MS, atOnce: true, signal: kube.signal });
  });
}
