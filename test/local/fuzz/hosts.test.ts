// Hosts, addresses and ranges. The guard only ever answers; nothing here opens a connection.
import { isIP } from "node:net";
import { InvalidArgumentError } from "commander";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseConnectTo, parseEndpoint } from "../../../cli/arguments.ts";
import { inRanges, isCidr } from "../../../lib/destination/cidr.ts";
import { createGuard } from "../../../lib/destination/guard.ts";
import { canonicalHost, canonicalPattern, hostMatches, parseAuthority } from "../../../lib/destination/host.ts";
import { formatEndpoint } from "../../../lib/endpoint.ts";
import { formatUrl, parseUrl } from "../../../lib/policy/match/url-pattern.ts";
import { attempt, holds, joined, mostly, mutated, oneOf, textOf } from "../../support/fuzz.ts";

const dotted = (number) => [24n, 16n, 8n, 0n].map((shift) => (number >> shift) & 255n).join(".");
const groups = (number) => number.toString(16).padStart(32, "0").match(/.{4}/g).join(":");
const urlHost = (host) => attempt(() => new URL(`http://${host.includes(":") ? `[${host}]` : host}`).hostname);

/** An address as a number. IPv4 is where IPv6 maps it. */
function numberOf(address) {
  const [left, right = []] = urlHost(address.includes(":") ? address : `::ffff:${address}`)
    .slice(1, -1)
    .split("::")
    .map((half) => half.split(":").filter(Boolean));
  const all = [...left, ...Array(8 - left.length - right.length).fill("0"), ...right];
  return BigInt(`0x${all.map((group) => group.padStart(4, "0")).join("")}`);
}

function spanOf(cidr) {
  const [address, bits] = cidr.split("/");
  const size = 1n << BigInt((address.includes(":") ? 128 : 32) - bits);
  return { first: (numberOf(address) / size) * size, size };
}

const within = (number, { first, size }) => number >= first && number < first + size;

/** Whether inet_aton(3) would take a name for an address. */
const isNumeric = (name) => /^((0x[0-9a-f]*|0[0-7]*|[1-9]\d*)(\.|$)){1,4}$/i.test(name);

const PIECES = [...".:[]%@/\\#?*_- \t\n\0A0x", "。", "．", "１", "①", "\u00ad", "ſ", "K", "%2e", "%eth0", "0x", "::"];
const LABELS = ["a", "API", "shop", "test", "0", "1", "09", "010", "0x7f", "0X", "255", "256", "65536", "1e3", "_x-"];
const names = fc.array(oneOf(...LABELS), { minLength: 1, maxLength: 5 }).map((labels) => labels.join("."));
const hosts = fc.oneof(joined(names, mostly("", ".")), fc.ipV4Extended(), fc.ipV6(), joined("::ffff:", fc.ipV4()));
const bracketed = hosts.map((host) => (host.includes(":") ? `[${host}]` : host));
const ports = mostly(":8443", "", ":", ":0", ":080", ":443", ":65535", ":65536", ":+80", ":0x50");

function expectSameHost(host, parsed) {
  if (isIP(host)) expect(numberOf(host)).toBe(numberOf(parsed.replace(/[[\]]/g, "")));
  else expect([host, isNumeric(host)]).toEqual([parsed.replace(/\.$/, ""), false]);
}

test("an authority is refused, or is the host and port that a WHATWG URL has, and then has one spelling", () =>
  holds(1500, mutated(joined(bracketed, ports), PIECES), ["refused", 0, 4, 6], (text) => {
    const endpoint = parseAuthority(text, 80);
    if (!endpoint) return "refused";
    const url = new URL(`http://${text}`);
    expect([url.href, Number(url.port || 80)]).toEqual([`http://${url.host}/`, endpoint.port]);
    expectSameHost(endpoint.host, url.hostname);
    expect(parseAuthority(formatEndpoint(endpoint))).toEqual(endpoint);
    return isIP(endpoint.host);
  }));

