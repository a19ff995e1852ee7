// Two processes of the built binary, on PostgreSQL and NATS.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import http2 from "node:http2";
import { join } from "node:path";
import { promisify } from "node:util";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { generateKey } from "../../../lib/store/keyring.ts";
import { startProvider } from "../../local/oauth/provider.ts";
import { ADA, CLIENT, ORDER, oauthShop, SHOP } from "../../local/oauth/world.ts";
import { startUp } from "../../support/cli.ts";
import { overHttp2 } from "../../support/client.ts";
import { startNats } from "../../support/nats.ts";
import { startPostgres } from "../../support/postgres.ts";
import { agentOf, connectAs, gateFiles } from "./up.ts";

test("a connection survives load, outages and a new key on two replicas, and no token is seen anywhere", async () => {
  const [postgres, nats, provider] = await Promise.all([
    startPostgres(),
    startNats(),
    startProvider({ expiresIn: -1 }),
  ]);
  const listener = await connect({ servers: nats.url, reconnect: false });
  onTestFinished(async () => void (await Promise.all([listener.close(), postgres.stop(), nats.stop()])));
  const traffic = [];
  listener.subscribe(">", { callback: (_, message) => traffic.push(`${message?.subject} ${message?.string()}`) });

  const { args, state } = gateFiles(oauthShop(), { "api.shop.test": provider, "auth.shop.test": provider });
  const processes = [];
  async function start() {
    const up = await startUp([...args, "--database-url", postgres.url, "--nats-url", nats.url]);
    return processes[processes.push(up) - 1];
  }
  const [one, other] = await Promise.all([start(), start()]);
  const answers = [];
  async function api({ ready }, method, path, body) {
    const headers = {
      authorization: `Bearer ${readFileSync(ready.tokenFile, "utf8").trim()}`,
      "content-type": "application/json",
    };
    const response = await fetch(`${ready.api}/v1/namespaces/team-a/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const text = answers[answers.push(await response.text()) - 1];
    return { status: response.status, ...(text && JSON.parse(text)) };
  }
  async function order(up) {
    const reply = await agentOf(up, state)(ORDER);
    answers.push(reply.text);
    return reply.status;
  }
  async function reconnect(begins, finishes) {
    const { authorizeUrl } = await api(begins, "POST", `users/${ADA}/connect/${SHOP}`);
    provider.expiresIn = -1;
    expect(await api(finishes, "POST", `users/${ADA}/connect/callback`, provider.consent(authorizeUrl))).toMatchObject({
      status: 200,
    });
    provider.expiresIn = 3600;
  }
  const sent = () => [...new Set(provider.apiCalls.splice(0).map(({ headers }) => headers.authorization))];
  const latest = () => [`Bearer ${provider.latest.access_token}`];
  const dump = () => execFileSync("pg_dump", [postgres.url], { encoding: "utf8" });

  // The provider answers only once all 200 requests have arrived, so that both replicas want the refresh. They share
  // two connections: on a busy machine, this process cannot finish 200 handshakes in the time that a gate gives an origin.
  await reconnect(one, other);
  const sessions = await Promise.all(
    [one, other].map(async (up) => {
      const socket = await connectAs(up, state, ORDER, { ALPNProtocols: ["h2"] });
      const session = http2.connect(ORDER, { createConnection: () => socket });
      await once(session, "remoteSettings");
      return session;
    }),
  );
  provider.before = () =>
    Promise.all(sessions.map((session) => promisify(session.ping).call(session))).then(() => false);
  const path = new URL(ORDER).pathname;
  const replies = await Promise.all(
    Array.from({ length: 200 }, (_, index) => overHttp2(sessions[index % 2], { path })),
  );
  provider.before = async () => false;
  for (const session of sessions) session.close();
  answers.push(...replies.map(({ text }) => text));
  expect(replies.filter(({ status }) => status !== 200).map(({ text }) => text)).toEqual([]);
  expect(provider.refreshes()).toHaveLength(1);
  expect(sent()).toEqual(latest());

  // The database crashes after the provider has spent the refresh token. The new one serves, and is saved later.
  await reconnect(other, one);
  provider.before = () => postgres.halt().then(() => false);
  expect([await order(one), await order(one)]).toEqual([200, 200]);
  await postgres.resume();
  expect(await order(other)).toBe(200);
  expect(provider.refreshes()).toHaveLength(2);
  expect(sent()).toEqual(latest());
  const dumps = [dump()];

  // A rolling restart under a new key, and then the new key alone.
  const [keyFile, key] = [join(state, "encryption-key"), generateKey()];
  writeFileSync(keyFile, `${key},${readFileSync(keyFile, "utf8")}`);
  await one.stop();
  const third = await start();
  expect(await order(third)).toBe(200);
  await other.stop();
  await expect.poll(() => third.events("key_rotated"), { timeout: 50_000 }).toHaveLength(1);
  writeFileSync(keyFile, key);
  const fourth = await start();
  expect([await order(third), await order(fourth)]).toEqual([200, 200]);
  expect(sent()).toEqual(latest());
  for (const path of [`users/${ADA}/apps`, "audit", "usage", "approvals", "targets"]) {
    expect(await api(third, "GET", path)).toMatchObject({ status: 200 });
  }
  dumps.push(dump());

  // Without NATS, a disconnect has still reached the other replica when it is answered.
  await nats.stop();
  expect(await api(third, "DELETE", `users/${ADA}/credentials/${SHOP}`)).toEqual({ status: 204 });
  await order(fourth);
  expect(sent()).toEqual([undefined]);
  await Promise.all([third.stop(), fourth.stop()]);

  const logs = processes.map(({ stdout, stderr }) => stdout + stderr);
  expect([dumps[0], logs.join(), traffic.join()]).toEqual(
    ["oauth_attempts", "token_refreshed", "revision"].map((text) => expect.stringContaining(text)),
  );
  const everything = [...dumps, ...logs, ...traffic, ...answers].join("\n");
  const spellings = [...provider.issued, CLIENT.client_secret].flatMap((token) =>
    ["utf8", "hex", "base64"].map((encoding) => Buffer.from(token).toString(encoding)),
  );
  expect(spellings.filter((spelling) => everything.includes(spelling))).toEqual([]);
}, 300_000);
