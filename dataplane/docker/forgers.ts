// Docker's networks pass a forged source address, and Docker grants NET_RAW by default. So a sandbox that keeps it
// could act as any neighbour, whether or not the gate serves it.
import type { ContainerInfo, HostConfig } from "dockerode";
import { LABELS } from "../../crds/names.ts";

export const isLabelled = ({ Labels }: ContainerInfo): boolean => Labels?.[LABELS.sandbox] === "true";

const networksOf = ({ NetworkSettings }: ContainerInfo): string[] => Object.keys(NetworkSettings?.Networks ?? {});

function names(list: string[] | null | undefined, capability: string): boolean {
  return list?.some((any) => ["ALL", capability].includes(any.toUpperCase().replace(/^CAP_/, ""))) ?? false;
}

/** A network's owner needs NET_ADMIN to set up its firewall. One that joins could only undo that. */
function excessOf({ Privileged, CapAdd, CapDrop }: HostConfig, joins: boolean): string | undefined {
  if (Privileged) return "is privileged; start it without --privileged";
  if (names(CapAdd, "NET_RAW") || !names(CapDrop, "NET_RAW")) return "has NET_RAW; start it with --cap-drop ALL";
  return joins && names(CapAdd, "NET_ADMIN") ? "has NET_ADMIN; start it without" : undefined;
}

/** The container whose network this one is in, and those between. */
function chainOf(container: ContainerInfo, byId: Map<string, ContainerInfo>): ContainerInfo[] {
  const chain = new Set([container]);
  for (const { HostConfig } of chain) {
    const owner = byId.get(HostConfig?.NetworkMode?.replace(/^container:/, "") ?? "");
    if (owner) chain.add(owner);
  }
  return [...chain];
}

/**
 * For each labelled container whose address another sandbox could take, by its id, why. `configOf` gives nothing for a
 * container that is gone.
 */
export async function findForgeable(
  running: ContainerInfo[],
  configOf: (id: string) => Promise<HostConfig | undefined>,
): Promise<Map<string, string>> {
  const byId = new Map(running.map((container) => [container.Id, container]));
  const open = new Map<string, string>();
  await Promise.all(
    running.map(async (container) => {
      const chain = chainOf(container, byId);
      const config = chain.some(isLabelled) ? await configOf(container.Id) : undefined;
      const excess = config && excessOf(config, chain.length > 1);
      const name = container.Names[0]?.replace(/^\//, "");
      for (const network of excess ? chain.flatMap(networksOf) : [])
        open.set(network, `any address on the network ${network} could be forged, since ${name} ${excess}`);
    }),
  );
  const forgeable = new Map<string, string>();
  for (const container of running.filter(isLabelled)) {
    const [why] = networksOf(container).flatMap((network) => open.get(network) ?? []);
    if (why) forgeable.set(container.Id, why);
  }
  return forgeable;
}
