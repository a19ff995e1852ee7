// Which way a destination takes. Nothing here connects or resolves.
import { describe, expect, test } from "vitest";
import { checkRoute } from "../../../cli/doctor/probe.ts";
import { parentOf } from "../../../cli/parent-proxy.ts";
import { RefusalError, refuse } from "../../../dataplane/exchange/refusal.ts";
import { createGuard } from "../../../lib/destination/guard.ts";
import { parseAuthority } from "../../../lib/destination/host.ts";
import { parseProxyUrl } from "../../../lib/destination/parent.ts";
import { behindParent } from "../../../lib/destination/resolver.ts";
import { parentAt } from "../../support/parent.ts";

const PUBLIC = "93.184.216.34";
const URL = "http://proxy.example:3128";

function way(authority, addresses, { permit = "global", listed = false, connectTo = [], ...settings } = {}) {
  const cluster = { internalCidrs: ["151.101.0.0/16"], clusterCidrs: [], ipv6: false };
  const parent = parentAt(URL, settings);
  const guard = createGuard({ cluster, resolve: async () => [], connectTo, parent, forbidden: () => [], own: [] });
  const route = guard.check(parseAuthority(authority, 443), { kind: permit }, addresses, listed);
  if (route.kind !== "route") return route.reason ?? route.kind;
  return route.via ? (route.via.trusted ? "parent" : "parent, with proof") : "direct";
}

test.each([
  ["a.test", [PUBLIC], {}, "parent, with proof"],
  ["a.test", [], {}, "parent, with proof"],
  ["a.test", [], { listed: true }, "parent"],
  ["a.test", [], { guarded: true }, "parent"],
  ["a.test", [], { permit: "internal" }, "parent"],
  ["a.test", [PUBLIC], { permit: "internal" }, "parent"],
  ["a.test", ["10.0.0.9"], { permit: "internal" }, "direct"],
  ["a.test", ["10.0.0.9"], { permit: "private" }, "direct"],
  ["a.test", [PUBLIC, "10.0.0.9"], { listed: true, guarded: true }, "internal_address"],
  ["a.test", ["151.101.1.1"], {}, "internal_address"],
  ["index.svc.vectors.test", [], {}, "parent, with proof"],
  [PUBLIC, undefined, {}, "parent"],
  ["0x7f.1", undefined, { guarded: true }, "internal_address"],
  ["[::ffff:10.0.0.9]", undefined, { guarded: true }, "internal_address"],
  ["10.0.0.9", undefined, { permit: "internal" }, "direct"],
  ["proxy.example:3128", [], { guarded: true }, "own_address"],
  ["a.test", undefined, { connectTo: [{ host: "a.test", toHost: "127.0.0.1" }] }, "direct"],
  ["a.test", [PUBLIC], { direct: ["a.test"] }, "direct"],
  ["a.test", ["10.0.0.9"], { direct: ["a.test"] }, "internal_address"],
  ["a.test", [], { direct: ["a.test"] }, "unresolved"],
  ["a.test:80", [], { http: undefined }, "unresolved"],
])("%s at %j with %j: %s", (authority, addresses, settings, expected) => {
  expect(way(authority, addresses, settings)).toBe(expected);
});

test.each(["wiki", "WIKI.", "db.team-b.svc", "db.team-b.svc.cluster.example", "x.localhost", "db.internal", "nas.lan"])(
  "the parent is never given %s",
  (name) => expect(way(name, [], { listed: true, guarded: true, permit: "internal" })).toBe("unresolved"),
);

test.each([
  ["*", true],
  ["shop.test", true],
  [".shop.test", true],
  ["*.SHOP.test.", true],
  ["api.shop.test:443", true],
  ["93.184.0.0/16", true],
  [PUBLIC, true],
  ["hop.test", false],
  ["api.shop.test:8443", false],
  ["10.0.0.0/8", false],
  ["[::1]", false],
])("the direct entry %s covers api.shop.test: %s", (entry, covers) => {
  expect(way("api.shop.test", [PUBLIC], { direct: [entry] }) === "direct").toBe(covers);
});

