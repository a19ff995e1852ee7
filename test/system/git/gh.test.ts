// The real gh under the coding agent's example, whose rules name an owner that gh's mutations do not.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { folderWith, ROOT } from "../../support/cli.ts";
import { gateAuthority, secret, TOKEN } from "../../support/gate.ts";
import { cannedForGh, standInGitHub } from "../../support/github.ts";
import { startVendors } from "../../support/vendors.ts";

async function setUp(change = (rules) => rules) {
  const [app, policy] = parseAllDocuments(readFileSync(join(ROOT, "examples/coding-agent/github.yaml"), "utf8")).map(
    (document) => {
      const manifest = document.toJS();
      return { ...manifest, metadata: { ...manifest.metadata, namespace: "team-a" } };
    },
  );
  policy.spec.rules = change(policy.spec.rules);
  const site = standInGitHub(cannedForGh);
  const { gate } = await startVendors([secret("github", { access_token: TOKEN }), app, policy], site.answer, {
    asks: true,
  });
  const cwd = folderWith({ "ca.pem": gateAuthority.certificate });
  const env = {
    ...{ PATH: process.env.PATH, HOME: cwd, https_proxy: `http://127.0.0.1:${gate.port}`, GH_TOKEN: PLACEHOLDER },
    ...{ SSL_CERT_FILE: join(cwd, "ca.pem"), GH_NO_UPDATE_NOTIFIER: "1" },
  };
  const gh = (line) =>
    new Promise((resolve) =>
      execFile("gh", line.split(" "), { cwd, env }, (error, out, err) => resolve({ ok: !error, out, err })),
    );
  const pending = async () => {
    await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
    const [approval] = await gate.approvals("pending");
    return {
      approval,
      lines: approval.card.sections.flatMap(({ fields }) => fields.map(({ label, value }) => `${label} ${value}`)),
    };
  };
  return { gate, site, gh, pending };
}

test("gh pr create is allowed for the owner that a rule names, and asks for any other", async () => {
  const { gate, site, gh, pending } = await setUp();
  const create = (repository) => gh(`pr create --repo ${repository} --head fix --base main --title Fix --body Done`);
  expect(await create("acme/app")).toMatchObject({ ok: true, out: "https://github.com/acme/app/pull/7\n" });
  expect(await gate.approvals()).toEqual([]);

  const elsewhere = create("stranger/drop");
  const { approval, lines } = await pending();
  expect(lines).toEqual(expect.arrayContaining(["Repository stranger/drop", "Title Fix", "Into main"]));
  await gate.decide(approval, { decision: "REJECTED" });
  expect([(await elsewhere).ok, site.created]).toEqual([false, ["Fix"]]);
});

test("gh pr merge shows the pull request, and merges only the commit that it showed", async () => {
  const { gate, site, gh, pending } = await setUp(() => [{ action: "github.pulls.merge", policy: "ASK" }]);
  const merge = gh("pr merge 7 --repo acme/app --squash");
  const { approval, lines } = await pending();
  expect(lines).toEqual(
    expect.arrayContaining(["Repository acme/app", "Number #7 Fix the login", `Head ${site.pull.headRefOid}`]),
  );
  expect(JSON.stringify(approval)).not.toContain("[object Object]");
  site.pull.headRefOid = "b".repeat(40);
  await gate.decide(approval, { decision: "APPROVED" });
  expect(await merge).toMatchObject({ ok: false, err: expect.stringContaining("Head branch was modified") });
  expect(site.merged).toEqual([]);
});
