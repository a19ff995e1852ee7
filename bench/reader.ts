// The origin for what nginx cannot do: compare each byte of a body, stream events, and answer on a WebSocket.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { WebSocketServer } from "ws";
import { type Call, ORIGINS, TOKEN } from "./calls.ts";
import { holdsExactly } from "./client.ts";
import type { Counts, KeyPair } from "./origin.ts";

const expected = ({ arrives, body }: Call): Buffer => arrives ?? body ?? Buffer.alloc(0);
const isAuthorized = ({ headers }: IncomingMessage): boolean => headers.authorization === `Bearer ${TOKEN}`;

/** What it returns is kept up to date. A message counts as a request. */
export async function startReader(calls: Call[], leaf: KeyPair): Promise<Counts> {
  const counts = { connections: 0, requests: 0 };
  const find = ({ headers, url }: IncomingMessage, length: number): Call | undefined =>
    calls.find((call) => call.host === headers.host && call.path === url && expected(call).length === length);
  const streams = calls.filter(({ answerType }) => answerType === "text/event-stream");
  const events = new Map(streams.map((call) => [call, String(call.answer).split(/(?<=\n\n)/)]));

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    counts.requests++;
    const call = find(request, Number(request.headers["content-length"]));
    if (!isAuthorized(request)) return response.writeHead(401).end();
    // The client reports an upload that was cut.
    if (!call || !(await holdsExactly(request, expected(call)).catch(() => false)))
      return response.writeHead(400).end("The wrong body.");
    response.setHeader("Content-Type", call.answerType);
    // A chunk for each event, and no pause: pauses would add the same wake-ups to every proxy, and hide the rest.
    for (const event of events.get(call) ?? []) response.write(event);
    return response.end(events.has(call) ? undefined : call.answer);
  }

  const tls = { cert: readFileSync(leaf.cert), key: readFileSync(leaf.key), minVersion: "TLSv1.3" as const };
  const server = createServer({ ...tls, keepAliveTimeout: 0 }, answer).on("connection", () => counts.connections++);
  const verifyClient = ({ req }: { req: IncomingMessage }): boolean => isAuthorized(req);
  new WebSocketServer({ server, verifyClient }).on("connection", (peer, request) => {
    peer.on("error", () => {});
    peer.on("message", (message: Buffer) => {
      counts.requests++;
      const call = find(request, message.length);
      peer.send(call && expected(call).equals(message) ? call.answer : "The wrong message.", { binary: false });
    });
  });
  await once(server.listen(443, ORIGINS.reader.address), "listening");
  return counts;
}
