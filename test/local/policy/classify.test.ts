import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findRoutes, indexRoutes } from "../../../lib/policy/match/route-index.ts";
import { runs } from "../../support/fuzz.ts";
import { policy, resource, shop } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

describe("routes", () => {
  const actions = [
    { id: "read", default: "ALWAYS", match: [{ methods: ["GET"], path: "/v1/orders/{id}" }] },
    { id: "export", default: "DENY", match: [{ methods: ["GET"], path: "/v1/orders/export" }] },
    { id: "send", match: [{ path: "/v1/mail/{id}:send" }] },
    { id: "files", default: "ALWAYS", match: [{ path: "/v1/files/{path...}" }] },
    { id: "menu", default: "ALWAYS", match: [{ path: "/v1/café menu" }] },
  ];
  const judge = judgeUnder(shop({ actions }));

  test.each([
    ["GET", "/v1/orders/7?x=/export", "ALWAYS read default"],
    ["GET", "/v1/orders/ada%40example.com", "ALWAYS read default"],
    ["GET", "/v1/orders/export", "DENY export default"],
    ["GET", "/v1/orders/EXPORT", "DENY export default"],
    ["GET", "/v1/orders/export.csv", "DENY export default"],
    ["HEAD", "/v1/orders/export", "DENY export default"],
    ["GET", "/v1/orders/", "ASK unspecified default"],
    ["GET", "/v1/orders/7/", "ASK unspecified default"],
    ["GET", "/v1/orders/7%2Frefund", "ASK unspecified default"],
    ["POST", "/v1/orders/7", "ASK unspecified default"],
    ["PUT", "/v1/mail/7:send", "ASK send default"],
    ["GET", "/v1/files/a/b%2Fc%20d", "ALWAYS files default"],
    ["GET", "/v1/files/", "ASK unspecified default"],
    ["GET", "/v1/files/../orders/export", "DENY export default"],
    ["GET", "/v1/caf%c3%A9%20menu", "ALWAYS menu default"],
    ["GET", "/v2/orders/7", "unowned"],
    ["GET", "/v10/orders/7", "unowned"],
    ["GET", "/v2/../v1/orders/export", "DENY export default"],
    ["GET", `/v1/${"%25252e%252e;a\\%3f//../".repeat(4)}`, "malformed"],
  ])("%s %s is %s", (method, path, expected) => expect(brief(judge(method, path))).toBe(expected));

  test("every matching action counts, strictest first", () => {
    expect(judge("GET", "/v1/orders/export").actions.map(({ id }) => id)).toEqual(["export", "read"]);
  });
});

test("the longest URL owns a request, and a path that could be either's is refused", () => {
  const app = (name, url) => resource("ExternalApp", name, { urls: [url] });
  const judge = judgeUnder([
    app("all", "https://api.shop.test/*"),
    app("admin", "https://api.shop.test/admin/*"),
    app("one", "https://api.shop.test/admin/ping"),
  ]);
  expect(["/x", "/admin/x", "/admin/ping", "/administrator"].map((path) => judge("GET", path).target.name)).toEqual([
    "all",
    "admin",
    "one",
    "all",
  ]);
  expect(["/x/../admin/y", "/Admin/y", "/%61dmin/y"].map((path) => judge("GET", path).kind)).toEqual(
    Array(3).fill("contested"),
  );
});

