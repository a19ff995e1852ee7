import { BlockList, isIP } from "node:net";

const familyOf = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");

const MAPPED = new BlockList();
MAPPED.addSubnet("::ffff:0:0", 96, "ipv6");

export function isCidr(text: string): boolean {
  const [, address = "", bits] = /^([^/%]+)\/(\d{1,3})$/.exec(text) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128);
}

/** Tests whether an address lies in any of some CIDRs. A bare address is a range of one. */
export function inRanges(ranges: string[]): (address: string) => boolean {
  // BlockList also holds IPv4 addresses against IPv6 ranges, as mapped ones, so each family has its own.
  const lists = { ipv4: new BlockList(), ipv6: new BlockList() };
  for (const range of ranges) {
    const [address = "", bits] = range.split("/");
    const family = familyOf(address);
    const length = Number(bits ?? (family === "ipv4" ? 32 : 128));
    // Addresses are canonical, so a range that is written as mapped, such as ::ffff:10.0.0.0/104, meets only IPv4 ones.
    const mapped = length >= 96 && MAPPED.check(address, "ipv6");
    lists[mapped ? "ipv4" : family].addSubnet(address, length, family);
  }
  return (address) => lists[familyOf(address)].check(address, familyOf(address));
}
