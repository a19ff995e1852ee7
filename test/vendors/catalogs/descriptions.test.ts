// Holds each catalog against its vendor's own description, through the real compiler and judge.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { CATALOGS, catalogActions, maskedFields } from "../../../lib/policy/match/catalog.ts";
import { matchRoute, parseRoute } from "../../../lib/policy/match/route.ts";
import { resource, secret } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";
import { DESCRIBED, githubAnswersWith, linearDocuments, operationsOf } from "./descriptions.js";
import { spellingsOf, UNDESCRIBED } from "./spellings.ts";

const VALUES = { enablement: "enable_all", objectType: "2-1" };
const exampleOf = (operation) => operation.replace(/\{(.*?)\}/g, (_, name) => VALUES[name] ?? "1");

// Slack's methods are all POST, so only the name tells a read.
const SLACK_READ =
  /\.(list\w*|info|get|get(?!Upload)\w+|history|replies|members|lookup\w*|test|validate|identity|\w+Info|conversations|export)$|[/.]search\./;
const reads = (operation) =>
  /^(GET|query) /.test(operation) || (/slack\.com/.test(operation) && SLACK_READ.test(operation));

const appOf = (provider) =>
  resource("ExternalApp", provider, {
    provider,
    parameters: { subdomain: "acme" },
    credentials: { secretRef: { name: "token" } },
  });
const docs = readFileSync(new URL("../../../docs/reference/provider-actions.md", import.meta.url), "utf8");

test("every provider has a description", () => {
  expect([...CATALOGS.keys()].filter((name) => !DESCRIBED.includes(name))).toEqual([]);
});

const githubReadsWith = (pattern) => githubAnswersWith(pattern).filter(reads);

test("no read of GitHub's whose answer has a secret is ALWAYS", () => {
  const judge = judgeUnder([secret("token", { access_token: "a-token" }), appOf("github")]);
  const masked = CATALOGS.get("github").mask.join("|");
  const revealing = githubReadsWith(new RegExp(`^(?!(${masked})$).*(token|secret|password|pem|private_key)$`));
  expect(revealing.length).toBeGreaterThan(5);
  expect(revealing.filter((operation) => judge(...exampleOf(operation).split(" ")).policy === "ALWAYS")).toEqual([]);

  const holding = githubReadsWith(new RegExp(`^(${masked})$`)).map((any) => judge(...exampleOf(any).split(" ")));
  expect(holding.length).toBeGreaterThan(50);
  expect(holding.filter(({ target, actions }) => maskedFields(target, actions).length === 0)).toEqual([]);
});

test("each operation of GitHub's that makes a token or a key is denied", () => {
  const judge = judgeUnder([secret("token", { access_token: "a-token" }), appOf("github")]);
  const making = githubAnswersWith(/^(token|pem|client_secret|encoded_jit_config)$/).filter((any) => !reads(any));
  expect(making.length).toBeGreaterThan(15);
  expect(making.filter((any) => judge(...exampleOf(any).split(" "), { json: {} }).policy !== "DENY")).toEqual([]);
});

test("the gate reads every document of Linear's SDK, and only a webhook's secret makes a read ask", () => {
  const judge = judgeUnder([secret("token", { access_token: "a-token" }), appOf("linear")]);
  const verdicts = linearDocuments().map((query) => ({
    name: /\w+ \w+/.exec(query)[0],
    ...judge("POST", "https://api.linear.app/graphql", { json: { query, variables: { id: "1" } } }),
  }));
  const namesOf = (some) => verdicts.filter(some).map(({ name }) => name);
  expect(verdicts.length).toBeGreaterThan(600);
  expect(namesOf(({ kind, actions }) => kind !== "verdict" || actions.some(({ unclear }) => unclear))).toEqual([]);
  expect(namesOf(({ name, policy }) => policy === "DENY" && !/UserAccountAuth/.test(name))).toEqual([]);
  const deep = namesOf(({ details = [] }) => details.some(({ graphql }) => /nested|aliased/.test(graphql.operation)));
  expect(deep).toContain("query team_webhooks");
  expect(deep.filter((name) => !/webhook/i.test(name))).toEqual([]);
});

