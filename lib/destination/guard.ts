import { isIP, isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import { LRUCache } from "lru-cache";
import type { Endpoint } from "../endpoint.ts";
import { embeddedIPv4, type Reach, reachOf } from "./address.ts";
import { inRanges } from "./cidr.ts";
import { type ConnectTo, follow } from "./connect-to.ts";
import { canonicalAddress } from "./host.ts";
import type { Parent, Via } from "./parent.ts";
import type { Resolve } from "./resolver.ts";

/** Which addresses a destination may have, besides global ones. */
export type Permit =
  | { kind: "global" }
  /** An `internal` entry: any address. */
  | { kind: "internal" }
  /** A private MCP server outside the cluster: these ranges, or any private address if `ranges` is absent. */
  | { kind: "private"; ranges?: string[] }
  /** A private MCP server behind a Service: that Service's own addresses. */
  | { kind: "service"; addresses: string[] };

/** The only addresses that may be dialled for a destination. */
export interface Route {
  addresses: string[];
  port: number;
  /** Whether a --connect-to rule gave the address, which makes it allowed. */
  named: boolean;
  /** Set if the parent proxy makes the connection. `addresses` is then empty for a name that only it can resolve. */
  via?: Via;
}

/** Whether nothing but the origin's certificate could show that the parent has not connected to an internal address. */
export const isBlind = ({ via, addresses }: Route): boolean => via?.trusted === false && addresses.length === 0;

/** A tunnel has no scheme. */
type Destination = Endpoint & { scheme?: string };

export type Clearance =
  | ({ kind: "route" } & Route)
  | { kind: "blocked"; reason: "internal_address" | "ipv6_not_configured" | "own_address" }
  | { kind: "unresolved"; cause: string };

export interface GuardOptions {
  cluster: { internalCidrs: string[]; clusterCidrs: string[]; ipv6: boolean };
  resolve: Resolve;
  connectTo: ConnectTo[];
  parent?: Parent;
  /** Listeners of this machine that no sandbox may reach, whatever allows it. */
  forbidden(): Endpoint[];
  /** This machine's addresses. */
  own?: string[];
}

type Zone = Reach | "cluster";

export interface Guard {
  /** The name to resolve for a destination. Undefined if it is an address already. */
  nameOf(destination: Endpoint): string | undefined;
  /**
   * Takes the addresses of that name, and refuses them all if any may not be reached. `listed` says that the platform
   * has written the name out, and so trusts its DNS.
   */
  check(destination: Destination, permit: Permit, resolved?: string[], listed?: boolean): Clearance;
  /** Resolves a destination once, and checks it. */
  clear(destination: Destination, permit: Permit): Promise<Clearance>;
  permits(route: Route, permit: Permit): boolean;
}

const interfaceAddresses = (): string[] =>
  Object.values(networkInterfaces()).flatMap((entries = []) => entries.map(({ address }) => canonicalAddress(address)));

export function createGuard({
  cluster,
  resolve,
  connectTo,
  parent,
  forbidden,
  own = interfaceAddresses(),
}: GuardOptions): Guard {
  const inCluster = inRanges(cluster.clusterCidrs);
  const isInternal = inRanges(cluster.internalCidrs);
  const isThisMachine = inRanges([...own, "127.0.0.0/8", "0.0.0.0/8", "::1", "::"]);

  const zones = new LRUCache<string, Zone>({
    max: 10_000,
    memoMethod: (address) => {
      const reach = reachOf(address);
      const spellings = [address, embeddedIPv4(address) ?? address];
      if (reach === "special" || spellings.some(isThisMachine)) return "special";
      if (spellings.some(inCluster)) return "cluster";
      return spellings.some(isInternal) ? "private" : reach;
    },
  });

  function isPermitted(address: string, permit: Permit): boolean {
    const zone = zones.memo(address);
    if (zone === "global") return true;
    if (permit.kind === "service") return zone !== "special" && permit.addresses.includes(address);
    return permit.kind === "private" && zone === "private" && (!permit.ranges || inRanges(permit.ranges)(address));
  }

  const isExempt = ({ named }: Route, permit: Permit): boolean => named || permit.kind === "internal";
  const permits = (route: Route, permit: Permit): boolean =>
    isExempt(route, permit) || route.addresses.every((address) => isPermitted(address, permit));

  function nameOf(destination: Endpoint): string | undefined {
    const { host } = follow(connectTo, destination);
    // Every request comes here, and `isIP` is slow to turn a name down.
    return (host.includes(":") ? isIP(host) : isIPv4(host)) ? undefined : host;
  }

  function checkAddresses(destination: Endpoint, permit: Permit, resolved?: string[]): Clearance {
    const { host, port, named } = follow(connectTo, destination);
    const addresses = resolved ?? [host];
    if (forbidden().some((listener) => listener.port === port) && addresses.some(isThisMachine)) {
      return { kind: "blocked", reason: "own_address" };
    }
    const route = { kind: "route", addresses, port, named } as const;
    if (!permits(route, permit)) return { kind: "blocked", reason: "internal_address" };
    if (cluster.ipv6 || isExempt(route, permit) || addresses.length === 0) return route;
    // A neighbour's IPv6 address is often global, so only the platform's own list can tell it from an origin's.
    const usable = addresses.filter((address) => isIPv4(address) || zones.memo(address) !== "global");
    return usable.length > 0 ? { ...route, addresses: usable } : { kind: "blocked", reason: "ipv6_not_configured" };
  }

  const isGlobal = (address: string): boolean => zones.memo(address) === "global";

  const check: Guard["check"] = (destination, permit, resolved, listed = false) => {
    const route = checkAddresses(destination, permit, resolved);
    if (!parent || route.kind !== "route") return route;
    const { host, scheme = destination.port === 80 ? "http" : "https" } = destination;
    const { addresses, port, named } = route;
    // An internal address that is permitted is the gate's own to reach. The parent could take it for another machine.
    const outside = !named && addresses.every(isGlobal);
    const proxy = outside ? parent.proxyFor(destination, scheme === "http", addresses) : undefined;
    if (!proxy) return addresses.length > 0 ? route : { kind: "unresolved", cause: "ENOTFOUND" };
    // A parent that trusts its own address would serve a sandbox past the gate.
    if (host === proxy.host && port === proxy.port) return { kind: "blocked", reason: "own_address" };
    const trusted = listed || parent.guarded === true || permit.kind === "internal" || resolved === undefined;
    return { ...route, via: { proxy, host, trusted } };
  };

  const clear: Guard["clear"] = async (destination, permit) => {
    const name = nameOf(destination);
    try {
      return check(destination, permit, name === undefined ? undefined : await resolve(name));
    } catch (error) {
      return { kind: "unresolved", cause: (error as NodeJS.ErrnoException).code ?? "failed" };
    }
  };

  return { nameOf, check, clear, permits };
}
