// Paths, routes and methods, against stand-ins for the ways in which origins read them.
import { posix } from "node:path";
import { unescapeBuffer } from "node:querystring";
import fc from "fast-check";
import { expect, test } from "vitest";
import { lenientForms, matchLeniently, matchRoute, parseRoute } from "../../../lib/policy/match/route.ts";
import { findRoutes, indexRoutes } from "../../../lib/policy/match/route-index.ts";
import { covers, overlaps, parseUrl } from "../../../lib/policy/match/url-pattern.ts";
import { globMatches } from "../../../lib/policy/model/glob.ts";
import { fieldsOf, fill, isMalformed } from "../../../lib/policy/model/template.ts";
import { isRefName } from "../../../lib/policy/protocols/git/push.ts";
import { attempt, holds, joined, mostly, mutated, oneOf, percent, textOf } from "../../support/fuzz.ts";
import { policy, shop } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

const judge = judgeUnder([...shop(), policy([{ action: "unspecified", policy: "ALWAYS" }])]);
const decode = (text) => unescapeBuffer(text).toString("latin1");

/** A request may pass several of these on its way to a handler. */
const HOPS = {
  "URL after the host": (path) => new URL(`http://origin.test${path}`).pathname,
  "URL with a base": (path) => new URL(path, "http://origin.test").pathname,
  "path.normalize": posix.normalize,
  decode,
  nginx: (path) => posix.normalize(decode(path)),
  Tomcat: (path) => posix.normalize(decode(path.replace(/;[^/]*/g, ""))),
  IIS: (path) => posix.normalize(decode(path).replaceAll("\\", "/")),
  "a C string": (path) => decode(path).split("\0")[0],
};

const DETOURS = [
  ...["/..", "/.", "/", "/x", "/x/..", "/%2e%2e", "/.%2E", "/%252e%252e", "/..;", "/..%20", "/.%09.", "/..%01"],
  ...["\\..", "%2f..", "%5c..", "%252f..", "/x%2fy", ";x", "%3bx", "%00", "%23", "%3f", "#", "/../v1", "/../orders"],
];
const detour = fc.oneof(fc.constant(""), textOf(DETOURS, 2));
const paths = mutated(
  joined(mostly("/v1", "//x/v1"), detour, oneOf("/orders", "/files/../orders", "/%6frders"), detour, "/7", detour),
  [..."/.%;\\", "%2e", "%25"],
  1,
).filter((path) => path.startsWith("/"));

test("whatever origins make of a path, a credential stays inside the app's URLs and a denied route is denied", () => {
  const chains = fc.array(fc.array(oneOf(...Object.keys(HOPS)), { maxLength: 3 }), { minLength: 8, maxLength: 8 });
  return holds(1200, fc.tuple(paths, chains), ["DENY", "ALWAYS", "no credential"], ([path, all]) => {
    const { kind, policy, contained } = judge("DELETE", path);
    if (kind !== "verdict") return kind;
    for (const hops of all) {
      const read = attempt(() => hops.reduce((before, hop) => HOPS[hop](before), path));
      if (read === undefined) continue;
      if (contained) expect(read).toMatch(/^\/v1(\/|$)/);
      if (/^\/v1\/orders\/\w+$/.test(read)) expect(policy).toBe("DENY");
    }
    return contained ? policy : "no credential";
  });
});

const SEGMENTS = ["/a", "/b", "/A", "/", "/a.json", "/{x}", "/{y}.json", "/a{z}"];
const routes = mutated(joined(textOf(SEGMENTS, 3, 1), mostly("", "/{rest...}")), [..."{}/.*:a"], 1);
const requested = textOf(["/a", "/b", "/A", "/", "/a.json", "/ab", "/.json", "/a "], 4, 1);
const partsOf = (path) => path.split("/").slice(1);

test("a route matches what a regular expression of it matches, and overlaps each URL that shares a path with it", () =>
  holds(1500, fc.tuple(routes, textOf([..."ab./"], 2, 1), requested), ["refused", true, false], ([text, word, any]) => {
    const route = parseRoute(text);
    if (typeof route === "string") return "refused";
    const source = text.replace(/\{(\w+)(\.\.\.)?\}|\./g, (dot, name, rest) =>
      name ? `(?<${name}>${rest ? "." : "[^/]"}+)` : `\\${dot}`,
    );
    const filled = text.replace(/\{.*?\}/g, word);
    const matches = [any, filled].map((path) => {
      const expected = new RegExp(`^${source}$`).exec(path);
      const params = matchRoute(route, partsOf(path));
      expect(params && Object.fromEntries(params)).toEqual(expected ? { ...expected.groups } : undefined);
      for (let end = 1; params && end <= path.length + 1; end++) {
        const url = parseUrl(`https://a.test${end > path.length ? path : `${path.slice(0, end)}*`}`);
        if (typeof url !== "string" && covers(url, path)) expect(overlaps(route, url)).toBe(true);
      }
      return params !== undefined;
    });
    return matches[1];
  }));

