import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { sourced } from "../../local/local/shop.ts";
import { folderWith, startUp } from "../../support/cli.ts";
import { openShop, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { startPostgres } from "../../support/postgres.ts";

const MIB = 1024 * 1024;
const NOISE = randomBytes(MIB);

/** 1 GiB in which no two blocks are alike and each holds `text`. `hash` gets the same with `expected` instead. */
function* gibibyte(hash, text, expected = text) {
  for (let index = 0; index < 1024; index++) {
    const block = Buffer.from(NOISE);
    block.write(`${index} ${expected} `, index * 1000);
    hash.update(block);
    block.write(`${index} ${text} `, index * 1000);
    yield block;
  }
}

/** The pauses are the load: in each, a gate without backpressure would take in what the sender can give. */
async function readSlowly(stream) {
  const hash = createHash("sha1");
  let bytes = 0;
  for await (const chunk of stream) {
    if (bytes % (256 * MIB) < chunk.length) await delay(1000);
    bytes += chunk.length;
    hash.update(chunk);
  }
  return { bytes, hash: hash.digest("hex") };
}

/** The largest rise over any earlier sample, so that memory freed after the start cannot hide growth. */
function watchGrowth(pid) {
  const memory = { lowest: Number.POSITIVE_INFINITY, growth: 0 };
  const timer = setInterval(() => {
    const resident = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
    memory.lowest = Math.min(memory.lowest, resident);
    memory.growth = Math.max(memory.growth, resident - memory.lowest);
  }, 20);
  onTestFinished(() => clearInterval(timer));
  return memory;
}

test.each(["--http1.1", "--http2"])(
  "1 GiB each way to slow readers arrives intact and scrubbed, in little memory (curl %s)",
  { timeout: 600_000 },
  async (version) => {
    const [sentUp, sentDown] = [createHash("sha1"), createHash("sha1")];
    const origin = await startOrigin(
      async ({ method, request }, response) => {
        if (method === "PUT") response.end(JSON.stringify(await readSlowly(request)));
        else await pipeline(gibibyte(sentDown, TOKEN, "*".repeat(TOKEN.length)), response);
      },
      { streaming: true },
    );
    const cwd = folderWith({
      "shop.yaml": openShop()
        .map((resource) => JSON.stringify(resource))
        .join("\n---\n"),
      "roots.pem": originAuthority.certificate,
    });
    const detour = `api.shop.test:443:127.0.0.1:${origin.port}`;
    const flags = ["-f", "shop.yaml", "--state", "state", "--upstream-ca", "roots.pem", "--connect-to", detour];
    // The built-in database frees hundreds of MiB after its start, which could take up any growth unseen.
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    const gate = await startUp([...flags, "--database-url", postgres.url], { cwd });
    const env = sourced(join(cwd, "state"), { PATH: process.env.PATH });
    const curl = (...args) => {
      const child = spawn("curl", ["-qsSf", version, ...args, "https://api.shop.test/large"], { env });
      onTestFinished(() => void child.kill());
      return child;
    };

    const memory = watchGrowth(gate.child.pid);
    const [upload, download] = [curl("-T", "-"), curl()];
    const [uploaded, downloaded] = await Promise.all([
      new Response(upload.stdout).json(),
      readSlowly(download.stdout),
      pipeline(gibibyte(sentUp, "up"), upload.stdin),
    ]);
    console.log(`${version}: grew by ${memory.growth.toFixed(1)} MiB from ${memory.lowest.toFixed(1)} MiB`);
    expect(uploaded).toEqual({ bytes: 1024 * MIB, hash: sentUp.digest("hex") });
    expect(downloaded).toEqual({ bytes: 1024 * MIB, hash: sentDown.digest("hex") });
    expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill(`Bearer ${TOKEN}`));
    expect(memory.growth).toBeLessThan(100);
  },
);
