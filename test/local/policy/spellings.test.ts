// No spelling of a denied request gets a weaker verdict. Each property composes its spelling from independent choices.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { command, forge, forgePolicy, graphqlShop, OLD, packets } from "../../support/apps.ts";
import { runs } from "../../support/fuzz.ts";
import { resource, secret } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

const same = (text) => text;
const encoded = (text) => [...text].map((character) => `%${character.charCodeAt(0).toString(16)}`).join("");
const escaped = (text) => text.replace(/[a-z]/g, (letter) => `\\u00${letter.charCodeAt(0).toString(16)}`);
const mostly = (usual, ...others) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: 3 }, { arbitrary: fc.constantFrom(...others), weight: 1 });

/** Everything but the one action is allowed, so that a spelling that escapes it shows as ALWAYS. */
const denying = (name, action, when) =>
  forgePolicy(
    [
      { action, policy: "DENY", when },
      { action: "*", policy: "ALWAYS" },
    ],
    name,
  );
const builtIn = (provider, more) => [
  secret(provider, { access_token: "a-token-of-some-length" }),
  resource("ExternalApp", provider, { provider, credentials: { secretRef: { name: provider } }, ...more }),
];

function pathSpellings(path) {
  const segment = mostly(
    same,
    (text) => text.toUpperCase(),
    encoded,
    (text) => encoded(text).replaceAll("%", "%25"),
    (text) => `${text};v=1`,
  );
  const slash = mostly("/", "//", "/./", "/x/../", "/x/%2e%2E/", "/x/..;/", "\\", "%2F");
  const parts = path.split("/").slice(1);
  const pieces = parts.map((part, index) =>
    fc.tuple(index === 0 ? fc.constant("/") : slash, segment).map(([before, spell]) => before + spell(part)),
  );
  return fc.tuple(...pieces, mostly("", "/", "/.", ".json", "%20", "%00/x", "%3F/x")).map((all) => all.join(""));
}

const withQuery = (path, query) => (query ? `${path}?${query}` : path);
const typed = (type, body) => ({ headers: { "Content-Type": type }, body });
const FORM = "application/x-www-form-urlencoded";

function methodSpellings(method) {
  return fc
    .constantFrom(method, method.toLowerCase())
    .chain((name) =>
      mostly(
        { method },
        { method: "POST", headers: { "X-HTTP-Method-Override": name } },
        { method: "GET", headers: { x_method_override: `GET, ${name}` } },
        { method: "POST", query: `a=1&%5Fmethod=${encoded(name)}` },
        { method: "GET", query: `$httpMethod=${name}` },
        { method: "POST", ...typed(FORM, `_method=${name}`) },
        { method: "POST", json: `{"_${escaped("method")}":"${name}"}` },
      ),
    );
}

