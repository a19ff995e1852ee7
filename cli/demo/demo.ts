// The gate that `run` starts, with the example manifests and stand-in origins.

import { EventEmitter, once } from "node:events";
import { join, relative } from "node:path";
import { createLog } from "../../lib/log.ts";
import { packageFile } from "../../lib/package.ts";
import { createAuthority, loadAuthority } from "../../lib/pki/authority.ts";
import { card, outcome } from "../approvals/card.ts";
import { feedOf } from "../approvals/feed.ts";
import { promptApprovals } from "../approvals/prompt.ts";
import { ApiClient } from "../client/api-client.ts";
import { type Cleanup, withCleanup } from "../local/cleanup.ts";
import { ANY_PORT } from "../local/listening.ts";
import type { LogLine } from "../local/local-log.ts";
import type { LocalOptions } from "../local/options.ts";
import { startTemporaryGate } from "../local/temporary-gate.ts";
import { scratchFolder } from "../state/state.ts";
import { connectMcp, requireCurl, shellIn } from "./clients.ts";
import { heading, say, typed } from "./narrator.ts";
import { startOrigins } from "./origins.ts";
import { type Stage, TOUR } from "./tour.ts";

const EXAMPLES = packageFile("examples");
const FOLDERS = ["local", "mail-agent"];

async function approveByScript(client: ApiClient): Promise<void> {
  for (const approval of await client.approvals("default", { state: "pending" })) {
    process.stdout.write(`\n${card(approval)}There is no terminal to ask on, so the demo approves through the API.\n`);
    process.stdout.write(outcome(await client.decide(approval, "APPROVED")));
  }
}

async function setStage(cleanup: Cleanup): Promise<Stage> {
  const originAuthority = await loadAuthority(await createAuthority());
  const origins = await startOrigins(originAuthority, cleanup);
  const { shop, crm, mail, web } = origins;
  const options: LocalOptions = {
    file: FOLDERS.map((folder) => join(EXAMPLES, folder)),
    namespace: "default",
    user: "ada@example.com",
    apiListen: ANY_PORT,
    secretFromEnv: [
      { name: "shop", key: "token", variable: "SHOP_TOKEN" },
      { name: "crm", key: "token", variable: "CRM_TOKEN" },
      { name: "gmail", key: "access_token", variable: "GMAIL_TOKEN" },
    ],
    upstreamCa: [scratchFolder().write("origins.pem", originAuthority.certificate)],
    connectTo: [shop, crm, mail, web].map(({ host, port }) => ({ host, port: 443, toHost: "127.0.0.1", toPort: port })),
  };

  const events = new EventEmitter();
  const log = createLog({
    write(json) {
      const line: LogLine = JSON.parse(json);
      events.emit(`${line.event}`, line);
    },
  });
  const nextEvent = async (event: string): Promise<LogLine> => (await once(events, event))[0];

  let api: ApiClient;
  const { env } = await startTemporaryGate(options, {
    env: { PATH: process.env.PATH, SHOP_TOKEN: shop.token, CRM_TOKEN: crm.token, GMAIL_TOKEN: mail.token },
    deciders: {
      present: async () => true,
      async attend(access) {
        api = new ApiClient(access);
      },
    },
    log,
    cleanup,
  });

  const { stdin: input, stdout: output } = process;
  const decide = (signal: AbortSignal): Promise<void> =>
    input.isTTY && output.isTTY ? promptApprovals({ feed: feedOf(api), signal, input, output }) : approveByScript(api);
  return { ...origins, shell: shellIn(env), connectMcp: (url) => connectMcp(url, env, cleanup), nextEvent, decide };
}

export async function demo(): Promise<void> {
  const near = relative(".", EXAMPLES) || ".";
  const examples = near.startsWith("..") ? EXAMPLES : near;
  await requireCurl();
  process.once("SIGINT", () => process.exit(130));
  heading("Tidegate lets an agent use real accounts without holding their credentials");
  say(
    `This tour starts a real gate with the manifests in ${FOLDERS.map((folder) => join(examples, folder)).join(" and ")}. curl and an MCP client play the agent; ` +
      "a shop, a CRM, Gmail and a website are stand-ins on loopback. Nothing leaves this machine.",
  );
  await withCleanup(async (cleanup) => {
    const stage = await setStage(cleanup);
    for (const step of TOUR) await step(stage);
  });
  heading("Next: copy those manifests, name an API of your own, and run a command");
  typed("$", "tidegate check -f shop.yaml");
  typed("$", "tidegate run -f shop.yaml --secret-from-env shop/token=SHOP_TOKEN -- your-agent");
  console.log();
}
