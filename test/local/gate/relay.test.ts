import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { constants } from "node:http2";
import { buffer } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { closed, dial, openHttp2, openTls, overHttp2, readUntil, send } from "../../support/client.ts";
import { egress, openShop, policy, shop, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin, startRawOrigin } from "../../support/origin.ts";
import { begin, gateFor, HOST, SHOP } from "./open-shop.ts";

test("gRPC's three shapes of reply keep their frames, and TE goes along", async () => {
  const origin = await startOrigin(() => {}, { protocol: "h2" });
  const seen = [];
  origin.server.removeAllListeners("request").removeAllListeners("stream");
  origin.server.on("stream", (stream, headers) => {
    seen.push(headers.te);
    stream.resume();
    if (headers[":path"] === "/only")
      return stream.respond({ ":status": 200, "grpc-status": "12" }, { endStream: true });
    stream.respond({ ":status": 200 }, { waitForTrailers: true });
    stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
    stream.end(headers[":path"] === "/data" ? "message" : undefined);
  });
  const session = await openHttp2(await gateFor(origin), HOST);
  const call = (path) => overHttp2(session, { method: "POST", path, headers: { te: "trailers" }, body: "request" });
  expect(await call("/data")).toMatchObject({ text: "message", trailers: [["grpc-status", "0"]] });
  expect(await call("/empty")).toMatchObject({ text: "", trailers: [["grpc-status", "0"]] });
  const only = await call("/only");
  expect([only.flags & constants.NGHTTP2_FLAG_END_STREAM, only.headers["grpc-status"], only.trailers]).toEqual([
    1,
    "12",
    [],
  ]);
  expect(seen).toEqual(Array(3).fill("trailers"));
});

test("HTTP/2's cookies are joined for an HTTP/1.1 origin, and its repeated headers reach an HTTP/2 client", async () => {
  const origin = await startOrigin(
    (_, response) =>
      response.writeHead(200, ["ETag", "a", "ETag", "b", "Set-Cookie", "x=1", "Set-Cookie", "y=2"]).end(),
    { protocol: "https" },
  );
  const reading = [egress({ allow: [{ host: HOST, intercept: "Always" }] })];
  const reply = await send(await gateFor(origin, reading), `${SHOP}/`, {
    h2: true,
    headers: [
      ["cookie", "a=1"],
      ["cookie", "b=2"],
    ],
  });
  expect(origin.requests[0].raw).toContainEqual(["cookie", "a=1; b=2"]);
  expect(reply.headers).toMatchObject({ etag: "a, b", "set-cookie": ["x=1", "y=2"] });
});

test.each(["", "Expect: 100-continue\r\n"])(
  "a scoped package's %%2f and header bytes above 127 pass as they are (%j)",
  async (more) => {
    const disposition = 'Content-Disposition: attachment; filename="\xe6\x97\xa5\xff"';
    let seen = "";
    const origin = await startRawOrigin(
      async (socket) => {
        seen = await readUntil(socket, /\r\n\r\nx/);
        socket.write(`HTTP/1.1 200 OK\r\nContent-Length: 1\r\n${disposition}\r\nX-Name: caf\xe9\r\n\r\n!`, "latin1");
      },
      { tls: true },
    );
    const socket = await openTls(await gateFor(origin), HOST);
    socket.write(
      `POST /@scope%2fname?q=%zz| HTTP/1.1\r\nHost: ${HOST}\r\n${more}Content-Length: 1\r\n${disposition}\r\n\r\nx`,
      "latin1",
    );
    expect((await readUntil(socket, /!$/)).split("\r\n")).toEqual(
      expect.arrayContaining([disposition, "X-Name: caf\xe9"]),
    );
    expect(seen.split("\r\n")).toEqual(expect.arrayContaining(["POST /@scope%2fname?q=%zz| HTTP/1.1", disposition]));
  },
);

test("an HTTP/2 stream that is reset with NO_ERROR before its end looks cut", async () => {
  const origin = await startOrigin(({ request }, response) => response.write("part", () => request.stream.destroy()), {
    protocol: "h2",
  });
  const gate = await gateFor(origin);
  for (const h2 of [false, true]) await expect(send(gate, `${SHOP}/`, { h2 })).rejects.toThrow();
});

