// Many requests at once from curl, through the gate, to an nginx that keeps ending its connections.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { gateFor, SHOP } from "../../local/gate/open-shop.ts";
import { folderWith } from "../../support/cli.ts";
import { gateAuthority } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { startNginx } from "./nginx.ts";

test.each([
  ["GETs", 3000, 0],
  ["small POSTs", 3000, 100],
  ["POSTs that stream", 400, 300_000],
])("each of many %s arrives exactly once", async (_, count, bytes) => {
  const sent = randomBytes(bytes / 2).toString("hex");
  const arrived = [];
  const backend = await startOrigin(
    ({ url, body }, response) => {
      arrived.push(`${body}` === sent ? url : `${url} with another body`);
      response.end("ok");
    },
    { protocol: "http" },
  );
  const nginx = await startNginx(backend);
  const gate = await gateFor(nginx);
  const cwd = folderWith({ "ca.pem": gateAuthority.certificate, body: sent });
  const args = [
    ...["-qs", "--http2", "-Z", "--parallel-max", "32", "-x", `127.0.0.1:${gate.port}`, "--cacert", "ca.pem"],
    ...["-o", "/dev/null", "-w", "%{http_code} %{exitcode}\n", ...(bytes ? ["--data-binary", "@body"] : [])],
    `${SHOP}/open/[1-${count}]`,
  ];
  const printed = await new Promise((resolve) =>
    execFile("curl", args, { cwd, env: { PATH: process.env.PATH } }, (_error, stdout) => resolve(stdout)),
  );
  const outcomes = {};
  for (const line of printed.trim().split("\n")) outcomes[line] = (outcomes[line] ?? 0) + 1;
  expect(outcomes).toEqual({ "200 0": count });
  expect(arrived.sort()).toEqual(Array.from({ length: count }, (_, index) => `/open/${index + 1}`).sort());
  const used = [...new Set(nginx.log())];
  expect(used.length).toBeGreaterThanOrEqual(count / 100);
  expect(used.filter((line) => !line.endsWith("HTTP/2.0"))).toEqual([]);
});