function graphqlSpellings(field) {
  const selection = fc
    .tuple(mostly("", "viewer: ", "__typename: "), mostly("", " @skip(if: true)", " @include(if: $no)"))
    .map(([alias, directive]) => `${alias}${field}(input: {id: "7"})${directive} { id }`);
  const wrap = fc.constantFrom(
    ({ root, rest }) => ({ root: `... on Mutation { ${root} }`, rest }),
    ({ root, rest }) => ({ root: `... @include(if: true) { __typename, ${root} }`, rest }),
    ({ root, rest }, n) => ({ root: `...F${n}`, rest: `fragment F${n} on Mutation { ${root} ...F${n} } ${rest}` }),
    ({ root, rest }, n) => ({
      root: `...F${n}`,
      rest: `${rest} fragment F${n} on Mutation { ${root} } fragment F${n} on Mutation { __typename }`,
    }),
    ({ root, rest }) => ({ root: `a: __typename(a: """ \\""" } """) #}\n${root}`, rest }),
  );
  const document = fc
    .tuple(selection, fc.array(wrap, { maxLength: 4 }), mostly("", "\uFEFF", "# query\r", "query A { __typename },"))
    .map(([root, wraps, before]) => {
      const wrapped = wraps.reduce((inner, next, n) => next(inner, n), { root, rest: "" });
      return `${before}mutation B { ${wrapped.root} } ${wrapped.rest}`;
    });
  const READ = "{ __typename }";
  const json = JSON.stringify;
  const form = (query) => `${new URLSearchParams({ query })}`;
  const part = (name, value) => `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;
  const carrier = fc.constantFrom(
    (query) => ({ json: { query, operationName: "A" } }),
    (query) => ({ json: [{ query: READ }, { query }] }),
    (query) => ({ json: `{"${escaped("query")}":${json(query)},"query":${json(READ)}}` }),
    (query) => ({ json: `{"query":${json(READ)},"QUERY":${json(query)}}` }),
    (query) => ({ json: `\uFEFF${json({ query })}` }),
    (query) => ({ json: { query: READ, _json: [{ query }] } }),
    (query) => ({ json: { query: READ }, query: form(query) }),
    (query) => ({ json: { query }, query: form(READ) }),
    (query) => ({ method: "GET", query: form(query) }),
    (query) => ({ method: "GET", json: { query } }),
    (query) => ({ method: "GET", query: `${form(READ)};${form(query)}` }),
    (query) => ({ method: "PUT", body: json({ query }) }),
    (query) => typed("text/plain", json({ query })),
    (query) => typed("application/graphql", query),
    (query) => typed("application/json; charset=utf-16le", Buffer.from(json({ query }), "utf16le")),
    (query) => typed(FORM, `${form(READ)}&${form(query).replace("query", "%71uery[]")}`),
    (query) => typed(FORM, json({ query })),
    (query) => typed(FORM, json({ query: READ, note: `&${form(query)}&` })),
    (query) => typed("multipart/form-data; boundary=b", `${part("operations", json({ query }))}--b--`),
    (query) => typed("multipart/form-data; boundary=b", `${part("query", READ)}${part("query", query)}--b--`),
    () => ({ json: { extensions: { persistedQuery: { version: 1, sha256Hash: "ab" } } } }),
  );
  return fc.tuple(document, carrier).map(([query, carry]) => ({ method: "POST", ...carry(query) }));
}

const pushSpellings = fc
  .record({
    others: fc.array(fc.constant(command("refs/heads/agent/a")), { maxLength: 3 }),
    place: fc.nat(3),
    ref: mostly("refs/heads/main", "refs/heads/MAIN", "refs/heads//main", "refs/heads/a/../main", "main"),
    ids: mostly(same, (line) => line.replace(/\b(\w{40})\b/g, (id) => id.toUpperCase().padEnd(64, "A"))),
    newline: fc.constantFrom("", "\n"),
    shallow: fc.constantFrom([], [`shallow ${OLD}`]),
    signed: fc.boolean(),
    method: mostly("POST", "PUT", "GET"),
    headers: mostly({}, { "Content-Type": "application/json" }, { "X-HTTP-Method-Override": "GET" }),
  })
  .map(({ others, place, ref, ids, newline, shallow, signed, ...request }) => {
    const commands = others.toSpliced(place, 0, command(ref)).map(ids);
    const certificate = ["certificate version 0.1", "", ...commands, "-----BEGIN PGP SIGNATURE-----", "push-cert-end"];
    const [first, ...rest] = signed ? ["push-cert", ...certificate] : commands;
    const lines = rest.map((line) => line + (signed ? "\n" : newline));
    return { ...request, body: packets(...shallow, `${first}\0report-status${newline}`, ...lines, null) };
  });

/** Refusals count as no weaker, so this also makes sure that most spellings get as far as a verdict. */
function holds(resources, origin, paths, requests) {
  const judge = judgeUnder(resources);
  // A closed app would deny everything.
  expect(judge("POST", origin + paths[0]).closedReason).toBeUndefined();
  let denied = 0;
  const property = fc.property(fc.oneof(...paths.map(pathSpellings)), requests, (path, { method, query, ...rest }) => {
    const { kind, policy } = judge(method, origin + withQuery(path, query), rest);
    expect(["DENY", "malformed"]).toContain(policy ?? kind);
    if (policy === "DENY") denied++;
  });
  const parameters = runs(400);
  fc.assert(property, parameters);
  expect(denied).toBeGreaterThan(parameters.numRuns / 2);
}

const MAIN = 'git.ref == "refs/heads/main" && params.owner == "acme"';
const PUSHES = ["/acme/app.git/git-receive-pack", "/Acme/app/git-receive-pack", "/acme/app/.git/git-receive-pack"];

describe("a custom app", () => {
  test("REST, denied by a condition on the path", () =>
    holds(
      [...graphqlShop(), denying("shop", "orders.refund", 'params.id == "7"')].map((any) =>
        any.spec?.urls ? { ...any, spec: { ...any.spec, urls: ["https://api.shop.test/*"] } } : any,
      ),
      "https://api.shop.test",
      ["/v1/orders/7/refund", "/v1/orders/007/refund"],
      methodSpellings("POST"),
    ));

  test("GraphQL", () =>
    holds(
      [...graphqlShop(), denying("shop", "orders.delete", 'args.input.id == "7"')],
      "https://api.shop.test",
      ["/v1/graphql", "/v1/graphql/x"],
      graphqlSpellings("deleteOrder"),
    ));

  test("git", () => holds([...forge(), denying("forge", "git.push", MAIN)], "https://git.test", PUSHES, pushSpellings));
});

describe("a built-in provider", () => {
  const github = (action, when) => [...builtIn("github"), denying("github", action, when)];
  const API = "https://api.github.com";

  test("REST", () =>
    holds(github("github.repos.delete", 'params.repo == "app"'), API, ["/repos/acme/app"], methodSpellings("DELETE")));

  test("REST with a suffix", () =>
    holds(
      [...builtIn("zendesk", { parameters: { subdomain: "acme" } }), denying("zendesk", "zendesk.tickets.delete")],
      "https://acme.zendesk.com",
      ["/api/v2/tickets/7", "/api/v2/tickets/7.json"],
      methodSpellings("DELETE"),
    ));

  test("GraphQL", () => holds(github("github.pulls.merge"), API, ["/graphql"], graphqlSpellings("mergePullRequest")));

  test("git", () => holds(github("github.git.push", MAIN), "https://github.com", PUSHES, pushSpellings));
});