describe.each(DESCRIBED)("%s", (provider) => {
  const catalog = CATALOGS.get(provider);
  const operations = operationsOf(provider);
  const judge = judgeUnder([secret("token", { access_token: "a-token" }), appOf(provider)]);
  const verdictOf = (request) => {
    const [verb, subject] = request.split(" ");
    const verdict = /^[a-z]/.test(verb)
      ? judge("POST", new URL(catalog.graphql, catalog.urls[0]).href, {
          json: { query: `${verb} { ${subject}(input: {}) }` },
        })
      : judge(
          verb,
          subject,
          verb === "GET" ? {} : { json: { action: {}, type: "update_content", job: { action: "create" } } },
        );
    return { policy: verdict.policy, ids: [...new Set(verdict.actions.map(({ id }) => id))].sort() };
  };
  const judged = operations.map((operation) => ({ operation, ...verdictOf(exampleOf(operation)) }));
  const named = judged.filter(({ ids }) => !ids.includes("unspecified"));

  test("each route and field is an operation of the vendor's", () => {
    const requests = operations.flatMap((operation) => spellingsOf(provider, exampleOf(operation)));
    const fields = new Set(requests);
    const rest = requests
      .filter((request) => /^[A-Z]/.test(request))
      .map((request) => ({ method: request.split(" ")[0], parts: request.split("/").slice(3) }));
    const isDescribed = ({ graphql, methods, path }) => {
      if (graphql) return fields.has(`${graphql.operation} ${graphql.field}`);
      const route = parseRoute(path);
      return rest.some(({ method, parts }) => methods.includes(method) && matchRoute(route, parts));
    };
    const strays = catalogActions(catalog)
      .flatMap(({ match }) => match)
      .filter(
        (match) =>
          !match.git &&
          !match.batch &&
          !match.websocket &&
          !/nested|aliased/.test(match.graphql?.operation) &&
          !isDescribed(match),
      )
      .map(({ graphql, methods, path }) =>
        graphql ? `${graphql.operation} ${graphql.field}` : `${methods[0]} ${path}`,
      );
    const excuses = Object.values(UNDESCRIBED[provider] ?? {});
    expect(strays.filter((stray) => !excuses.some((excuse) => excuse.test(stray)))).toEqual([]);
    expect(excuses.filter((excuse) => !strays.some((stray) => excuse.test(stray)))).toEqual([]);
  });

  test("every operation that writes has a name", () => {
    const writing = judged.filter(({ operation }) => !reads(operation));
    expect(writing.length).toBeGreaterThan(20);
    expect(writing.filter(({ ids }) => ids.includes("unspecified")).map(({ operation }) => operation)).toEqual([]);
  });

  test("no operation that writes is ALWAYS, unless the catalog says why", () => {
    const free = judged.filter(({ operation, policy }) => !reads(operation) && policy === "ALWAYS");
    expect(free.filter(({ ids }) => !ids.every((id) => catalog.actions[id].why))).toEqual([]);
  });

  test("every read that has a name is ALWAYS, unless the catalog says why", () => {
    const held = named.filter(({ operation, policy }) => reads(operation) && policy !== "ALWAYS");
    expect(held.filter(({ ids }) => !ids.some((id) => catalog.actions[id].why))).toEqual([]);
  });

  test("another spelling of an operation comes to the same verdict and actions", () => {
    const differing = named.flatMap(({ operation, policy, ids }) =>
      spellingsOf(provider, exampleOf(operation)).filter((request) => {
        const other = verdictOf(request);
        return other.policy !== policy || !ids.every((id) => other.ids.includes(id));
      }),
    );
    expect(differing).toEqual([]);
  });

  test("the provider reference has its coverage", () => {
    const writes = (some) => some.filter(({ operation }) => !reads(operation)).length;
    const figures = [
      Object.keys(catalog.actions).length,
      `${named.length} of ${judged.length}`,
      `${writes(named)} of ${writes(judged)}`,
    ];
    const row = docs.split("\n").find((line) => line.startsWith(`| \`${provider}\` |`) && line.includes(" of "));
    expect(row).toContain(`| ${figures.join(" | ")} |`);
  });
});