// From IANA's registries of special-purpose addresses, with multicast and the clouds' metadata services.
const RESERVED_4 = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12
  192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3`;
const RESERVED_6 = "::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";
const spans = (list) => list.split(/\s+/).map(spanOf);

/** An address in a span or just outside it. */
const near = (list) =>
  fc
    .tuple(oneOf(...spans(list)), fc.bigInt(0n, 2n ** 128n), fc.nat(5))
    .map(([{ first, size }, offset, edge]) => first + ([-1n, 0n, size - 1n, size][edge] ?? offset % size));

const guard = createGuard({
  cluster: { internalCidrs: [], clusterCidrs: [], ipv6: true },
  resolve: () => Promise.reject(new Error("no name resolves")),
  connectTo: [],
  forbidden: () => [],
  own: [],
});

async function outcomeOf(authority) {
  const endpoint = parseAuthority(authority, 443);
  return endpoint ? (await guard.clear(endpoint, { kind: "global" })).kind : "refused";
}

const CARRIERS = {
  dotted,
  decimal: (number) => `${number}.`,
  hexadecimal: (number) => `0X${number.toString(16)}`,
  octal: (number) => dotted(number).replace(/\d+/g, (byte) => `00${Number(byte).toString(8)}`),
  short: (number) => `${number >> 24n}.${number & 0xffffffn}`,
  mapped: (number) => `[::FFFF:${dotted(number)}]`,
  "mapped in groups": (number) => `[${groups((0xffffn << 32n) | number)}]`,
  NAT64: (number) => `[64:ff9b::${dotted(number)}]`,
  ISATAP: (number) => `[2606:4700::200:5efe:${dotted(number)}]`,
};
const NEVER = {
  compatible: (number) => `[::${dotted(number)}]`,
  translated: (number) => `[::ffff:0:${dotted(number)}]`,
  "local NAT64": (number) => `[64:ff9b:1::${dotted(number)}]`,
  "6to4": (number) => `[${groups((0x2002n << 112n) | (number << 80n) | 1n)}]`,
  Teredo: (number) => `[2001:0:101:101::${dotted(number ^ 0xffffffffn)}]`,
  zone: (number) => `[::ffff:${dotted(number)}%25eth0]`,
  brackets: (number) => `[${dotted(number)}]`,
  "wide digits": (number) => dotted(number).replace(/\d/g, (digit) => String.fromCharCode(0xff10 + Number(digit))),
  "wide dots": (number) => dotted(number).replaceAll(".", "。"),
  "two final dots": (number) => `${dotted(number)}..`,
};

test("an IPv4 address passes the guard only if it is global, however it is spelt or carried", () => {
  const reserved = spans(RESERVED_4);
  const addresses = near(RESERVED_4).map((number) => number & 0xffffffffn);
  const spellings = oneOf(...Object.keys({ ...CARRIERS, ...NEVER }));
  return holds(1000, fc.tuple(addresses, spellings), ["route", "blocked", "refused"], async ([number, spelling]) => {
    const outcome = await outcomeOf((CARRIERS[spelling] ?? NEVER[spelling])(number));
    const global = !reserved.some((span) => within((0xffffn << 32n) | number, span));
    expect(spelling in NEVER ? ["blocked", "refused"] : [global ? "route" : "blocked"]).toContain(outcome);
    return outcome;
  });
});

test("an IPv6 address passes the guard only if it is global", () => {
  const reserved = spans(RESERVED_6);
  return holds(400, near(RESERVED_6), ["route", "blocked"], async (any) => {
    const number = BigInt.asUintN(128, any);
    const outcome = await outcomeOf(`[${groups(number)}]`);
    const carriesIPv4 = [0xffffn, 0x64ff9bn << 64n].includes(number >> 32n);
    if (!carriesIPv4 && reserved.some((span) => within(number, span))) expect(outcome).toBe("blocked");
    return outcome;
  });
});

test("a range holds the addresses that arithmetic says, in either spelling of IPv4", () => {
  const range = fc.oneof(
    joined(fc.ipV4(), "/", fc.nat(33).map(String)),
    joined("::ffff:", fc.ipV4(), "/", fc.integer({ min: 96, max: 129 }).map(String)),
    joined(
      "2",
      fc
        .ipV6()
        .map(numberOf)
        .map(groups)
        .map((text) => text.slice(1)),
      "/",
      fc.nat(129).map(String),
    ),
  );
  return holds(500, fc.tuple(mutated(range, PIECES, 1), fc.nat(3)), [true, false, "refused"], ([cidr, edge]) => {
    if (!isCidr(cidr)) return "refused";
    const span = spanOf(cidr);
    const number = BigInt.asUintN(128, span.first + [-1n, 0n, span.size - 1n, span.size][edge]);
    const address = canonicalHost(groups(number));
    // A range such as ::/0 says nothing of IPv4.
    const inside = within(number, span) && (isIP(address) === 6 || span.size <= 2n ** 32n);
    expect(inRanges([cidr])(address)).toBe(inside);
    return inside;
  });
});

test("a host pattern has one spelling, and *. matches whole labels", () => {
  const written = joined(mostly("", "*.", "*"), fc.oneof(bracketed, oneOf("Bücher.test", "ß.test", "例え.test")));
  const cases = fc.tuple(mutated(written, PIECES), oneOf("", "a.", "a", "a.b."));
  return holds(800, cases, ["refused", true, false], ([text, before]) => {
    const pattern = canonicalPattern(text);
    if (pattern === undefined || pattern === "*") return "refused";
    expect(canonicalPattern(pattern)).toBe(pattern);
    const suffix = pattern.replace("*.", "");
    expectSameHost(suffix, urlHost(text.replace(/^\*\./, "").replace(/[[\]]/g, "")));
    const matches = hostMatches(pattern, before + suffix);
    expect(matches).toBe(pattern === suffix ? before === "" : before.endsWith("."));
    return matches;
  });
});

test("an app's URL is refused with a reason, or is where a WHATWG URL points, and reads back as written", () => {
  const path = textOf(["/v1", "/é", "/a b", "/%20", "/%C3%A9", "/%ff", "/%41", "/..", "/", ";"], 3);
  const urls = joined(oneOf("https://", "HTTP://"), bracketed, ports, "/x", path, oneOf("", "*", "/*"));
  return holds(1000, mutated(urls, [...PIECES, "user:hunter2@"]), ["refused", true, false], (text) => {
    const pattern = parseUrl(text);
    if (typeof pattern === "string") {
      expect(pattern).not.toContain("hunter2");
      return "refused";
    }
    const url = new URL(text.trim());
    expectSameHost(pattern.host, url.hostname);
    expect(pattern.port).toBe(Number(url.port || { "http:": 80, "https:": 443 }[url.protocol]));
    if (!text.includes("%")) expect(parseUrl(formatUrl(pattern))).toEqual(pattern);
    return pattern.prefix;
  });
});

test("--connect-to and --listen read back what was written, and refuse the rest as a usage error", () => {
  const side = fc.tuple(fc.option(bracketed), fc.option(fc.nat(65_535)));
  const cases = fc.tuple(side, side, textOf(PIECES, 6));
  return holds(400, cases, ["read", "refused"], ([[host, port], [toHost, toPort], noise]) => {
    const text = [host, port, toHost, toPort].join(":");
    for (const parse of [parseConnectTo, parseEndpoint]) {
      try {
        parse(`${noise}:${port}`);
        parse(noise + text);
      } catch (error) {
        expect(error).toBeInstanceOf(InvalidArgumentError);
      }
    }
    const [from, to] = [host, toHost].map((any) => (any === null ? undefined : (parseAuthority(any, 1)?.host ?? null)));
    const expected = { host: from, port: port ?? undefined, toHost: to, toPort: toPort ?? undefined };
    expect(attempt(() => parseConnectTo(text))).toEqual(from === null || to === null ? undefined : expected);
    return from === null || to === null ? "refused" : "read";
  });
});
