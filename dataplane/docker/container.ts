import type { ContainerInspectInfo } from "dockerode";
import { ANNOTATIONS, GROUP, LABELS } from "../../crds/names.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import { CA_LABEL, NO_CA } from "../../lib/sandbox/wiring.ts";

const NAMESPACE_LABEL = `${GROUP}/namespace`;

export interface ContainerSettings {
  /** Of a container that names none. */
  namespace: string;
  isNamespace(name: string): boolean;
  /** The newest root that a container could read at this time. */
  generationAt(start: Date): number;
}

/** A labelled container that is not served, and why. */
export interface Misfit {
  fault: string;
}

export function addressesOf({ NetworkSettings }: ContainerInspectInfo): string[] {
  const networks = Object.values(NetworkSettings.Networks ?? {});
  return networks.flatMap(({ IPAddress, GlobalIPv6Address }) => [IPAddress, GlobalIPv6Address]).filter(Boolean);
}

/** Each run of a container is a sandbox of its own, so a restart closes its connections and can bring a newer root. */
export function sandboxIn(
  container: ContainerInspectInfo,
  imageLabels: Record<string, string>,
  settings: ContainerSettings,
): Sandbox | Misfit {
  const { Id, Created, Name, State, Config, HostConfig } = container;
  const labels = Config.Labels;
  // Docker merges an image's labels into the container's, and `docker commit` copies a sandbox's into the image.
  const keys = [LABELS.sandbox, NAMESPACE_LABEL, ...Object.values(ANNOTATIONS)];
  const inherited = keys.find((key) => labels[key] && labels[key] === imageLabels[key]);
  if (inherited) return { fault: `its image sets the label ${inherited}, and an image may not choose its identity` };
  if (/^(host$|container:)/.test(HostConfig.NetworkMode ?? "")) return { fault: "it has no network of its own" };
  const namespace = labels[NAMESPACE_LABEL] ?? settings.namespace;
  if (!settings.isNamespace(namespace)) return { fault: `its label ${NAMESPACE_LABEL} is not a namespace's name` };

  const generation = labels[CA_LABEL] === NO_CA ? NO_CA : `${settings.generationAt(new Date(State.StartedAt))}`;
  const name = Name.replace(/^\//, "");
  const id = labels[ANNOTATIONS.sandboxId] || name;
  return {
    uid: `${Id}@${State.StartedAt}`,
    lastingUid: Id,
    createdAt: Date.parse(Created) || undefined,
    namespace,
    id,
    name: id === name ? undefined : name,
    user: labels[ANNOTATIONS.user] || undefined,
    labels: { ...labels, [CA_LABEL]: generation },
    addresses: addressesOf(container),
    terminating: false,
  };
}
