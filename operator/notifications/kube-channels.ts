// Channels in a cluster. A Secret has no status, so what goes wrong is told in Events on it.

import { LABELS } from "../../crds/names.ts";
import { sha256 } from "../../lib/digest.ts";
import { KubeError } from "../../lib/kube/client.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { EVENTS, SECRETS, type Secret, secretValues } from "../../lib/kube/objects.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { type Channel, readChannels } from "../../lib/notify/channel.ts";
import type { NotifierOptions } from "./notifier.ts";

/** The same complaint makes one Event in this time, whichever replica has it. */
const REPEAT_MS = 10 * 60_000;

export async function kubeChannels(
  kube: Kube,
  ownNamespace: string,
  tenants: Tenants,
): Promise<Pick<NotifierOptions, "channels" | "failed">> {
  const secrets = new Informer<Secret>(kube, SECRETS, { labelSelector: LABELS.notify, namespaceBytes: 256 * 1024 });
  await secrets.synced;
  const told = { period: 0, names: new Set<string>() };

  function complain({ namespace, name }: Pick<Channel, "namespace" | "name">, reason: string, message: string): void {
    const now = new Date();
    const period = Math.floor(+now / REPEAT_MS);
    if (told.period !== period) Object.assign(told, { period, names: new Set() });
    const uid = secrets.get(name, namespace)?.metadata.uid;
    const digest = sha256(JSON.stringify([uid, message, period]));
    if (!uid || told.names.has(digest)) return;
    told.names.add(digest);
    const event = {
      metadata: { namespace, name: `tidegate-${digest.slice(0, 24)}` },
      involvedObject: { apiVersion: "v1", kind: "Secret", namespace, name, uid },
      source: { component: "tidegate" },
      ...{ type: "Warning", reason, message, count: 1, firstTimestamp: now, lastTimestamp: now },
    };
    kube.client.create(EVENTS, event).catch((error) => {
      if (!(error instanceof KubeError && error.status === 409))
        kube.log.warn({ event: "event_lost", reason: reasonOf(error) });
    });
  }

  const byNamespace = new Map<string, Channel[]>();
  let all: Channel[] | undefined;
  function load(namespace: string): void {
    const labelled = secrets.in(namespace).map((secret) => {
      return {
        namespace,
        name: secret.metadata.name,
        labels: secret.metadata.labels ?? {},
        data: secretValues(secret),
      };
    });
    const { channels, faults } = readChannels(labelled, ownNamespace, (name) => tenants.get(name));
    if (channels.length > 0) byNamespace.set(namespace, channels);
    else byNamespace.delete(namespace);
    all = undefined;
    for (const fault of faults) complain(fault, "InvalidChannel", `No notification is sent: ${fault.message}.`);
  }

  secrets.onChange(({ metadata }) => load(metadata.namespace ?? ""));
  tenants.onChange(load);
  for (const namespace of new Set(secrets.all().map(({ metadata }) => metadata.namespace ?? ""))) load(namespace);
  return {
    channels(): Channel[] {
      all ??= [...byNamespace.values()].flat();
      return all;
    },
    failed: (channel, why) => complain(channel, "NotificationFailed", `A notification failed: ${why}.`),
  };
}
