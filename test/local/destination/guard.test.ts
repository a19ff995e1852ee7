import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { reachOf } from "../../../lib/destination/address.ts";
import { createGuard } from "../../../lib/destination/guard.ts";
import { canonicalHost, canonicalPattern, hostMatches, parseAuthority } from "../../../lib/destination/host.ts";
import { runs } from "../../support/fuzz.ts";

const GLOBAL = { kind: "global" };

/** The guard only ever answers; nothing here opens a connection. */
async function outcome(answer, permit = GLOBAL, { cluster = {}, connectTo = [] } = {}) {
  const guard = createGuard({
    cluster: { internalCidrs: [], clusterCidrs: [], ipv6: false, ...cluster },
    resolve: async () => answer.map(canonicalHost),
    connectTo,
    forbidden: () => [],
    own: ["10.7.7.7", "151.101.7.7"],
  });
  const clearance = await guard.clear({ host: "origin.test", port: 443 }, permit);
  return clearance.kind === "route" ? clearance.addresses : clearance.reason;
}

describe("reach", () => {
  const table = {
    global: ["1.1.1.1", "93.184.215.14", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "64:ff9b::1.1.1.1"],
    private: ["10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "fd12::1"],
    special: [
      ...["0.0.0.0", "0.1.2.3", "127.0.0.1", "127.255.0.1", "169.254.169.254", "168.63.129.16", "100.100.100.200"],
      ...[
        "192.0.0.192",
        "192.0.2.1",
        "198.18.0.1",
        "198.51.100.1",
        "203.0.113.1",
        "224.0.0.1",
        "240.0.0.1",
        "255.255.255.255",
      ],
      ...[
        "::",
        "::1",
        "fe80::1",
        "fec0::1",
        "ff02::1",
        "fd00:ec2::254",
        "2001:db8::1",
        "100::1",
        "::ffff:127.0.0.1",
        "::1.1.1.1",
      ],
      ...[
        "64:ff9b::10.0.0.1",
        "64:ff9b::a9fe:a9fe",
        "64:ff9b:1::1",
        "::ffff:0:10.0.0.1",
        "2002:a00:1::1",
        "2001::a00:1",
        "2606:4700::5efe:10.0.0.1",
      ],
    ],
  };
  test.each(Object.entries(table).flatMap(([reach, all]) => all.map((address) => [address, reach])))(
    "%s is %s",
    (address, reach) => {
      expect(reachOf(canonicalHost(address))).toBe(reach);
    },
  );
});

test("every spelling of an IPv4 address is the same host", () => {
  const base = fc.constantFrom(
    (n) => `${n}`,
    (n) => `0x${n.toString(16)}`,
    (n) => `0X${n.toString(16).toUpperCase()}`,
    (n) => `0${n.toString(8)}`,
  );
  fc.assert(
    fc.property(
      fc.ipV4(),
      fc.nat(3),
      fc.array(base, { minLength: 4, maxLength: 4 }),
      fc.constantFrom("", "."),
      (address, kept, bases, dot) => {
        const bytes = address.split(".").map(Number);
        const parts = [...bytes.slice(0, kept), bytes.slice(kept).reduce((sum, byte) => sum * 256 + byte)];
        expect(canonicalHost(parts.map((part, index) => bases[index](part)).join(".") + dot)).toBe(address);
        expect(canonicalHost(`0:0:0:0:0:FFFF:${address}`)).toBe(address);
      },
    ),
    runs(500),
  );
});

test.each([
  "",
  ".",
  "a..b",
  "a.test..",
  "a b",
  "a/b",
  "a%2eb",
  "a@b",
  "1.2.3.4.5",
  "256.1.1.1",
  "a.09",
  "fe80::1%eth0",
  "\u212a.test",
  `${"a".repeat(64)}.test`,
])("%j is no host", (text) => expect(canonicalHost(text)).toBeUndefined());

test("an authority is parsed strictly", () => {
  expect(parseAuthority("A.Test.:443")).toEqual({ host: "a.test", port: 443 });
  expect(parseAuthority("[0:0::1]", 80)).toEqual({ host: "::1", port: 80 });
  for (const text of [
    "a.test",
    "a.test:0",
    "a.test:65536",
    "a.test:+1",
    "::1:443",
    "[a.test]:1",
    "[1.2.3.4]:1",
    "a.test:1:2",
  ]) {
    expect(parseAuthority(text), text).toBeUndefined();
  }
});

test("a suffix matches names below it, and nothing that only ends alike", () => {
  const pattern = canonicalPattern("*.Bücher.test.");
  const hosts = ["a.xn--bcher-kva.test", "a.b.xn--bcher-kva.test", "xn--bcher-kva.test", "axn--bcher-kva.test"];
  expect(hosts.map((host) => hostMatches(pattern, host))).toEqual([true, true, false, false]);
  expect(["*.*.test", "a*.test", "*.0.0.1", "*test"].map(canonicalPattern)).toEqual(Array(4).fill(undefined));
});

test("the cluster's ranges, the configured ones and the gate's own addresses are internal even if global", async () => {
  const cluster = {
    clusterCidrs: ["34.118.224.0/20", "35.1.2.3"],
    internalCidrs: ["11.0.0.0/8", "2600:1f00::/32"],
    ipv6: true,
  };
  for (const address of ["34.118.224.1", "35.1.2.3", "11.2.3.4", "64:ff9b::11.2.3.4", "2600:1f00::9", "151.101.7.7"]) {
    expect(await outcome(["1.1.1.1", address], GLOBAL, { cluster }), address).toBe("internal_address");
  }
  expect(await outcome(["35.1.2.4", "2600:1f01::9"], GLOBAL, { cluster })).toEqual(["35.1.2.4", "2600:1f01::9"]);
});

test("IPv6 is used only once its internal ranges are named", async () => {
  expect(await outcome(["2606:4700::1111", "1.1.1.1"])).toEqual(["1.1.1.1"]);
  expect(await outcome(["2606:4700::1111"])).toBe("ipv6_not_configured");
  expect(await outcome(["fd00::1", "1.1.1.1"])).toBe("internal_address");
});

test("a private MCP server is never the gate, a link-local address or another Service", async () => {
  const cluster = { clusterCidrs: ["10.96.0.0/16"] };
  const reaches = async (address, permit) => Array.isArray(await outcome([address], permit, { cluster }));
  expect(await reaches("10.1.0.1", { kind: "private" })).toBe(true);
  for (const address of ["10.7.7.7", "169.254.1.1", "127.0.0.1", "10.96.0.5"])
    expect(await reaches(address, { kind: "private" }), address).toBe(false);
  const service = { kind: "service", addresses: ["10.96.0.5"] };
  expect([
    await reaches("10.96.0.5", service),
    await reaches("10.96.0.6", service),
    await reaches("10.1.0.1", service),
  ]).toEqual([true, false, false]);
});

test("--connect-to allows the address that it names, and a rule that only changes the port allows nothing", async () => {
  expect(await outcome([], GLOBAL, { connectTo: [{ host: "origin.test", port: 443, toHost: "127.0.0.1" }] })).toEqual([
    "127.0.0.1",
  ]);
  expect(await outcome(["127.0.0.1"], GLOBAL, { connectTo: [{ toPort: 8443 }] })).toBe("internal_address");
  expect(
    await outcome(["127.0.0.1"], GLOBAL, { connectTo: [{ host: "origin.test", port: 80, toHost: "127.0.0.1" }] }),
  ).toBe("internal_address");
});
