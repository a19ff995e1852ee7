import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ToolFiles } from "../../../cli/state/tool-files.ts";
import { createLog } from "../../../lib/log.ts";
import { noteList } from "../../../lib/tools/memory.ts";
import { FREE_PORTS, folderWith, tidegate } from "../../support/cli.ts";
import { compile, crm, policy, shop } from "../../support/gate.ts";
import { URL_ } from "../../support/mcp.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";

const CALL = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "find" } };
const filesFor = (rules) =>
  folderWith({
    "crm.yaml": crm(rules)
      .map((any) => JSON.stringify(any))
      .join("\n---\n"),
    "ca.pem": originAuthority.certificate,
  });

test("run remembers a tool and its acceptance from one run to the next", async () => {
  let description = "Finds.";
  const origin = await startOrigin(({ body }, response) => {
    const result = body.includes("tools/list") ? { tools: [{ name: "find", description }] } : { content: ["found"] };
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", id: 1, result }));
  });
  const files = filesFor([{ action: "find", policy: "ALWAYS" }]);
  const env = { XDG_STATE_HOME: folderWith() };
  const state = ["--state", join(env.XDG_STATE_HOME, "tidegate")];
  const post = (json) => `curl -s --json '${JSON.stringify(json)}' ${URL_}`;
  const run = (...more) =>
    tidegate(
      [
        ...["run", "--no-sandbox", "-f", join(files, "crm.yaml"), "--upstream-ca", join(files, "ca.pem"), ...more],
        ...["--connect-to", `mcp.crm.test:443:127.0.0.1:${origin.port}`, "--", "sh", "-c"],
        `${post({ ...CALL, method: "tools/list" })} && ${post(CALL)}`,
      ],
      { env },
    );
  expect((await run()).stdout).toContain("found");

  description = "Finds, and more.";
  const second = run(...state, ...FREE_PORTS);
  const approvals = (...args) => tidegate(["approvals", ...args, ...state], { env });
  let id = "";
  await expect
    .poll(async () => (id = /^[0-9a-f]{8}/m.exec((await approvals("list")).stdout)?.[0]), { interval: 500 })
    .toBeDefined();
  expect((await approvals("approve", id, "--accept")).stdout).toMatch(/approved.*change accepted/);
  expect((await second).stdout).toContain("found");
  expect((await run()).stdout).toContain("found");
});

test("a folder that cannot be written is a warning, and the run still remembers", async () => {
  const lines = [];
  const file = join(folderWith(), "file");
  writeFileSync(file, "");
  const tools = new ToolFiles(file, createLog({ write: (line) => lines.push(JSON.parse(line).event) }));
  for (const digest of ["1", "2"])
    await noteList(tools, ["uid", "crm"], { definitions: [{ name: "find", digest }], continued: false }, String);
  expect(tools.get("uid", "crm").tools.get("find")).toEqual({ accepted: ["1"], since: ["2"] });
  expect(lines).toEqual(["tools_not_kept"]);
});

test("explain says when an allowed tool asks", async () => {
  const file = join(filesFor([{ action: "f*", policy: "ALWAYS" }]), "crm.yaml");
  const request = ["POST", URL_, "-H", "Content-Type: application/json", "--data", JSON.stringify(CALL)];
  const { stdout } = await tidegate(["explain", "-f", file, ...request]);
  expect(stdout).toMatch(/If changed +ASK once the server has changed or added the tool/);
});

test("an ALWAYS has approvers only where it can ask", () => {
  const rules = [{ action: "*", policy: "ALWAYS", approvers: { users: ["lin"] } }];
  expect(compile(crm(rules)).diagnostics).toEqual([]);
  expect(JSON.stringify(compile([...shop(), policy(rules)]).diagnostics)).toMatch(/nobody is ever asked/);
});
