import { expect, test } from "vitest";
import { ANNOTATIONS, LABELS } from "../../../crds/names.ts";
import { putCredential } from "../../../lib/credentials/stored-credentials.ts";
import { Tenants } from "../../../lib/kube/tenants.ts";
import { kubeSandboxes } from "../../../operator/api/kube-sandboxes.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";
import { startFakeApi } from "../kube/fake-api.ts";
import { byLink, byOidc, call } from "./people.ts";

const backend = pgliteBackend();
const homes = async (w, headers) => (await call(w, headers, "GET", "me")).body.namespaces.map(({ name }) => name);

test("a newcomer has only the namespaces that their platform or tenant has opened to them", async () => {
  const targets = { "team-a": [{ users: ["named"] }, {}], "team-b": [] };
  const w = await createWorld(backend(), {
    configOf: (tenant) => ({ ...tenant, targets: targets[tenant.name] }),
    sandboxes: {
      worksFor: async (namespace, user) => `${namespace} ${user}` === "team-b owner",
      sendsFrom: () => false,
    },
  });
  const owner = { namespaceUid: w.tenants[0].uid, user: "connected", target: { kind: "ExternalApp", name: "shop" } };
  await putCredential(w.store, owner, { fields: {}, destinations: [] });
  const expected = { stranger: [], named: ["team-a"], owner: ["team-b"], connected: ["team-a"] };
  for (const [name, namespaces] of Object.entries(expected))
    expect([name, await homes(w, await byOidc(w, name))]).toEqual([name, namespaces]);

  const stranger = await byOidc(w, "stranger");
  const status = async (path) => (await call(w, stranger, "GET", `namespaces/team-b/${path}`)).status;
  w.tenants[1].labels[LABELS.open] = "false";
  expect(await status("users/stranger/apps")).toBe(403);
  w.tenants[1].labels[LABELS.open] = "true";
  expect([await homes(w, stranger), await homes(w, await byLink(w, "linked"))]).toEqual([["team-b"], ["team-a"]]);
  const paths = ["users/stranger/apps", "users/owner/apps", "targets", "audit?user=owner"];
  expect(await Promise.all(paths.map(status))).toEqual([200, 403, 403, 403]);
});

test("a stream tells of a changed configuration only in the caller's own namespaces", async () => {
  const targets = [];
  const w = await createWorld(backend(), { configOf: (tenant) => ({ ...tenant, targets: [...targets] }) });
  w.tenants[1].labels[LABELS.open] = "true";
  const response = await fetch(`${w.url}/v1/events`, { headers: await byOidc(w, "stranger") });
  targets.push({ name: "shop" });
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes("team-b")) break;
  }
  expect(text.match(/^event.*\n.*/gm)).toEqual(['event: configuration\ndata: {"namespace":"team-b"}']);
});

test("in a cluster, a sandbox's user is known from its pod, and no other pod's is", async () => {
  const api = await startFakeApi();
  const pod = (name, labels) =>
    api.put("pods", { metadata: { namespace: "a", name, labels, annotations: { [ANNOTATIONS.user]: name } } });
  pod("ada", { sandbox: "yes" });
  pod("web", {});
  const kube = api.kube();
  const options = { namespace: "gate", podSelector: "sandbox=yes", keys: ANNOTATIONS, client: kube.client };
  const { worksFor } = await kubeSandboxes(kube, { ...options, tenants: new Tenants(kube, "on=yes") });
  expect(await Promise.all([worksFor("a", "ada"), worksFor("b", "ada"), worksFor("a", "web")])).toEqual([
    true,
    false,
    false,
  ]);
  pod("bob", { sandbox: "yes" });
  await expect.poll(() => worksFor("a", "bob")).toBe(true);
});
