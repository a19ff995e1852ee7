import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { CATALOGS, catalogActions } from "../../../lib/policy/match/catalog.ts";
import { expandMatch, spellOut } from "../../../lib/policy/match/catalog-match.ts";
import { authFor } from "../../../lib/policy/match/catalog-urls.ts";
import { openPolicySet } from "../../../lib/policy/match/policy-set.ts";
import { globMatches } from "../../../lib/policy/model/glob.ts";
import { compile, policy, resource, secret } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const token = secret("token", { access_token: "a-token" });
const app = (provider, spec = {}, name = provider) =>
  resource("ExternalApp", name, { provider, credentials: { secretRef: { name: "token" } }, ...spec });
const rules = (name, list) => policy(list, { targetRef: { kind: "ExternalApp", name } }, name);
const everyApp = [...CATALOGS.keys()].map((name) =>
  app(name, name === "zendesk" ? { parameters: { subdomain: "acme" } } : {}),
);

function compiled(...resources) {
  const { namespaces, diagnostics } = compile([token, ...resources]);
  const config = namespaces.find(({ name }) => name === "team-a");
  return { config, target: config.targets[0], messages: diagnostics.map(({ message }) => message) };
}

describe("an app with a provider", () => {
  test("all providers fit in one namespace, by name", () => {
    const { config, messages } = compiled(...everyApp);
    expect(messages).toEqual([]);
    expect(config.targets.map(({ provider }) => provider)).toEqual([...CATALOGS.keys()]);
    expect(JSON.stringify(config).length).toBeLessThan(15_000);
  });

  test("takes from the catalog only what it leaves out", () => {
    expect(compiled(app("github")).target).toMatchObject({
      displayName: "GitHub",
      env: ["GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN"],
    });
    const auth = { headers: { Authorization: "{access_token}" } };
    const { target } = compiled(app("linear", { displayName: "Tracker", env: [], auth }));
    expect(target).toMatchObject({ displayName: "Tracker", env: [], credential: { auth } });
  });

  test("shares the catalog's routes with other apps, also when it adds its own", () => {
    const repos = (spec) => {
      const [{ target }] = openPolicySet(compiled(app("github", spec)).config).claims({
        host: "api.github.com",
        port: 443,
      });
      return target.routes.rest.literals.get("repos");
    };
    expect(repos({}).parameter).toBeDefined();
    expect(repos({ actions: [{ id: "own", match: [{ path: "/classrooms" }] }] })).toBe(repos({}));
  });

  test("a misspelt provider gets the nearest name, and that one's hosts are closed", () => {
    expect(compiled(app("GitHub", {}, "code")).messages).toEqual([
      'there is no provider "GitHub"; did you mean "github"?',
    ]);
    expect(compiled(app("jira")).messages[0]).toMatch(
      /no provider "jira"; choose from anthropic, gemini, .*zendesk, custom$/,
    );
    expect(brief(judgeUnder([token, app("githb")])("GET", "https://api.github.com/user"))).toBe("DENY target_closed");
  });

  test("a misspelt action gets the catalog's nearest", () => {
    const { messages } = compiled(app("github"), rules("github", [{ action: "github.pull.merge", policy: "DENY" }]));
    expect(messages.join()).toContain('did you mean "github.pulls.merge"?');
  });

  test("is closed on a data plane that lacks the provider", () => {
    const { config } = compiled(app("github"));
    config.targets[0].provider = "from-a-later-release";
    expect(openPolicySet(config).claims({ host: "api.github.com", port: 443 })[0].target.closed).toMatch(/cannot read/);
  });

  test("its own actions add to the catalog's, and change no other app", () => {
    const actions = [
      { id: "classrooms", default: "ALWAYS", match: [{ methods: ["GET"], path: "/classrooms" }] },
      {
        id: "github.pulls.merge",
        match: [
          { path: "/repos/{owner}/{repo}/land" },
          { path: "/graphql", graphql: { operation: "mutation", field: "land" } },
        ],
      },
      { id: "lax", default: "ALWAYS", match: [{ path: "/repos/{owner}/{repo}" }] },
    ];
    const deny = rules("github", [{ action: "github.pulls.merge", policy: "DENY" }]);
    const [own, plain] = [{ actions }, {}].map((spec) => judgeUnder([token, app("github", spec), deny]));
    const mutate = (judge, field) =>
      brief(judge("POST", "https://api.github.com/graphql", { json: { query: `mutation { ${field} }` } }));
    expect(brief(own("GET", "https://api.github.com/classrooms"))).toBe("ALWAYS classrooms default");
    expect(brief(own("POST", "https://api.github.com/repos/a/b/land"))).toBe("DENY github.pulls.merge github#1");
    expect(brief(own("DELETE", "https://api.github.com/repos/a/b"))).toBe("ASK github.repos.delete default");
    expect([mutate(own, "land"), mutate(own, "mergeBranch")]).toEqual(
      Array(2).fill("DENY github.pulls.merge github#1"),
    );
    expect(brief(plain("GET", "https://api.github.com/classrooms"))).toBe("ASK unspecified default");
    expect(mutate(plain, "land")).toBe("ASK unspecified default");
  });
});