test("a whole HTTP/2 response survives the origin closing its connection while the client is slow", async () => {
  const body = randomBytes(300_000);
  const origin = await startOrigin(
    ({ request }, response) => {
      request.stream.session.close();
      response.end(body);
    },
    { protocol: "h2" },
  );
  const response = await (await begin(await gateFor(origin), true)).response;
  await expect.poll(() => origin.sockets.size).toBe(0);
  expect((await buffer(response.body)).equals(body)).toBe(true);
});

test("103 Early Hints are passed on, scrubbed", async () => {
  const origin = await startRawOrigin(
    (socket) =>
      socket.once("data", () =>
        socket.write(`HTTP/1.1 103 Early Hints\r\nLink: </a?${TOKEN}>\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n`),
      ),
    { tls: true },
  );
  const socket = await openTls(await gateFor(origin), HOST);
  socket.write(`GET / HTTP/1.1\r\nHost: ${HOST}\r\n\r\n`);
  expect(await readUntil(socket, /204/)).toMatch(
    /^HTTP\/1.1 103 Early Hints\r\nLink: <\/a\?replaced_by_egress_proxy>\r\n\r\nHTTP\/1.1 204/,
  );
});

test("an origin that drops an idle connection gets a GET again, and never a POST", async () => {
  const arrived = [];
  const origin = await startRawOrigin(
    (socket) => {
      let requests = 0;
      socket.on("data", (chunk) => {
        arrived.push(`${chunk}`.split(" HTTP")[0]);
        if (++requests > 1) socket.destroy();
        else socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
      });
    },
    { tls: true },
  );
  const gate = await gateFor(origin);
  const statuses = [];
  for (const [method, path] of [
    ["GET", "/1"],
    ["GET", "/2"],
    ["GET", "/3"],
    ["POST", "/4"],
  ])
    statuses.push((await send(gate, SHOP + path, { method })).status);
  expect(statuses).toEqual([200, 200, 200, 502]);
  expect(arrived).toEqual(["GET /1", "GET /2", "GET /2", "GET /3", "POST /4"]);
});

test("an HTTP/2 origin that says GOAWAY gets a new connection", async () => {
  const origin = await startOrigin(
    ({ request }, response) => {
      request.stream.session.close();
      response.end("ok");
    },
    { protocol: "h2" },
  );
  const gate = await gateFor(origin);
  for (let count = 0; count < 3; count++)
    expect((await send(gate, `${SHOP}/`, { h2: true, method: "POST", body: "x" })).text).toBe("ok");
  expect(origin.connections).toBe(3);
});

