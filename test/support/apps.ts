// An app that speaks GraphQL and one that hosts git, for the tests of both classifiers.
import { pktLine } from "../../lib/policy/protocols/git/pkt-line.ts";
import { policy, resource, secret, shop, TOKEN } from "./gate.ts";

const field = (operation, name) => ({ path: "/v1/graphql", graphql: { operation, field: name } });

export const graphqlShop = () =>
  shop({
    actions: [
      { id: "orders.read", default: "ALWAYS", match: [field("query", "order"), field("query", "orders")] },
      {
        id: "orders.refund",
        match: [field("mutation", "refundOrder"), { methods: ["POST"], path: "/v1/orders/{id}/refund" }],
      },
      { id: "orders.delete", default: "DENY", match: [field("mutation", "deleteOrder")] },
    ],
  });

export const forge = (path = "/{owner}/{repo}") => [
  secret("forge", { token: TOKEN }),
  resource("ExternalApp", "forge", {
    urls: ["https://git.test/*"],
    credentials: { secretRef: { name: "forge" } },
    auth: { basic: { username: "git", password: "{token}" } },
    matching: { lowerCase: ["owner", "repo"] },
    actions: [
      { id: "git.fetch", default: "ALWAYS", match: [{ path, git: "fetch" }] },
      { id: "git.push", match: [{ path, git: "push" }] },
    ],
  }),
];

export const forgePolicy = (rules, name = "forge") => policy(rules, { targetRef: { kind: "ExternalApp", name } }, name);

/** Push to agent/* freely, ask for the rest, never main, never delete. */
export const fourRules = (action = "git.push") => [
  { action, policy: "DENY", when: "git.delete" },
  { action, policy: "DENY", when: 'git.ref == "refs/heads/main"' },
  { action, policy: "ALWAYS", when: 'git.ref.startsWith("refs/heads/agent/")' },
  { action, policy: "ASK" },
];

export const OLD = "a1".repeat(20);
export const NEW = "b2".repeat(20);
export const command = (ref, next = NEW) => `${OLD} ${next} ${ref}`;

/** pkt-lines, in which null is a flush. */
export const packets = (...lines) =>
  Buffer.concat(lines.map((line) => (line === null ? Buffer.from("0000") : pktLine(line))));
