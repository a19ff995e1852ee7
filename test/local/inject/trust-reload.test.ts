import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openSource } from "../../../cli/local/source.ts";
import { createLog } from "../../../lib/log.ts";
import { folderWith } from "../../support/cli.ts";
import { egress } from "../../support/gate.ts";

test("a reload that turns interception on for clients without the CA is refused, and other edits are not", async () => {
  const manifest = (trustCA, host) => JSON.stringify(egress({ trustCA, allow: [{ host }] }));
  const file = join(folderWith({ "egress.json": manifest(false, "a.test") }), "egress.json");
  const lines = [];
  const log = createLog({ write: (line) => lines.push(JSON.parse(line)) });
  const source = await openSource({ file: [file] }, { sandboxes: "local", env: {}, log });
  onTestFinished(source.follow(() => {}));

  writeFileSync(file, manifest(true, "b.test"));
  await expect.poll(() => lines.at(-1)?.msg).toContain("trustCA of the EgressPolicy default is immutable");
  expect(source.plan().cluster.egressPolicies).toMatchObject([{ trustCA: false, allow: [{ host: "a.test" }] }]);

  writeFileSync(file, manifest(false, "b.test"));
  await expect.poll(() => source.plan().cluster.egressPolicies[0].allow[0].host).toBe("b.test");
});
