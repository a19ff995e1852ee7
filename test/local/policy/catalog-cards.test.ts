// Each card of each catalog, made from a request that has a value in the place that the card names.
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { cardOf } from "../../../lib/policy/judge/card-of.ts";
import { CATALOGS, catalogActions } from "../../../lib/policy/match/catalog.ts";
import { policy, resource } from "../../support/gate.ts";
import { judgeUnder } from "../../support/judge.ts";

const MARK = "ada@example.com";
const EMAIL = `To: ${MARK}\r\nSubject: Tide\r\n\r\nHigh`;
const JSON_TYPE = "application/json";

const judgeOf = (provider) =>
  judgeUnder([
    resource("ExternalApp", provider, { provider, urls: ["https://a.test/*"], parameters: { subdomain: "a" } }),
    policy([{ action: "*", policy: "ASK" }], { targetRef: { kind: "ExternalApp", name: provider } }),
  ]);

async function render(judge, method, target, body, type = JSON_TYPE) {
  const headers = { "Content-Type": type };
  const verdict = judge(method, `https://a.test${target}`, { headers, body });
  const request = { method, target, headers: Object.entries(headers) };
  return cardOf(verdict, request, [], Buffer.from(body));
}

/** Undefined if a request of this match has no such place. */
function requestFor({ methods, path, graphql }, { from, as }) {
  const [root, ...keys] = from.split(".");
  if ((root === "args") !== Boolean(graphql) || (root === "params" && !path.includes(`{${keys[0]}`))) return undefined;
  const marked = (name) => root === "params" && name === keys[0];
  const target = path.replace(/\{(\w+)\.*\}/g, (_, name) => (marked(name) ? MARK : "1"));
  const value = as === "email" ? Buffer.from(EMAIL).toString("base64url") : MARK;
  const nested = JSON.stringify(keys.reduceRight((inner, key) => ({ [key]: inner }), value));
  if (graphql) {
    const args = nested.slice(1, -1).replace(/"(\w+)":/g, "$1:");
    return ["POST", target, JSON.stringify({ query: `${graphql.operation} { ${graphql.field}(${args}) }` })];
  }
  if (from === "body") return [methods[0], target, EMAIL, "message/rfc822"];
  return [methods[0], root === "query" ? `${target}?${keys[0]}=${MARK}` : target, root === "body" ? nested : "{}"];
}

const withCards = [...CATALOGS].filter(([, catalog]) => catalogActions(catalog).some(({ card }) => card));

test.each(withCards)("%s shows each place of each card under a label", async (provider, catalog) => {
  const judge = judgeOf(provider);
  const missing = [];
  for (const { id, card = [] } of catalogActions(catalog)) {
    // A card that several actions share may name a place that one of them lacks.
    const sharing = catalogActions(catalog).filter((other) => isDeepStrictEqual(other.card, card));
    for (const field of card) {
      const request = sharing
        .flatMap((any) => any.match)
        .map((any) => requestFor(any, field))
        .find(Boolean);
      const { sections = [] } = request ? await render(judge, ...request) : {};
      const label = field.as === "email" ? "To" : field.label;
      const shown = sections.some(({ fields }) =>
        fields.some((any) => any.label === label && any.value.includes(MARK)),
      );
      if (!shown) missing.push(`${id}: ${field.from}`);
    }
  }
  expect(missing).toEqual([]);
});

test("a card says what its approver cannot see", async () => {
  const draft = await render(judgeOf("gmail"), "POST", "/gmail/v1/users/me/drafts/send", '{"id": "r-1"}');
  expect(draft.notes).toEqual([expect.stringContaining("could not look up the draft")]);
  const merge = await render(judgeOf("github"), "PUT", "/repos/a/b/pulls/7/merge", "{}");
  expect(merge.notes).toEqual([expect.stringContaining("could not look up the pull request")]);
});