describe("a parameter in a host", () => {
  const zendesk = (subdomain) => compiled(app("zendesk", { parameters: subdomain === undefined ? {} : { subdomain } }));

  test.each(["acme", " Acme\n", "acme.zendesk.com", "https://acme.zendesk.com/agent/tickets/1?a=b"])(
    "%j is acme",
    (text) => {
      expect(new Set(zendesk(text).target.urls.map(({ host }) => host))).toEqual(new Set(["acme.zendesk.com"]));
    },
  );

  test.each([
    undefined,
    "",
    "-a",
    "a.b",
    "a_b",
    "other.test/",
    "https://support.acme.test",
    "a.zendesk.com.test",
    "a@b",
    "a".repeat(64),
  ])("%j is refused", (text) => {
    const { target, messages } = zendesk(text);
    expect(messages).toEqual(["Zendesk needs parameters.subdomain, which is one DNS label: acme for acme.zendesk.com"]);
    expect(target).toMatchObject({ urls: [], closed: "its resource is invalid" });
  });
});

describe("urls", () => {
  const merge = "/repos/acme/shop/pulls/1/merge";
  test.each([
    ["github", "https://ghe.test/*", `PUT https://ghe.test/api/v3${merge}`, "github.pulls.merge"],
    ["github", "https://ghe.test/*", `PUT https://ghe.test/API/V3${merge}`, "github.pulls.merge"],
    [
      "github",
      "https://ghe.test/*",
      "POST https://ghe.test/api/uploads/repos/a/b/releases/1/assets",
      "github.releases.write",
    ],
    ["github", "https://ghe.test/*", "GET https://ghe.test/api/graphql?query={viewer{id}}", "github.user.read"],
    [
      "github",
      "https://ghe.test/*",
      "GET https://ghe.test/a/b.git/info/refs?service=git-upload-pack",
      "github.git.fetch",
    ],
    ["github", "https://ghe.test/api/v3/*", `PUT https://ghe.test/api/v3${merge}`, "github.pulls.merge"],
    ["github", "https://api.acme.ghe.test/*", `PUT https://api.acme.ghe.test${merge}`, "github.pulls.merge"],
    ["github", "https://api.github.com/repos/acme/*", `PUT https://api.github.com${merge}`, "github.pulls.merge"],
    ["github", "https://api.github.com/*", `PUT https://api.github.com/api/v3${merge}`, "unspecified"],
    [
      "github",
      "https://ghe.test/acme/*",
      "GET https://ghe.test/acme/b.git/info/refs?service=git-upload-pack",
      "github.git.fetch",
    ],
    [
      "github",
      "https://gw.test/hub/*",
      "GET https://gw.test/hub/acme/b.git/info/refs?service=git-upload-pack",
      "github.git.fetch",
    ],
    [
      "github",
      "https://ghe.test/*",
      "PUT https://ghe.test/api/v3/repos/a/b/contents/info/refs",
      "github.contents.write",
    ],
    [
      "github",
      "https://ghe.test/api/v3/repos/acme/shop/*",
      `PUT https://ghe.test/api/v3${merge}`,
      "github.pulls.merge",
    ],
    [
      "anthropic",
      "https://gw.test/v1/acme/anthropic/*",
      "POST https://gw.test/v1/acme/anthropic/v1/messages",
      "anthropic.inference",
    ],
    ["openai", "https://llm.test/openai/v1/*", "POST https://llm.test/openai/v1/responses", "openai.inference"],
    ["anthropic", "https://llm.test/a/b/*", "POST https://llm.test/a/b/v1/messages", "anthropic.inference"],
    ["slack", "https://slack.test/api/*", "POST https://slack.test/api/chat.delete", "slack.messages.delete"],
    ["zendesk", "https://help.test/api/v2/*", "GET https://help.test/api/v2/tickets.json", "zendesk.tickets.read"],
  ])("%s at %s: %s is %s", (provider, url, request, id) => {
    const verdict = judgeUnder([token, app(provider, { urls: [url] })])(...request.split(" "));
    expect(verdict).toMatchObject({ contained: true, actions: [{ id }] });
  });

  test.each(["/api/v3/classrooms", "/classrooms"])("an app's own route %s is matched under the mount", (path) => {
    const spec = { urls: ["https://ghe.test/api/v3/*"], actions: [{ id: "own", match: [{ path }] }] };
    expect(brief(judgeUnder([token, app("github", spec)])("GET", "https://ghe.test/api/v3/classrooms"))).toBe(
      "ASK own default",
    );
  });

  test("on github.com the app owns git's requests alone", () => {
    const judge = judgeUnder([token, app("github")]);
    const get = (path) => judge("GET", `https://github.com${path}`);
    expect(get("/acme/shop.git/info/refs?service=git-upload-pack")).toMatchObject({
      policy: "ALWAYS",
      contained: true,
    });
    expect(get("/acme/shop/releases/download/v1/shop.tgz").kind).toBe("unowned");
    expect(get("/acme/shop/INFO/refs/")).toMatchObject({ kind: "verdict", contained: false });
    expect(get("/acme/shop/info/lfs/../../../../settings/tokens")).toMatchObject({ policy: "ASK", contained: false });
  });

  test("git gets a bearer token as its Basic password", () => {
    const auth = { headers: { authorization: "token {key}", "X-Team": "a" } };
    const at = (target, provider = "github") => authFor({ provider }, auth, { target });
    const basic = { username: "x-access-token", password: "{key}" };
    expect(at("/acme/shop.git/info/refs?service=git-upload-pack")).toEqual({ headers: { "X-Team": "a" }, basic });
    expect(at("/acme/shop.git/info/lfs/objects/batch").basic).toEqual(basic);
    expect(at("/user?next=/info/refs")).toBe(auth);
    expect(at("/acme/shop.git/info/refs", "slack")).toBe(auth);
  });
});