test("the index finds the routes that trying each in turn finds", () =>
  holds(400, fc.tuple(fc.array(routes, { minLength: 8, maxLength: 12 }), requested), [0, 1, 2], ([all, path]) => {
    const valid = [...new Set(all)].filter((text) => typeof parseRoute(text) !== "string");
    const index = indexRoutes(valid.map((id) => ({ id, match: [{ path: id }] })));
    const parts = partsOf(path);
    const matches = (route) => matchRoute(route, parts) ?? matchLeniently(route, lenientForms(parts));
    const found = findRoutes(index.rest, "a.test", parts, {}).map(({ route }) => route.action.id);
    expect(found.sort()).toEqual(valid.filter((text) => matches(parseRoute(text))).sort());
    return found.length;
  }));

test("a glob matches what a regular expression of it matches", () =>
  holds(1000, fc.tuple(textOf([..."ab.**"], 6), textOf([..."aab.*\n"], 7)), [true, false], ([pattern, text]) => {
    const expected = new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "s").test(text);
    expect(globMatches(pattern, text)).toBe(expected);
    return expected;
  }));

test("a template is its text with each value in its place, whatever the values hold", () => {
  const parts = fc.array(fc.oneof(oneOf("Bearer ", "&", ":", "é"), oneOf(["a"], ["b.c"], ["constructor"])));
  const value = textOf(["{a}", "{b.c}", "$&", "$1", "$'", "x", "\\"], 3);
  return holds(300, fc.tuple(parts, value, value), ["filled", "missing"], ([all, one, other]) => {
    const values = { a: one, "b.c": other };
    const template = all.map((part) => (Array.isArray(part) ? `{${part}}` : part)).join("");
    const fields = all.filter(Array.isArray).flat();
    expect([fieldsOf(template), isMalformed(template), isMalformed(`${template}\${a}`)]).toEqual([fields, false, true]);
    const whole = all.map((part) => (Array.isArray(part) ? values[part[0]] : part)).join("");
    expect(attempt(() => fill(template, values))).toBe(fields.includes("constructor") ? undefined : whole);
    return fields.includes("constructor") ? "missing" : "filled";
  });
});

/** What each makes of a field's name. Rack 2 and qs drop brackets around it. */
const FRAMEWORKS = [
  (name) => name.split("\0")[0].replace(/^ +/, "").replace(/[ .]/g, "_"),
  (name) => /^[[\]]*([^[\]]+)\]*$/.exec(name)?.[1],
];

test("a field that some framework takes for _method is judged as that method, in a query or any body", () => {
  const names = joined(mostly("", " ", "[", "]", "[[", "x"), oneOf("_method", ".method"), mostly("", "]", "\0x", "s"));
  const spelt = (name, mask) =>
    [...name].map((any, at) => ((mask >> at) & 1 || any <= " " ? percent(any) : any)).join("");
  const form = (name, mask) => `${["", "a=1&", "a=1;"][mask % 3]}${spelt(name, mask)}=DELETE&b=2`;
  const typed = (type, body) => ["", { headers: { "Content-Type": type }, body }];
  const part = (name) => `--b\r\nContent-Disposition: form-data; name=${name}\r\n\r\nDELETE\r\n--b--\r\n`;
  const carriers = oneOf(
    (name, mask) => [`?${form(name, mask)}`],
    (name, mask) => typed("application/x-www-form-urlencoded", form(name, mask)),
    (name) => typed("multipart/form-data; boundary=b", part(`"${name}"`)),
    (name) => typed("multipart/form-data; boundary=b", part(name)),
  );
  return holds(600, fc.tuple(names, fc.nat(1023), carriers), ["DENY", "ALWAYS"], ([name, mask, carry]) => {
    const [query, options] = carry(name, mask);
    const { policy } = judge("POST", `/v1/orders/7${query}`, options);
    if (FRAMEWORKS.some((read) => read(name) === "_method")) expect(policy).toBe("DENY");
    return policy;
  });
});

test("a ref's name is valid as the rules of git-check-ref-format(1) say", () => {
  const pieces = [..."a/.é@{ ~^:?*[\\\x7f\n", ".lock", "heads/", "main"];
  return holds(1000, mutated(joined("refs/", textOf(["a", "/b", ".c"], 3, 1)), pieces), [true, false], (name) => {
    const parts = name.split("/");
    const valid =
      parts[0] === "refs" &&
      parts.length > 1 &&
      parts.every((part) => part !== "" && !part.startsWith(".") && !part.endsWith(".lock")) &&
      !["..", "@{", ..."~^:?*[\\\x7f"].some((text) => name.includes(text)) &&
      [...name].every((character) => character > " ") &&
      !name.endsWith(".");
    expect(isRefName(name)).toBe(valid);
    return valid;
  });
});
