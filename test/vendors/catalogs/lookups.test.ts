// Holds GitHub's lookups against its own descriptions: what they send, what they read of the answer, and what they pin.
import { readFileSync } from "node:fs";
import { buildClientSchema, getNamedType, parse, validate } from "graphql";
import { describe, expect, test } from "vitest";
import { lookupsOf } from "../../../lib/policy/match/catalog.ts";
import { globMatches } from "../../../lib/policy/model/glob.ts";

const described = (file) => JSON.parse(readFileSync(new URL(`../node_modules/@octokit/${file}`, import.meta.url)));
const introspection = described("graphql-schema/schema.json");
const schema = buildClientSchema(introspection.data ?? introspection, { assumeValid: true });
const rest = described("openapi/generated/api.github.com.json");

const lookups = lookupsOf({ provider: "github", actions: [] });
const named = (some) => some.map((lookup) => [lookup.name, lookup]);
const placesIn = (params = {}) => Object.values(params).flatMap((places) => places.split(" "));
const isFor = (lookup, name) => lookup.for.some((pattern) => globMatches(pattern, name));

describe("GraphQL", () => {
  const fields = [schema.getQueryType(), schema.getMutationType()].flatMap((type) =>
    Object.values(type.getFields()).map((field) => [`${type.name.toLowerCase()} ${field.name}`, field]),
  );
  const fieldsOf = (lookup) => fields.filter(([name]) => isFor(lookup, name));
  const takes = ({ args }, place) => {
    const [, first, ...keys] = place.split(".");
    const below = (input, key) => input && getNamedType(input.type).getFields?.()[key];
    return Boolean(
      keys.reduce(
        below,
        args.find(({ name }) => name === first),
      ),
    );
  };

  /** Every place that the answer to a query can have a value at. */
  function placesOf({ definitions }) {
    const under = ({ selectionSet }, above) =>
      selectionSet?.selections.flatMap((any) => {
        if (any.kind === "Field") return under(any, `${above}.${(any.alias ?? any.name).value}`);
        return under(any.name ? definitions.find(({ name }) => name?.value === any.name.value) : any, above);
      }) ?? [above];
    return under(definitions[0], "data");
  }

  test.each(named(lookups.filter(({ graphql }) => graphql)))("%s is valid, and reads what it asks for", (_, lookup) => {
    const query = parse(lookup.graphql);
    expect(validate(schema, query).map(({ message }) => message)).toEqual([]);
    expect(placesOf(query)).toEqual(expect.arrayContaining(placesIn(lookup.read)));
  });

  test.each(named(lookups.filter((any) => fieldsOf(any).length > 0)))("%s names real arguments", (_, lookup) => {
    const own = fieldsOf(lookup);
    expect(placesIn(lookup.from).filter((place) => !own.some(([, field]) => takes(field, place)))).toEqual([]);
    expect(Object.keys(lookup.pin ?? {}).filter((place) => !own.every(([, field]) => takes(field, place)))).toEqual([]);
  });

  test("every mutation that deletes something has its id looked up", () => {
    const isLookedUp = ([name, field]) =>
      lookups.some((any) => any.read && isFor(any, name) && placesIn(any.from).some((place) => takes(field, place)));
    const deleting = fields.filter(([name]) => name.startsWith("mutation delete"));
    expect(deleting.length).toBeGreaterThan(20);
    expect(deleting.filter((any) => !isLookedUp(any)).map(([name]) => name)).toEqual([]);
  });
});

describe("REST", () => {
  const resolve = (node) =>
    node?.$ref ? resolve(node.$ref.split("/").reduce((above, key) => (key === "#" ? rest : above[key]), rest)) : node;
  function has(node, [key, ...keys]) {
    const { properties, items, allOf = [], oneOf = [], anyOf = [] } = resolve(node) ?? {};
    if (key === undefined) return node !== undefined;
    const below = key === "0" ? items : properties?.[key];
    return has(below, keys) || [...allOf, ...oneOf, ...anyOf].some((any) => has(any, [key, ...keys]));
  }
  const jsonOf = (part) => resolve(part)?.content?.["application/json"]?.schema;
  const answers = (operation, place) => has(jsonOf(operation?.responses[200]), place.split("."));

  /** The description has a repository and an organization only by name. */
  const shapeOf = (path) =>
    path
      .replace("/repositories/{repository_id}", "/repos/{}/{}")
      .replace("/organizations/{org_id}", "/orgs/{}")
      .replace("/user/{account_id}", "/users/{}")
      .replace("/packages/{rest...}", "/packages/{}/{}/versions/{}")
      .replace(/\{.*?\}/g, "{}");
  const paths = new Map(Object.entries(rest.paths).map(([path, item]) => [shapeOf(path), item]));
  const routes = lookups.flatMap((lookup) =>
    lookup.for
      .filter((pattern) => lookup.read && pattern.includes(" /"))
      .map((pattern) => {
        const [method, own] = pattern.replace(/\*$/, "").split(" ");
        const [path, query] = (lookup.path === ".." ? own.replace(/\/[^/]*$/, "") : (lookup.path ?? own)).split("?");
        const [write, read] = [paths.get(shapeOf(own))?.[method.toLowerCase()], paths.get(shapeOf(path))?.get];
        return { name: `${lookup.name}: ${pattern}`, lookup, write, read, query };
      }),
  );
  const failing = (holds) => routes.filter((route) => !holds(route)).map(({ name }) => name);

  test("each read is an operation, with these parameters, whose answer has every param", () => {
    expect(routes.length).toBeGreaterThan(40);
    const accepts = (read, key) => read.parameters.some((any) => resolve(any).name === key);
    expect(
      failing(
        ({ lookup, read, query }) =>
          Object.values(lookup.read).every((places) => places.split(" ").some((place) => answers(read, place))) &&
          [...new URLSearchParams(query).keys()].every((key) => accepts(read, key)),
      ),
    ).toEqual([]);
  });

  test("each field that is pinned or read is in the request's body", () => {
    const inBody = (write, place) => has(jsonOf(write?.requestBody), place.split(".").slice(1));
    expect(
      failing(({ lookup: { pin = {}, from }, write }) =>
        [...Object.keys(pin), ...placesIn(from)].every((place) => inBody(write, place)),
      ),
    ).toEqual([]);
  });

  test("a deletion by id is looked up wherever a read has the thing's name", () => {
    const looked = new Set(routes.map(({ write }) => write));
    const bare = Object.entries(rest.paths).filter(
      ([path, item]) =>
        /_(id|number)\}$/.test(path) &&
        item.delete &&
        !looked.has(item.delete) &&
        ["name", "title", "body"].some((place) => answers(item.get, place)),
    );
    // Every webhook's name is "web", and its address is a secret. The others share a route with deletions that have no read.
    const excused = /\/(hooks|hosted-runners|runner-groups|code-security|copilot-spaces|network-configurations)\//;
    expect(bare.map(([path]) => path).filter((path) => !excused.test(path))).toEqual([]);
  });
});
