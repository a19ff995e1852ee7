// Generated requests and responses, sent directly and through the gate, must differ only as the manual says.
import { connect as connectHttp2 } from "node:http2";
import fc from "fast-check";
import { expect, test } from "vitest";
import { dial, openHttp2, openTls, overHttp2, secure, start } from "../../support/client.ts";
import { runs } from "../../support/fuzz.ts";
import { openShop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const HOST = "api.shop.test";

const name = fc.oneof(
  fc.constantFrom(
    "Accept",
    "accept",
    "X-A",
    "x-a",
    "X-a",
    "Cache-Control",
    "Via",
    "Link",
    "Vary",
    "X_Under",
    "constructor",
  ),
  fc.stringMatching(/^[Xx]-[A-Za-z0-9!#$%&'*+.^_`|~-]{1,10}$/),
);
const value = fc.stringMatching(/^([!-~\x80-\xff]([\t -~\x80-\xff]{0,20}[!-~\x80-\xff])?)?$/);
const headers = fc.array(fc.tuple(name, value), { maxLength: 8 });
const message = fc.record({
  headers,
  chunks: fc.array(
    fc.uint8Array({ minLength: 1, maxLength: 3000, size: "max" }).map((bytes) => Buffer.from(bytes)),
    { maxLength: 3 },
  ),
  sized: fc.boolean(),
  trailers: fc.uniqueArray(fc.tuple(fc.stringMatching(/^t-[a-z]{1,5}$/), value.filter(Boolean)), {
    maxLength: 2,
    selector: ([key]) => key,
  }),
});
const exchange = fc.record({
  method: fc.constantFrom("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"),
  path: fc.stringMatching(/^(\/([a-zA-Z@:,=+~.-]|%2[fF0e]|%41|%zz){0,6}){1,3}(\?[!$-~]{0,12})?$/),
  request: message,
  status: fc.constantFrom(200, 201, 204, 206, 301, 304, 400, 401, 404, 418, 500, 599),
  reason: fc.stringMatching(/^[A-Za-z]([A-Za-z ]{0,10}[a-z])?$/),
  response: message,
});

const length = ({ chunks, sized }) => (sized ? [["Content-Length", `${Buffer.concat(chunks).length}`]] : []);
const significant = (raw) => raw.filter(([key]) => !/^(connection|keep-alive|authorization)$/i.test(key));
// Transfer-Encoding is compared apart from the rest, since its place among the headers belongs to the hop.
const compared = (raw) => ({
  chunked: raw.some(([key]) => /^transfer-encoding$/i.test(key)),
  headers: significant(raw).filter(([key]) => !/^transfer-encoding$/i.test(key)),
});

test.each([
  ["HTTP/1.1", false],
  ["HTTP/2", true],
])("%s", async (_, h2) => {
  let current: ReturnType<typeof fc.sample<typeof exchange>>[number];
  const origin = await startOrigin(
    (_, reply) => {
      const { status, reason, response } = current;
      const all = [...response.headers, ...(status === 204 ? [] : length(response))];
      reply.sendDate = false;
      if (h2) for (const [key, text] of all) reply.appendHeader(key, text);
      reply.writeHead(...(h2 ? [status] : [status, reason, all.flat()]));
      if (current.method !== "HEAD" && status !== 204 && status !== 304)
        for (const chunk of response.chunks) reply.write(chunk);
      reply.addTrailers(h2 ? Object.fromEntries(response.trailers) : response.trailers);
      reply.end(h2 ? undefined : Buffer.alloc(0));
    },
    { protocol: h2 ? "h2" : "https" },
  );
  const gate = await startGate(openShop(), { origins: { [HOST]: origin } });
  const direct = async () => secure(await dial(origin.port), HOST, { ALPNProtocols: [h2 ? "h2" : "http/1.1"] });
  const session = (socket) => connectHttp2(`https://${HOST}`, { createConnection: () => socket }).on("error", () => {});
  const ways = h2 ? [session(await direct()), await openHttp2(gate, HOST)] : [direct, () => openTls(gate, HOST)];

  async function observe(way) {
    const { method, path, request } = current;
    let reply: Awaited<ReturnType<typeof overHttp2>>;
    if (h2) {
      const fields = [...request.headers.filter(([key]) => key !== "constructor"), ...length(request)].map(
        ([key, text]) => [key.toLowerCase(), text],
      );
      const trailers = request.trailers.length > 0 && request.chunks.length > 0 ? request.trailers : undefined;
      reply = await overHttp2(way, {
        method,
        path,
        host: HOST,
        headers: fields,
        body: Buffer.concat(request.chunks),
        trailers,
      });
    } else {
      const framing = request.sized ? length(request) : [["Transfer-Encoding", "chunked"]];
      const socket = await way();
      const sending = start(socket, { method, path, host: HOST, headers: [...request.headers, ...framing] });
      for (const chunk of request.chunks) sending.request.write(chunk);
      sending.request.addTrailers(request.trailers);
      sending.request.write(Buffer.alloc(0));
      sending.request.end();
      reply = await sending.whole();
      socket.destroy();
    }
    const seen = origin.requests.pop();
    const sent = compared(h2 ? seen.raw.filter(([key]) => !key.startsWith(":")) : seen.raw);
    return {
      authorization: seen.headers.authorization,
      request: { method: seen.method, url: seen.url, body: seen.body, trailers: seen.trailers, ...sent },
      response: {
        status: reply.status,
        reason: reply.reason,
        body: reply.body,
        trailers: reply.trailers,
        ...compared(reply.raw),
      },
    };
  }

  await fc.assert(
    fc.asyncProperty(exchange, async (generated) => {
      current = generated;
      const expected = await observe(ways[0]);
      expect(await observe(ways[1])).toEqual({ ...expected, authorization: `Bearer ${TOKEN}` });
    }),
    { ...runs(200), endOnFailure: true },
  );
});
