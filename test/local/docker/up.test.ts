import { join } from "node:path";
import { expect, test } from "vitest";
import { FREE_PORTS, folderWith, tidegate } from "../../support/cli.ts";
import { SHOP } from "../local/shop.ts";

test.each([
  ["an engine that is not there", [], "cannot reach Docker: connect ENOENT"],
  ["a shared folder that holds the keys", ["--trust-dir", "."], "--trust-dir must not hold the state folder"],
])("up --docker stops at %s", async (_, flags, message) => {
  const cwd = folderWith({ "shop.yaml": SHOP });
  const env = { DOCKER_HOST: `unix://${join(cwd, "absent.sock")}` };
  const args = ["up", "--docker", "-f", "shop.yaml", "--state", "state", ...FREE_PORTS, ...flags];
  expect(await tidegate(args, { cwd, env })).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});