describe("the gate's own DNS", () => {
  const failure = (code) => Object.assign(new Error(code), { code });
  function resolver(settings) {
    const world = { time: 0, asked: 0, answer: async () => Promise.reject(failure("EAI_AGAIN")) };
    const lookUp = (_name, _uid, patienceMs) => {
      Object.assign(world, { asked: world.asked + 1, patienceMs });
      return world.answer();
    };
    return Object.assign(world, { resolve: behindParent(lookUp, parentAt(URL, settings), () => world.time) });
  }

  test("is waited for once, briefly, and then asked again in the background", async () => {
    const world = resolver();
    expect([await world.resolve("a.test"), await world.resolve("a.test")]).toEqual([[], []]);
    expect([world.asked, world.patienceMs]).toEqual([1, 2000]);
    world.time = 60_000;
    world.answer = () => new Promise(() => {});
    expect([await world.resolve("a.test"), await world.resolve("a.test"), world.asked]).toEqual([[], [], 2]);
    world.time = 120_000;
    world.answer = async () => ["10.0.0.9"];
    await expect.poll(() => world.resolve("a.test")).toEqual(["10.0.0.9"]);
  });

  test("does not lose an internal address in an outage, nor to a sandbox that has used up its quota", async () => {
    const world = resolver();
    world.answer = async () => Promise.reject(new RefusalError(refuse("rate_limited", "lookups", "")));
    await expect(world.resolve("wiki.acme.test")).rejects.toThrow(RefusalError);
    world.answer = async () => ["10.0.0.9"];
    expect(await world.resolve("wiki.acme.test")).toEqual(["10.0.0.9"]);
    world.answer = async () => Promise.reject(failure("EAI_AGAIN"));
    expect(await world.resolve("wiki.acme.test")).toEqual(["10.0.0.9"]);
  });

  test.each(["wiki", "wiki.acme.test"])("alone answers for %s", async (name) => {
    await expect(resolver({ direct: ["acme.test"] }).resolve(name)).rejects.toThrow("EAI_AGAIN");
  });
});

describe("the settings", () => {
  const listen = { host: "127.0.0.1", port: 8080 };
  const local = (env, flags = {}) => parentOf({ listen, ...flags }, { env, variables: true });
  const hosts = (env, flags) => [local(env, flags)?.https?.host, local(env, flags)?.http?.host];

  test("local mode follows the variables as curl does, and a role follows none", () => {
    expect(hosts({ HTTPS_PROXY: "one.test:3128" })).toEqual(["one.test", undefined]);
    expect(hosts({ HTTPS_PROXY: "one.test", https_proxy: "two.test", HTTP_PROXY: URL })).toEqual([
      "two.test",
      "proxy.example",
    ]);
    expect(local({ HTTPS_PROXY: URL, https_proxy: "" })).toBeUndefined();
    expect(local({ HTTPS_PROXY: URL }, { parentProxy: false })).toBeUndefined();
    expect(hosts({ HTTPS_PROXY: "socks5://x" }, { parentProxy: parseProxyUrl("a.test") })).toEqual([
      "a.test",
      "a.test",
    ]);
    expect(local({ HTTPS_PROXY: URL, NO_PROXY: "<local>, .acme.test" }).direct).toEqual([{ domain: "acme.test" }]);
    expect(parentOf({}, { env: { HTTPS_PROXY: URL } })).toBeUndefined();
  });

  test("a gate is not its own parent", () => {
    expect(local({ HTTPS_PROXY: "http://localhost:8080" })).toBeUndefined();
    expect(local({ HTTPS_PROXY: "http://localhost:3128" }).https.port).toBe(3128);
    expect(local({ HTTPS_PROXY: "http://tidegate:pw@proxy.example" }).https.login).toBe("tidegate:pw");
    expect(() => local({}, { parentProxy: parseProxyUrl("127.0.0.1:8080") })).toThrow("the gate's own address");
  });

  test("a login comes from the URL or from two variables, and no error quotes it", () => {
    expect(parseProxyUrl("https://ACME%5Cada:p%40ss%@proxy.example/")).toEqual({
      host: "proxy.example",
      port: 443,
      tls: true,
      login: "ACME\\ada:p@ss%",
    });
    const secret = { TIDEGATE_PARENT_PROXY_USERNAME: "ada", TIDEGATE_PARENT_PROXY_PASSWORD: "p@ss\n" };
    expect(parentOf({ parentProxy: parseProxyUrl(URL) }, { env: secret }).https.login).toBe("ada:p@ss");
    for (const bad of ["socks5://ada:hush@proxy.example", "http://ada:hush#@proxy.example", `${URL}/hush.pac`])
      expect(() => local({ https_proxy: bad })).toThrow(/^(?!.*hush)Tidegate cannot follow https_proxy/);
  });
});

test("doctor names the route only behind a parent, and fails while that is in trouble", () => {
  expect(checkRoute({})).toEqual([]);
  expect(checkRoute({ parentProxy: {} })).toMatchObject([{ name: "route", ok: true }]);
  expect(checkRoute({ parentProxy: { trouble: "it is down" } })).toMatchObject([{ ok: false }]);
});
