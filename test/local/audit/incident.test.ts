// What an auditor asks after an incident.
import { expect, test } from "vitest";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { tidegate } from "../../support/cli.ts";
import { send } from "../../support/client.ts";
import { egress, policy, resource, secret, shop } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { ORDER, startWorld } from "../stops/world.ts";

const GITHUB = [
  secret("github", { access_token: "ghp_4eC39HqLyjWDarjtT1zdp7dc" }),
  resource("ExternalApp", "github", {
    provider: "github",
    credentials: { secretRef: { name: "github" } },
  }),
];

test("a row has every repository that a request names, over REST, GraphQL and git, and nothing else of it", async () => {
  const hosts = ["api.github.com", "github.com"];
  const github = await startOrigin(undefined, await issueLeaf(originAuthority, hosts));
  const w = await startWorld(GITHUB, { origins: Object.fromEntries(hosts.map((host) => [host, github])) });
  const graphql = (query, variables) =>
    send(w.gate, "https://api.github.com/graphql", { method: "POST", json: { query, variables } });
  const field = (name) => `${name}: repository(owner: "acme", name: "${name}") { private }`;
  const many = Array.from({ length: 30 }, (_, at) => `r${at}`);
  await send(w.gate, "https://api.github.com/repos/Acme/Shop/contents/private.txt?ref=private");
  await send(w.gate, "https://github.com/acme/shop.git/info/refs?service=git-upload-pack");
  await graphql('query($n: String!) { repository(owner: "ACME", name: $n) { private } }', { n: "shop" });
  await graphql(`{ viewer { login } ${field("decoy")} ${field("shop")} }`);
  await graphql(`{ ${many.map(field).join(" ")} }`);
  await send(w.gate, "https://api.github.com/repositories/7/issues");
  await expect.poll(w.audit).toHaveLength(6);

  expect(
    (await w.audit()).reverse().map(({ status, resource, otherResources }) => [status, resource, otherResources]),
  ).toEqual([
    ...Array(3).fill([200, "acme/shop", undefined]),
    [200, "acme/decoy", ["acme/shop"]],
    [200, "acme/r0", [...many.slice(1, 17).map((name) => `acme/${name}`), ""]],
    [200, "repository 7", undefined],
  ]);
  for (const query of ["resource=Acme/Shop", "search=e/sho"]) expect(await w.audit(query)).toHaveLength(4);
  expect(JSON.stringify([w.gate.lines, await w.audit()])).not.toContain("private");
  expect(github.requests).toHaveLength(6);
});

test("a row and its log line say who decided, and through which grant or pre-approval", async () => {
  const asking = egress({ allow: [{ preset: "apps" }, { host: "*", policy: "ASK" }] });
  const w = await startWorld([...shop(), policy([{ action: "orders.refund", policy: "ASK" }]), asking]);
  const { gate } = w;
  const refund = (headers) => send(gate, `${ORDER}/refund`, { method: "POST", headers });
  async function decided(sending, choice, name) {
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    const { approval } = await gate.decide((await gate.approvals("pending"))[0], choice, { name, groups: [] });
    await sending;
    return approval.grant;
  }
  await decided(refund(), { decision: "APPROVED" }, "kim");
  const grant = await decided(refund(), "session-grant", "grace");
  await refund();
  const preApproved = [{ kind: "ExternalApp", name: "shop" }];
  await w.api("PUT", "sessions/job", { user: "ada@example.com", preApproved }, "platform");
  await refund({ "X-Tidegate-Session": "job" });
  const hostGrant = await decided(send(gate, "https://a.test/"), { decision: "APPROVED" }, "lin");
  await send(gate, "https://a.test/");
  await send(gate, ORDER);
  await expect.poll(w.audit).toHaveLength(7);

  const who = (records) => records.map(({ decidedBy, decidedVia, grant }) => [decidedBy, decidedVia, grant]).sort();
  const expected = [
    ["kim", "USER", undefined],
    ["grace", "USER", grant],
    ["grace", "SESSION_GRANT", grant],
    ["platform", "PRE_APPROVAL", undefined],
    ["lin", "USER", hostGrant],
    ["lin", "SESSION_GRANT", hostGrant],
    [undefined, undefined, undefined],
  ].sort();
  expect([who(await w.audit()), who(gate.records())]).toEqual([expected, expected]);
  expect(await w.audit("decidedBy=platform")).toMatchObject([{ session: "job" }]);
  expect(await w.audit(`grant=${grant}`)).toHaveLength(2);
});

test("an auditor who may list no approvals exports every namespace, also one that is gone", async () => {
  const w = await startWorld();
  for (const from of ["127.0.0.1", "127.0.0.4"]) await send(w.gate, "http://blocked.test/", { from });
  await expect
    .poll(async () => (await w.api("GET", "/v1/namespaces/team-b/audit", undefined, "auditor")).items)
    .toHaveLength(1);
  async function exported(token) {
    const { stdout, stderr } = await tidegate(["audit", "--jsonl", "--api", w.url], { env: { TIDEGATE_TOKEN: token } });
    const records = stdout.match(/.+/g)?.map((line) => JSON.parse(line)) ?? [];
    return stderr || records.filter(({ host }) => host === "blocked.test").map(({ namespace }) => namespace);
  }
  expect(await exported("approver")).toEqual(["team-b"]);
  expect((await w.api("GET", "/v1/me", undefined, "auditor")).namespaces).toHaveLength(2);
  w.namespaces.pop();
  expect(await exported("auditor")).toEqual(["team-b", "team-a"]);
});
