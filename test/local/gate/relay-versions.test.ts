// What holds for every mix of HTTP/1.1 and HTTP/2 on the two sides.
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { openHttp2, openTls, overHttp2, readUntil, send, start } from "../../support/client.ts";
import { policy, shop, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { begin, gateFor, HOST, SHOP } from "./open-shop.ts";

describe.each([
  ["HTTP/1.1", "HTTP/1.1", false, "https"],
  ["HTTP/1.1", "HTTP/2", false, "h2"],
  ["HTTP/2", "HTTP/1.1", true, "https"],
  ["HTTP/2", "HTTP/2", true, "h2"],
])("from %s to %s", (_client, _origin, h2, protocol) => {
  test("bodies and the credential arrive, on one connection", async () => {
    const origin = await startOrigin(({ body }, response) => response.end(body), { protocol });
    const gate = await gateFor(origin);
    for (const size of [0, 3, 65_535, 65_536, 65_537, 1_048_575, 1_048_577]) {
      // A body that happens to start like a request would rightly cost its connection.
      const body = randomBytes(size).fill("{", 0, Math.min(size, 1));
      expect((await send(gate, `${SHOP}/up`, { h2, method: "POST", body })).body.equals(body)).toBe(true);
      expect(origin.requests.at(-1).headers).toMatchObject({
        authorization: `Bearer ${TOKEN}`,
        "content-length": `${size}`,
      });
      expect(origin.requests.at(-1).headers["transfer-encoding"]).toBeUndefined();
    }
    expect(new Set(origin.requests.map(({ request }) => request.socket.remotePort)).size).toBeLessThanOrEqual(2);
    expect(origin.connections).toBe(!h2 && protocol === "h2" ? 2 : 1);
  });

  test("headers come before the first byte of a body, and each event as it is written", async () => {
    let events: { write(text: string): void };
    const origin = await startOrigin(
      (_, response) => {
        response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
        events = response;
      },
      { protocol },
    );
    const { status, body } = await (await begin(await gateFor(origin), h2)).response;
    expect(status).toBe(200);
    for (const event of ["data: one\n\n", "data: sk_live\n\n", "data: three"]) {
      events.write(event);
      expect(await readUntil(body, /\n\n|three/)).toBe(event);
    }
  });

  test("an upload streams, and an origin may answer before it ends", async () => {
    const origin = await startOrigin(({ request }, response) => request.pipe(response), { protocol, streaming: true });
    const { sink, response } = await begin(await gateFor(origin), h2, { method: "POST" });
    sink.write("ping\n");
    const { body } = await response;
    expect(await readUntil(body, /\n/)).toBe("ping\n");
    sink.end("pong\n");
    expect(`${await buffer(body)}`).toBe("pong\n");
  });

  test("trailers arrive in both directions", async () => {
    const origin = await startOrigin(
      (_, response) => {
        response.write("body");
        response.addTrailers({ "x-sum": "9", "x-echo": TOKEN });
        response.end();
      },
      { protocol },
    );
    const gate = await gateFor(origin);
    const trailers = [
      ["x-digest", "abc"],
      ["x-tidegate-session", "s"],
      ["x-http-method-override", "DELETE"],
    ];
    let reply: { trailers: string[][] };
    if (h2) reply = await overHttp2(await openHttp2(gate, HOST), { method: "POST", path: "/", body: "x", trailers });
    else {
      const { request, whole } = start(await openTls(gate, HOST), { method: "POST", path: "/", host: HOST });
      request.addTrailers(trailers);
      request.end("x");
      reply = await whole();
    }
    expect(origin.requests[0].trailers).toEqual([["x-digest", "abc"]]);
    expect(reply.trailers).toEqual([
      ["x-sum", "9"],
      ["x-echo", "replaced_by_egress_proxy"],
    ]);
  });

  test.each([
    ["known", { "Content-Length": "100" }],
    ["unknown", {}],
  ])("a body of %s length that is cut upstream looks cut", async (_, headers) => {
    let cut: () => void;
    const origin = await startOrigin(
      (_, response) => {
        response.writeHead(200, headers).write("part\n");
        cut = () => [...origin.sockets].map((socket) => socket.destroy());
      },
      { protocol },
    );
    const gate = await gateFor(origin);
    const { body } = await (await begin(gate, h2)).response;
    await readUntil(body, /\n/);
    cut();
    await expect(buffer(body)).rejects.toThrow();
    await expect.poll(gate.records).toMatchObject([{ event: "egress_allow", status: 200, detail: "response_cut" }]);
  });

  test("an upload that is cut never looks whole to the origin", async () => {
    const origin = await startOrigin(() => {}, { protocol, streaming: true });
    const { sink, leave, response } = await begin(await gateFor(origin), h2, { method: "POST" });
    response.catch(() => {});
    sink.write("part\n");
    await expect.poll(() => origin.requests).toHaveLength(1);
    const { request } = origin.requests[0];
    await readUntil(request, /\n/);
    leave();
    await expect.poll(() => request.resume().aborted).toBe(true);
  });

  test.each(["before", "during"])("a client that leaves %s the response cancels the origin's request", async (when) => {
    let ended = false;
    const origin = await startOrigin(
      (_, response) => {
        response.once("close", () => (ended = true));
        if (when === "during") response.write("part");
      },
      { protocol },
    );
    const gate = await gateFor(origin);
    const { leave, response } = await begin(gate, h2);
    response.catch(() => {});
    await (when === "during" ? response : expect.poll(() => origin.requests).toHaveLength(1));
    leave();
    await expect.poll(() => ended).toBe(true);
    await expect.poll(gate.records).toMatchObject([{ event: "egress_allow" }]);
  });

  test("Expect: 100-continue is the origin's to answer, and a denial asks for no body", async () => {
    const origin = await startOrigin(undefined, { protocol });
    origin.server.on("checkContinue", (request, response) => {
      if (request.url.endsWith("full")) return response.writeHead(507).end();
      response.writeContinue();
      request.pipe(response);
    });
    const gate = await gateFor(origin, shop());
    const attempt = async (method, path) => {
      const { sink, response } = await begin(gate, h2, {
        method,
        path,
        headers: { Expect: "100-continue", "Content-Length": "4" },
      });
      let continued = 0;
      sink.on("continue", () => ++continued && sink.end("data"));
      return [(await response).status, continued];
    };
    expect(await attempt("PUT", "/v1/files/new")).toEqual([200, 1]);
    expect(await attempt("PUT", "/v1/files/full")).toEqual([507, 0]);
    expect(await attempt("DELETE", "/v1/orders/1")).toEqual([403, 0]);
    gate.apply([...shop(), policy([{ action: "files", policy: "ALWAYS", when: "body.a == 1" }])]);
    expect(await attempt("PUT", "/v1/files/new")).toEqual([200, 1]);
  });

  test("HEAD, 204, 304 and a redirect pass as they are", async () => {
    const origin = await startOrigin(
      ({ url }, response) => {
        response
          .writeHead(Number(url.slice(1)), {
            Location: "https://a.test/",
            ...(url === "/200" && { "Content-Length": "5" }),
          })
          .end();
      },
      { protocol },
    );
    const gate = await gateFor(origin);
    expect(await send(gate, `${SHOP}/200`, { h2, method: "HEAD" })).toMatchObject({
      status: 200,
      text: "",
      headers: { "content-length": "5" },
    });
    for (const status of [204, 304, 302, 401])
      expect(await send(gate, `${SHOP}/${status}`, { h2 })).toMatchObject({ status, text: "", error: undefined });
    expect(origin.requests).toHaveLength(5);
  });
});
