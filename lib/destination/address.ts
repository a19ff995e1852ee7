import { isIPv4 } from "node:net";
import ipaddr from "ipaddr.js";
import { inRanges } from "./cidr.ts";

/**
 * - global: anyone on the internet can reach it.
 * - private: part of some private network.
 * - special: this machine, its link, a cloud's metadata service, or no ordinary host at all.
 */
export type Reach = "global" | "private" | "special";

// Azure's host agent has a global address. Alibaba's, AWS's and Google's metadata services have private ones.
const isMetadata = inRanges(["168.63.129.16", "100.100.100.200", "fd00:ec2::/32", "fd20:ce::254"]);
const isAssignedIPv6 = inRanges(["2000::/3"]);
const isNat64 = inRanges(["64:ff9b::/96"]);
const PRIVATE_RANGES = ["private", "carrierGradeNat", "uniqueLocal"];

/** The IPv4 address that a packet for this IPv6 address is really for: NAT64 (RFC 6052) or ISATAP (RFC 5214). */
export function embeddedIPv4(address: string): string | undefined {
  if (isIPv4(address)) return undefined;
  const parsed = ipaddr.IPv6.parse(address);
  const isatap = parsed.parts[5] === 0x5efe && ((parsed.parts[4] ?? 0) & 0xfcff) === 0;
  return isatap || isNat64(address) ? parsed.toByteArray().slice(12).join(".") : undefined;
}

/** Takes a canonical address. */
export function reachOf(address: string): Reach {
  if (isMetadata(address)) return "special";
  const embedded = embeddedIPv4(address);
  if (embedded !== undefined && reachOf(embedded) !== "global") return "special";
  if (isNat64(address)) return "global";
  const range = ipaddr.parse(address).range();
  if (range === "unicast") return isIPv4(address) || isAssignedIPv6(address) ? "global" : "special";
  return PRIVATE_RANGES.includes(range) ? "private" : "special";
}