test.each([
  ["no HTTP", "SSH-2.0\r\n"],
  ["two lengths", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"],
  ["a transfer coding", "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"],
  ["a 101 that was not asked for", "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"],
  ["a bare 101", "HTTP/1.1 101 Switching\r\n\r\n"],
  ["a control character in its reason", "HTTP/1.1 200 O\x01K\r\nContent-Length: 0\r\n\r\n"],
  ["nothing", ""],
])("an origin that answers with %s is an upstream error", async (_, bytes) => {
  const origin = await startRawOrigin((socket) => socket.once("data", () => socket.end(bytes)), { tls: true });
  expect(await send(await gateFor(origin), `${SHOP}/`)).toMatchObject({ status: 502, error: "upstream_error" });
});

test("an HTTP/1.0 client without Host gets a body that ends with the connection", async () => {
  const origin = await startOrigin((_, response) => response.write("one ") && response.end("two"), {
    protocol: "http",
  });
  const socket = await dial((await startGate([], { origins: { "a.test": origin } })).port);
  socket.write("GET http://a.test?q HTTP/1.0\r\n\r\n");
  expect(await readUntil(socket)).toMatch(/\r\n\r\none two$/);
  expect(origin.requests).toMatchObject([{ url: "/?q", headers: { host: "a.test:80" } }]);
});

describe("upgrades", () => {
  const HANDSHAKE = `GET /v1/files/live HTTP/1.1\r\nHost: ${HOST}\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n\r\n`;

  test("a WebSocket gets the credential, keeps the frame that came with the 101, and closes when denied", async () => {
    let handshake = "";
    const origin = await startRawOrigin(
      (socket) =>
        socket.once("data", (chunk) => {
          handshake = `${chunk}`;
          socket.write(
            `HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nX-Echo: ${TOKEN}\r\n\r\n\x81\x05first`,
            "latin1",
          );
          socket.pipe(socket);
        }),
      { tls: true },
    );
    const gate = await gateFor(origin, shop());
    const socket = await openTls(gate, HOST);
    socket.write(`${HANDSHAKE}\x81\x05eager`, "latin1");
    expect(await readUntil(socket, /eager/)).toMatch(
      /^HTTP\/1.1 101.*X-Echo: replaced_by_egress_proxy\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81.first\x81.eager$/s,
    );
    expect(handshake).toMatch(
      new RegExp(`Authorization: Bearer ${TOKEN}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n$`),
    );
    gate.apply([...shop(), policy([{ action: "files", policy: "DENY" }])]);
    await closed(socket.resume());
    await expect.poll(gate.records).toMatchObject([{ status: 101 }]);
  });

  test("if the origin declines, what the client sent after the handshake never reaches it", async () => {
    const origin = await startOrigin((_, response) => response.writeHead(426).end(Buffer.alloc(1_000_000, "x")), {
      protocol: "https",
    });
    const socket = await openTls(await gateFor(origin, shop()), HOST);
    socket.write(`${HANDSHAKE}DELETE /v1/orders/1 HTTP/1.1\r\nHost: ${HOST}\r\n\r\n`);
    const answer = await readUntil(socket);
    expect([answer.slice(0, 12), answer.length > 1_000_000, answer.endsWith("0\r\n\r\n")]).toEqual([
      "HTTP/1.1 426",
      true,
      true,
    ]);
    expect(origin.requests.map(({ method }) => method)).toEqual(["GET"]);
  });

  test("an offer of h2c is dropped, and the request and its body go on", async () => {
    const origin = await startOrigin(undefined, { protocol: "https" });
    const socket = await openTls(await gateFor(origin), HOST);
    for (const body of ["one", "two"]) {
      socket.write(
        `POST / HTTP/1.1\r\nHost: ${HOST}\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\nContent-Length: 3\r\n\r\n${body}`,
      );
      expect(await readUntil(socket, /ok$/)).toMatch(/^HTTP\/1.1 200/);
    }
    expect(origin.requests.map(({ body, raw }) => [`${body}`, /upgrade|settings/i.test(raw.join())])).toEqual([
      ["one", false],
      ["two", false],
    ]);
  });
});

test("a download to a client that does not read is not pulled into the gate", async () => {
  let written = 0;
  let blocked = false;
  const origin = await startOrigin(
    async (_, response) => {
      for (; written < 2 ** 30 && !response.destroyed; written += 65_536) {
        if (response.write(Buffer.alloc(65_536))) continue;
        blocked = true;
        await once(response, "drain");
        blocked = false;
      }
    },
    { protocol: "https" },
  );
  await (await begin(await gateFor(origin), false)).response;
  let last = -1;
  const stalled = () => {
    const same = blocked && last === written;
    last = written;
    return same;
  };
  await expect.poll(stalled, { interval: 200 }).toBe(true);
  expect(written).toBeLessThan(64 * 2 ** 20);
});

test("the credential and the client's framing arrive with a body one byte below, at and above each buffer limit", async () => {
  const origin = await startOrigin();
  const gate = await startGate(openShop(), { origins: { "api.shop.test": origin } });
  const hosts = [{ host: "api.shop.test" }];
  gate.entries.agent = [
    { name: "key", value: "the-entry-value", hosts, header: "X-Key", placeholder: "@K@", body: true },
  ];
  const sizes = [64 * 1024, 1024 * 1024, 32 * 1024 * 1024].flatMap((limit) => [limit - 1, limit, limit + 1]);
  for (const size of [3, ...sizes]) {
    const body = Buffer.alloc(size, " ");
    const headers = { "Content-Type": "application/json", "X-Key": "@K@" };
    await send(gate, "https://api.shop.test/upload", { method: "POST", headers, body });
    const seen = origin.requests.pop();
    expect(seen.headers).toMatchObject({
      authorization: `Bearer ${TOKEN}`,
      "x-key": "the-entry-value",
      "content-length": `${size}`,
    });
    expect([seen.headers["transfer-encoding"], seen.body.equals(body)]).toEqual([undefined, true]);
  }
});