describe("no spelling of a denied request is weaker", () => {
  const judge = judgeUnder([
    ...shop({ urls: ["https://api.shop.test/*"] }),
    policy([
      { action: "orders.delete", policy: "DENY" },
      { action: "*", policy: "ALWAYS" },
    ]),
  ]);
  const encoded = (text) => [...text].map((character) => `%${character.charCodeAt(0).toString(16)}`).join("");

  test("in the path", () => {
    const segment = fc.constantFrom(
      (s) => s,
      (s) => s,
      (s) => s.toUpperCase(),
      encoded,
      (s) => encoded(s).replaceAll("%", "%25"),
      (s) => `${s};v=1`,
      (s) => `${s}%20`,
    );
    const slash = fc.constantFrom("/", "/", "//", "/./", "/x/../", "/x/%2e%2E/", "/x/..;/", "\\", "%2F", "%5c");
    const end = fc.constantFrom("", "/", "/.", ".json", "#/x/y", "%00/x/y", "%3F/x/y", "?/x/y");
    fc.assert(
      fc.property(fc.tuple(segment, segment, segment), fc.tuple(slash, slash), end, ([a, b, c], [one, two], tail) => {
        const judgement = judge("DELETE", `/${a("v1")}${one}${b("orders")}${two}${c("7")}${tail}`);
        expect(["DENY orders.delete shop#1", "malformed"]).toContain(brief(judgement));
      }),
      runs(2000),
    );
  });

  const form = { "Content-Type": "application/x-www-form-urlencoded" };
  const multipart = { "Content-Type": "multipart/form-data; boundary=b" };
  test.each([
    ["/v1/orders/7", { headers: { "X-HTTP-Method-Override": "delete" } }],
    ["/v1/orders/7", { headers: { x_http_method: "PUT, DELETE" } }],
    ["/v1/orders/7", { headers: { "X-Method-Override": "DELETE" } }],
    ["/v1/orders/7?a=1;%5Fmethod=%44elete", {}],
    ["/v1/orders/7?$httpMethod=DELETE", {}],
    ["/v1/orders/7", { headers: form, body: "_method=DELETE" }],
    ["/v1/orders/7", { headers: form, body: "a=1&_%6Dethod=%44ELETE" }],
    ["/v1/orders/7", { body: "_method[]=DELETE" }],
    ["/v1/orders/7", { json: '{"\\u005fmethod" : "delete"}' }],
    ["/v1/orders/7", { json: `{"_method"${" ".repeat(99)}:"\\u0044ELETE"}` }],
    [
      "/v1/orders/7",
      { headers: multipart, body: '--b\r\nContent-Disposition: form-data; name="_method"\r\n\r\nDELETE\r\n--b--' },
    ],
    [
      "/v1/orders/7",
      { headers: multipart, body: "--b\r\nContent-Disposition: form-data;name=_method\r\nA: b\r\n\r\nDELETE\r\n--b--" },
    ],
    ["/health", { headers: { "X-HTTP-Method": "DELETE", "X-Rewrite-URL": "/v1/orders/7" } }],
  ])("POST %s with %j", (path, request) => expect(judge("POST", path, request).policy).toBe("DENY"));

  test.each([
    [{ headers: form, body: "payment_method=DELETE&a=_method" }],
    [{ json: { payment_method: "DELETE", text: '{"_method":"DELETE"}', list: ["_method"] } }],
    [{ headers: multipart, body: '--b\r\n\r\n<input type="hidden" name="_method" value="DELETE">\r\n--b--' }],
  ])("but %j is no override", (request) => expect(judge("POST", "/v1/orders/7", request).policy).toBe("ALWAYS"));
});

describe("what an app can say about matching", () => {
  const open = (id, ...match) => ({ id, default: "ALWAYS", match });
  const actions = [
    open("read", { methods: ["GET"], path: "/docs/{id}" }, { methods: ["GET"], path: "/docs" }),
    open("rename", { methods: ["POST"], path: "/docs/{id}" }),
    { id: "edit", match: [{ methods: ["POST"], path: "/docs/{id}:batchUpdate" }] },
    { id: "trash", default: "DENY", match: [{ methods: ["POST"], path: "/docs/{id}", when: "has(body.trashed)" }] },
    open("upload", { host: "Files.shop.test", path: "/upload" }),
    open("ping", { path: "/rpc", when: 'body.call == "ping"' }),
    open("batch", { path: "/batch", batch: true }),
  ];
  const urls = ["https://api.shop.test/*", "https://files.shop.test/*"];
  const app = shop({ urls, actions, matching: { suffixes: [".json"], verbs: true } });
  const judge = judgeUnder(app);

  test.each([
    ["GET", "/docs.json", undefined, "ALWAYS read default"],
    ["GET", "/docs.xml", undefined, "ASK unspecified default"],
    ["GET", "/docs/A1:B2", undefined, "ALWAYS read default"],
    ["GET", "/docs/7:export", undefined, "ASK unspecified default"],
    ["POST", "/docs/7:batchUpdate", { trashed: true }, "ASK edit default"],
    ["POST", "/docs/7%3AbatchUpdate", {}, "ASK edit default"],
    ["POST", "/docs/7", { name: "a" }, "ALWAYS rename default"],
    ["POST", "/docs/7", { trashed: true }, "DENY trash default"],
    ["POST", "/docs/7", { Trashed: true }, "DENY trash default"],
    ["POST", "/docs/7", "{", "DENY trash default"],
    ["POST", "/rpc", { call: "ping" }, "ALWAYS ping default"],
    ["POST", "/rpc", { call: "drop" }, "ASK unspecified default"],
    ["POST", "/rpc", {}, "ASK unspecified default"],
    ["PUT", "https://files.shop.test/upload", undefined, "ALWAYS upload default"],
    ["PUT", "/upload", undefined, "ASK unspecified default"],
    ["POST", "/batch", undefined, "DENY batch default"],
  ])("%s %s %j is %s", (method, path, json, expected) => expect(brief(judge(method, path, { json }))).toBe(expected));

  test("a batch is ASK even where all that it might be is allowed", () => {
    const allowed = judgeUnder([...app, policy([{ action: "*", policy: "ALWAYS" }])]);
    expect(brief(allowed("POST", "/batch"))).toBe("ASK batch ambiguous");
  });
});

test("an index that builds on another leaves that one as it was", () => {
  const action = (id) => ({ id, default: "ASK", match: [{ path: "/a/{b}" }] });
  const base = indexRoutes([action("one")]);
  const found = ({ rest }) => findRoutes(rest, "a.test", ["a", "7"], {}).map(({ route }) => route.action.id);
  expect([found(indexRoutes([action("two")], {}, base)), found(base)]).toEqual([["one", "two"], ["one"]]);
});
