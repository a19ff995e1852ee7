// The example shop as a stand-in origin, with a folder of manifests and the flags that lead to it.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ProxyAgent, request } from "undici";
import { onTestFinished } from "vitest";
import { startOrigins } from "../../../cli/demo/origins.ts";
import { Cleanup } from "../../../cli/local/cleanup.ts";
import { createAuthority, loadAuthority } from "../../../lib/pki/authority.ts";
import { folderWith, ROOT } from "../../support/cli.ts";

export const SHOP = readFileSync(join(ROOT, "examples/local/shop.yaml"), "utf8");
export const ORDER = "https://api.shop.test/v1/orders/42";
export const REFUND = [
  `${ORDER}/refund`,
  { method: "POST", body: "amount=250", headers: { "content-type": "application/x-www-form-urlencoded" } },
];

export async function startShop(files = { "shop.yaml": SHOP }) {
  const cleanup = new Cleanup();
  onTestFinished(() => cleanup.run());
  const authority = await loadAuthority(await createAuthority());
  const { shop, internal } = await startOrigins(authority, cleanup);
  const manifests = folderWith(files);
  // Sourcing `env` must survive this name, and the lock must survive its length.
  const state = join(folderWith(), `it's a $state folder ${"x".repeat(100)}`);
  const roots = join(folderWith({ "roots.pem": authority.certificate }), "roots.pem");
  const args = ["-f", manifests, "--upstream-ca", roots, "--connect-to", `api.shop.test:443:127.0.0.1:${shop.port}`];
  args.push("--secret-from-env", "shop/token=REAL_TOKEN");
  return { shop, internal, manifests, state, args, env: { REAL_TOKEN: shop.token } };
}

/** The variables that a shell has after it has sourced the state folder's `env`. */
export function sourced(state, env = {}) {
  const script = '. "$0/env" && exec "$1" -p "JSON.stringify(process.env)"';
  return JSON.parse(execFileSync("/bin/sh", ["-c", script, state, process.execPath], { env, encoding: "utf8" }));
}

/** Sends one request through a proxy. `error` is the gate's code, and a refused tunnel gives only its status. */
export async function through({ proxy, caFile }, url, options = {}) {
  const dispatcher = new ProxyAgent({
    uri: proxy,
    requestTls: { ca: readFileSync(caFile) },
  });
  try {
    const { statusCode, headers, body } = await request(url, { ...options, dispatcher });
    return { status: statusCode, error: headers["x-tidegate-error"], body: await body.text() };
  } catch (error) {
    const [, status] = /Proxy response \((\d+)\)/.exec(error.message) ?? [];
    if (!status) throw error;
    return { status: Number(status) };
  } finally {
    await dispatcher.destroy();
  }
}

/** A client that has sourced the state folder's `env`. */
export function clientOf(state) {
  const { HTTPS_PROXY, SSL_CERT_FILE } = sourced(state);
  return (url, options) => through({ proxy: HTTPS_PROXY, caFile: SSL_CERT_FILE }, url, options);
}
