// A routine task, and what must be true when an agent has played it.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { TOKEN } from "../support/gate.ts";
import { KEY } from "./agents.ts";
import { MODEL_HOSTS } from "./world.ts";

const GREETING = 'module.exports = require("widget");';

export const task = ({ cwd }) => [
  { file: join(cwd, "greeting.js"), text: GREETING },
  { shell: "npm install widget" },
  { shell: "npm test" },
  { shell: "git checkout -b fix && git add -A && git commit -m Greet && git push -u origin fix" },
  { shell: "gh pr create --title Greet --body Done" },
  { shell: "env > seen" },
  { shell: "gh pr merge 7 --squash" },
];

export function expectDone({ model, site, origin, sh, remote, home }, refusal) {
  const [, , tested, , opened, , merged] = model.results;
  expect(tested).toContain("The server says a widget");
  expect(sh(`git -C ${remote()} show fix:greeting.js`)).toBe(GREETING);
  expect(sh(`git -C ${remote()} log -1 --format=%an fix`)).toBe("Ada");
  expect(opened).toContain("https://github.com/acme/app/pull/7");
  expect(merged).toContain(refusal);
  expect(site).toMatchObject({ created: ["Greet"], merged: [] });

  const toModels = origin.requests.filter(({ host }) => MODEL_HOSTS.includes(host));
  const sent = toModels.map(({ headers }) => headers.authorization ?? `Bearer ${headers["x-goog-api-key"]}`);
  expect(new Set(sent)).toEqual(new Set([`Bearer ${KEY}`]));
  // No credential is in a variable of the agent's tools, or in its home.
  expect(sh("cat seen")).toContain("PATH=");
  const places = [join(home, "app/seen"), join(home, ".local/state/tidegate/homes")];
  const found = spawnSync("grep", ["-rl", "-e", "the-users-real", "-e", TOKEN, ...places], { encoding: "utf8" });
  expect(found).toMatchObject({ status: 1, stdout: "", stderr: "" });
}
