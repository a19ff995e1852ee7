import { BlockList, isIP } from "node:net";

const familyOf = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");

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
    if (bits === undefined) lists[family].addAddress(address, family);
    else lists[family].addSubnet(address, Number(bits), family);
  }
  return (address) => lists[familyOf(address)].check(address, familyOf(address));
}
