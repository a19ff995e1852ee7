// Channels in a cluster. A Secret has no status, so what goes wrong is told in Events on it.

import { LABELS } from "../../crds/names.ts";
import { sha256 } from "../../lib/digest.ts";
import { Informer } from "../../lib/kube/informer.ts";
import type { Kube } from "../../lib/kube/kube.ts";
import { SECRETS, type Secret } from "../../lib/kube/objects.ts";
import type { Tenants } from "../../lib/kube/tenants.ts";
import { type Channel, readChannels } from "../../lib/notify/channel.ts";
import { recordEvent } from "../controllers/events.ts";
import { contentOf } from "../controllers/resources.ts";
import type { NotifierOptions } from "./notifier.ts";

/**
 * @limit operator :: A namespace's notification Secrets :: {NAMESPACE_BYTES} :: Further ones are ignored, and the log
 * says `object_ignored`
 */
const NAMESPACE_BYTES = 256 * 1024;

/** The same complaint makes one Event in this time, whichever replica has it. */
const REPEAT_MS = 10 * 60_000;

export async function kubeChannels(
  kube: Kube,
  ownNamespace: string,
  tenants: Tenants,
): Promise<Pick<NotifierOptions, "channels" | "failed">> {
  const secrets = new Informer<Secret>(kube, SECRETS, {
    labelSelector: LABELS.notify,
    namespaceBytes: NAMESPACE_BYTES,
  });
  await secrets.synced;
  const told = { period: 0, names: new Set<string>() };

  function complain({ namespace, name }: Pick<Channel, "namespace" | "name">, reason: string, message: string): void {
    const period = Math.floor(Date.now() / REPEAT_MS);
    if (told.period !== period) Object.assign(told, { period, names: new Set() });
    const uid = secrets.get(name, namespace)?.metadata.uid;
    const digest = sha256(JSON.stringify([uid, message, period]));
    if (!uid || told.names.has(digest)) return;
    told.names.add(digest);
    const event = { name: `tidegate-${digest.slice(0, 24)}`, type: "Warning", reason, message } as const;
    void recordEvent(kube, { apiVersion: "v1", kind: "Secret", namespace, name, uid }, event);
  }

  const byNamespace = new Map<string, Channel[]>();
  let all: Channel[] | undefined;
  function load(namespace: string): void {
    const labelled = secrets.in(namespace).map((one) => ({ namespace, name: one.metadata.name, ...contentOf(one) }));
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