describe("the notation", () => {
  test("choices nest, and each text comes once", () => {
    expect(spellOut("/a[/(b|c)[/d]]").sort()).toEqual(["/a", "/a/b", "/a/b/d", "/a/c", "/a/c/d"]);
  });

  test.each([
    ["GET /a(b", "stray bracket"],
    ["GET /a(b]", "stray bracket"],
    ["GET /a|/b", "stray bracket or |"],
    ["GET $nothing", "$nothing is not under define"],
    ["get /a", "a match starts with"],
    ["GET", "at least one path"],
    ["query a", "graphql must name"],
  ])("%s is refused", (line, message) => {
    expect(() => expandMatch(line, {})).toThrow(message);
  });
});

describe("the catalogs", () => {
  const judge = judgeUnder([token, ...everyApp]);
  const cases = parse(readFileSync(new URL("catalog-cases.yaml", import.meta.url), "utf8"));

  test.each(Object.entries(cases))("%s", (root, expectations) => {
    const [wanted, got] = [[], []];
    for (const [verdict, requests] of Object.entries(expectations)) {
      for (const request of requests) {
        const [, verb, subject, json] = /^(\S+) (\S+)(?: (.*))?$/.exec(request);
        const judgement = /^[a-z]/.test(verb)
          ? judge("POST", `${root}/graphql`, { json: { query: `${verb} { ${subject}${json ?? ""} }` } })
          : judge(verb, root + subject, { json: json ?? (verb === "GET" ? undefined : {}) });
        const ids = [...new Set(judgement.actions?.map(({ id }) => id))].sort();
        wanted.push(`${request}: ${verdict}`);
        got.push(`${request}: ${judgement.policy} ${ids.join(" ")}`);
      }
    }
    expect(got).toEqual(wanted);
  });

  test.each([
    ["gmail", "gmail.messages.send", "https://gmail.googleapis.com/batch"],
    ["gmail", "gmail.messages.send", "https://www.googleapis.com/batch/gmail/v1"],
    ["google-calendar", "gcal.events.delete", "https://www.googleapis.com/batch/calendar/v3"],
    ["google-drive", "gdrive.sheets.update", "https://sheets.googleapis.com/batch"],
  ])("%s: a batch asks, and is denied if %s is", (provider, action, url) => {
    const denying = judgeUnder([token, app(provider), rules(provider, [{ action, policy: "DENY" }])]);
    expect([judge, denying].map((any) => any("POST", url, { body: "--part" }).policy)).toEqual(["ASK", "DENY"]);
  });

  test("a condition on a GitHub repository holds in any case, and under its id", () => {
    const deny = { action: "github.issues.create", policy: "DENY", when: 'params.repo == "vault"' };
    const guarded = judgeUnder([token, app("github"), rules("github", [deny])]);
    const paths = ["repos/acme/Vault", "repositories/7", "repos/acme/shop"];
    expect(paths.map((path) => guarded("POST", `https://api.github.com/${path}/issues`).policy)).toEqual([
      "DENY",
      "DENY",
      "ASK",
    ]);
  });

  const actions = [...CATALOGS.values()].flatMap((catalog) => Object.entries(catalog.actions));

  test("a rule for *.read allows nothing that asks by default", () => {
    expect(actions.filter(([id, action]) => id.endsWith(".read") && action.default !== "ALWAYS")).toEqual([]);
  });

  test("DENY by default has a reason, and a name that keeps a rule for * from lifting it", () => {
    const denied = actions.filter(([, action]) => action.default === "DENY");
    expect(denied.filter(([id, { why }]) => !why || !globMatches("*.tokens.*", id))).toEqual([]);
  });

  const text = readFileSync(new URL("../../../docs/guides/providers.md", import.meta.url), "utf8");
  const examples = [...text.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml]) =>
    parseAllDocuments(yaml).map((one) => one.toJS()),
  );

  test("the examples in docs/guides/providers.md work", () => {
    const [manifests, specs, [shop]] = examples;
    expect(brief(judgeUnder(manifests)("DELETE", "https://api.github.com/repos/a/b"))).toBe(
      "DENY github.repos.delete github#3",
    );
    expect(specs.flatMap((spec) => compiled(app(spec.provider, spec)).messages)).toEqual([]);
    expect(catalogActions(shop)[1].match).toContainEqual({
      path: "/v2/orders/{id}",
      methods: ["PATCH", "POST"],
      when: "has(query.cancelled) || has(body.cancelled)",
    });
  });

  test("the guide and the catalogs' notes name only actions that exist", () => {
    const reference = readFileSync(new URL("../../../docs/reference/provider-actions.md", import.meta.url), "utf8");
    const prose = text + reference.match(/^- .*/gm).join("\n");
    const named = [...prose.matchAll(/`((?:github|gmail|gdrive|slack|notion|hubspot|openai|linear)\.[\w.*]+)`/g)].map(
      ([, id]) => id,
    );
    expect(named.length).toBeGreaterThan(20);
    expect(named.filter((pattern) => !actions.some(([id]) => globMatches(pattern, id)))).toEqual([]);
  });
});
