// The far side of the gate: apps, an MCP server, an OAuth provider, and hosts that no app claims.
import { once } from "node:events";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { MARKER, now } from "./ledger.ts";

export const HOST = "127.0.5.1";
const TOKEN_SECONDS = 3;

export async function startOrigins(ledger, leaf) {
  let issued = 0;
  const unspent = new Set();

  function newSecret(owner) {
    const secret = `${issued++}.${MARKER}.${owner.kind}`;
    ledger.secrets[secret] = owner;
    return secret;
  }

  function newGrant({ tenant, user }) {
    const [access_token, refresh_token] = ["oauth", "refresh"].map((kind) => newSecret({ kind, tenant, user }));
    unspent.add(refresh_token);
    return { access_token, refresh_token };
  }

  function tokens({ grant_type, client_secret, refresh_token }) {
    const { tenant } = ledger.secrets[client_secret];
    if (grant_type === "client_credentials") return { access_token: newSecret({ kind: "minted", tenant }) };
    ledger.refreshes.push({ token: refresh_token, at: now() });
    return unspent.delete(refresh_token) && newGrant({ tenant, user: ledger.secrets[refresh_token].user });
  }

  async function answer(request, response) {
    const { url, headers } = request;
    response.setHeader("content-type", "application/json");
    if (url === "/token") {
      const given = tokens(Object.fromEntries(new URLSearchParams(await text(request))));
      const body = given ? { ...given, token_type: "Bearer", expires_in: TOKEN_SECONDS } : { error: "invalid_grant" };
      return response.writeHead(given ? 200 : 400).end(JSON.stringify(body));
    }
    const [scheme, value] = headers.authorization?.split(" ") ?? [];
    const secret = scheme === "Basic" ? atob(value).split(":")[1] : value?.replace(/^placeholder$/, "") || undefined;
    ledger.arrivals.push({ attempt: Number(headers["x-request-id"]), at: now(), secret });
    await text(request);
    // It echoes what it was sent, as careless services do.
    const echo = [headers.authorization, secret, encodeURIComponent(secret)].join(" ");
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, result: { content: [{ type: "text", text: echo }] } });
    response.setHeader("x-echo", echo);
    if (!url.includes("/stream")) return response.end(body);
    response.setHeader("content-type", "text/event-stream");
    for (const piece of `data: ${body}\n\n`.match(/.{1,23}/gs)) await setTimeout(15, response.write(piece));
    response.end();
  }

  const servers = {};
  for (const name of ["apps", "mcp", "entry", "splice", "web", "posted", "blocked"]) {
    servers[name] = createServer({ ...leaf, keepAliveTimeout: 0 }, (request, response) =>
      answer(request, response).catch(() => response.destroy()),
    );
    await once(servers[name].listen(0, HOST), "listening");
  }
  return {
    ports: Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, server.address().port])),
    newSecret,
    newGrant,
    close() {
      for (const server of Object.values(servers)) server.close().closeAllConnections();
    },
  };
}
