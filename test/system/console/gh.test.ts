// The cards of what the real gh sends.
import { execFile, execFileSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse } from "graphql";
import { expect, test } from "vitest";
import { wholeCard } from "../../../cli/approvals/whole.ts";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { folderWith } from "../../support/cli.ts";
import { gateAuthority, resource, secret } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { useChromium } from "./browser.ts";
import { button, sees, startDesk } from "./desk.ts";

const newPage = useChromium();
const HOST = "api.github.com";
const VALUES = {
  ...{ id: "ID_1", number: 7, name: "shop", login: "acme", state: "OPEN", viewerPermission: "WRITE" },
  ...{ hasIssuesEnabled: true, mergeStateStatus: "CLEAN", url: "https://github.com/acme/shop/pull/7" },
};

/** Answers each field that is selected, and every list as empty. */
function answer({ selections }, fragments) {
  const fields = selections.map(({ kind, name, alias = name, selectionSet }) => {
    if (kind !== "Field") return answer(selectionSet ?? fragments.get(name.value), fragments);
    if (/^(nodes|fields|parent|(issue|pullRequest)Templates|reactionGroups)$/.test(name.value)) return {};
    return { [alias.value]: selectionSet ? answer(selectionSet, fragments) : VALUES[name.value] };
  });
  return Object.assign({}, ...fields);
}

function github({ body }, response) {
  const { definitions } = parse(JSON.parse(`${body}` || "{}").query ?? "{id}");
  const fragments = new Map(definitions.map(({ name, selectionSet }) => [name?.value, selectionSet]));
  const data = answer(definitions.find(({ operation }) => operation).selectionSet, fragments);
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ data }));
}

test("each nested value that gh sends is spelt out, in the console and in a terminal", async () => {
  const app = resource("ExternalApp", "github", { provider: "github", credentials: { secretRef: { name: "github" } } });
  const origin = await startOrigin(github, await issueLeaf(originAuthority, [HOST]));
  const desk = await startDesk([secret("github", { access_token: "a-token-for-github" }), app], {
    hosts: [HOST],
    origin,
  });
  const home = folderWith({ "ca.pem": gateAuthority.certificate });
  const env = {
    ...{ PATH: process.env.PATH, HOME: home, GH_REPO: "acme/shop", GH_TOKEN: PLACEHOLDER, GH_NO_UPDATE_NOTIFIER: "1" },
    ...{ HTTPS_PROXY: `http://127.0.0.1:${desk.gate.port}`, SSL_CERT_FILE: join(home, "ca.pem") },
  };
  execFileSync("sh", ["-c", "git init -qb topic && git remote add origin https://github.com/acme/shop"], { cwd: home });
  const page = await desk.signIn(await newPage());
  const ran = promisify(execFile)("gh", ["pr", "create", "-t", "Tides", "-b", "", "-H", "topic", "-B", "main"], {
    env,
    cwd: home,
  });
  ran.catch(() => {});
  await sees(page, "Open a pull request", ".card");
  await page.keyboard.press("v");
  await sees(page, "Headers and body");
  const [approval] = await desk.gate.approvals("pending");
  for (const text of [await page.locator("main").innerText(), await wholeCard(approval)]) {
    expect(text).toMatch(/Title\s+Tides[\s\S]*input\.maintainerCanModify:?\s+true/);
    expect(text).not.toContain("[object");
  }
  await button(page, "Approve").click();
  expect((await ran).stdout).toContain("/pull/7");
});
