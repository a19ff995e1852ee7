// A user of an agent. The models, GitHub and a registry are stand-ins, on one local origin behind every host name.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { folderWith } from "../support/cli.ts";
import { startCheckout } from "../system/git/checkout.ts";
import { standInModel } from "./models.ts";

export const MODEL_HOSTS = [
  ...["api.anthropic.com", "api.openai.com", "chatgpt.com", "opencode.ai"],
  ...["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "www.googleapis.com"],
];
const SIGN_IN_HOSTS = ["platform.claude.com", "auth.openai.com", "oauth2.googleapis.com"];
export const RENEWED = "sk-the-users-real-renewed-token-0123456789";

const FILES = {
  ".npmrc": "registry=https://registry.test/\n",
  "app/package.json": JSON.stringify({ name: "app", scripts: { test: "node test.js" } }),
  "app/.gitignore": "node_modules\n",
  "app/test.js": `const server = require("node:http").createServer((_, response) => response.end(require("./greeting.js")));
server.listen(0, "127.0.0.1", async () => {
  console.log("The server says", await (await fetch("http://127.0.0.1:" + server.address().port)).text());
  process.exit();
});`,
};

function vendors(model) {
  const cwd = folderWith({
    "package/package.json": '{"name":"widget","version":"1.0.0"}',
    "package/index.js": 'module.exports = "a widget";',
  });
  const widget = execFileSync("tar", ["czf", "-", "package"], { cwd });
  const dist = { tarball: "https://registry.test/widget.tgz", shasum: createHash("sha1").update(widget).digest("hex") };
  const renewed = {
    access_token: RENEWED,
    refresh_token: "next",
    token_type: "Bearer",
    expires_in: 3600,
    scope: "user:inference user:profile",
  };
  const documents = {
    "/widget": {
      name: "widget",
      "dist-tags": { latest: "1.0.0" },
      versions: { "1.0.0": { name: "widget", version: "1.0.0", dist } },
    },
    "/v1internal:loadCodeAssist": { currentTier: { id: "standard-tier" }, cloudaicompanionProject: "stand-in" },
    "/v1internal:listExperiments": {},
    "/backend-api/codex/models": { models: [] },
    "/backend-api/wham/accounts/check": {
      accounts: [
        { id: "account-1", workspace_backend_origin: "https://chatgpt.com", account_routing_override: "NO_CONSTRAINT" },
      ],
    },
    ...{ "/v1/oauth/token": renewed, "/oauth/token": renewed, "/token": renewed, "/tokeninfo": { scope: "" } },
  };
  return ({ method, url, host, body }, response) => {
    const path = url.replace(/\?.*/, "");
    if (path === "/widget.tgz") return response.end(widget);
    const asked = method === "POST" && MODEL_HOSTS.includes(host) && model.answer(path, JSON.parse(body));
    const answer = asked || documents[path];
    if (!Array.isArray(answer))
      return response
        .writeHead(answer ? 200 : 404, { "Content-Type": "application/json" })
        .end(JSON.stringify(answer ?? {}));
    const events = answer.map(
      (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
    );
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(events.join(""));
  };
}

/** `account` has the variables and the files of the home that hold the user's credential. */
export async function startWorld(agent, account, script) {
  const steps = [];
  const model = standInModel(steps, agent.tools);
  const world = await startCheckout({
    files: { ...FILES, ...agent.settings, ...account.files },
    hosts: [...MODEL_HOSTS, ...SIGN_IN_HOSTS, "registry.test"],
    answer: vendors(model),
  });
  const { home, origin } = world;
  steps.push(...script(world));
  const [file, trust] = agent.trust?.(world.cwd) ?? [];
  if (file) appendFileSync(join(home, file), trust);
  mkdirSync(join(home, ".local/bin"), { recursive: true });
  symlinkSync(join(import.meta.dirname, "node_modules", agent.program), join(home, ".local/bin", agent.name));
  origin.server.on("upgrade", (request, socket, head) => {
    const { method, url, headers } = request;
    origin.requests.push({ method, url, headers, host: headers.host });
    model.upgrade(request, socket, head);
  });
  return { ...world, model, env: { ...world.env, ...account.env } };
}
