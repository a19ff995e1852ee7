import { once } from "node:events";
import { connect as connectHttp2, createServer as createH2cServer } from "node:http2";
import { Duplex } from "node:stream";
import { describe, expect, test } from "vitest";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { parseRegistry } from "../../../lib/policy/match/url-pattern.ts";
import { closed, dial, openHttp2, openTls, overHttp2, readUntil, secure, send, tunnel } from "../../support/client.ts";
import { compile, egress, shop, startGate, TOKEN } from "../../support/gate.ts";
import { serve, startOrigin, startRawOrigin } from "../../support/origin.ts";

async function setUp(resources = shop(), options = {}) {
  const origin = await startOrigin(undefined, options);
  return {
    origin,
    gate: await startGate(resources, { origins: { "api.shop.test": origin, "a.test": origin, "b.test": origin } }),
  };
}

const get = (socket, path, host) => {
  socket.write(`GET ${path} HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
  return readUntil(socket, /ok$|}\n$/);
};

describe("splice or intercept", () => {
  test("a host that nothing needs is spliced, with one log line", async () => {
    const { gate } = await setUp();
    expect(await send(gate, "https://a.test/", { h2: true })).toMatchObject({ status: 200, signer: "origin" });
    await expect
      .poll(gate.records)
      .toMatchObject([{ event: "egress_allow", host: "a.test", method: "CONNECT", reason: "spliced" }]);
  });

  test("Always intercepts, and Never or a pod without the CA refuses an app's host", async () => {
    const { gate } = await setUp([egress({ allow: [{ host: "*", intercept: "Always" }] })]);
    expect(await send(gate, "https://a.test/")).toMatchObject({ status: 200, signer: "gate" });
    for (const spec of [{ allow: [{ host: "*", intercept: "Never" }] }, { allow: [{ host: "*" }], trustCA: false }]) {
      gate.apply([...shop(), egress(spec)]);
      expect((await send(gate, "https://a.test/")).signer).toBe("origin");
      expect((await tunnel(gate, "API.shop.test.:443")).error).toBe("destination_blocked");
    }
  });

  test("Never outranks the presets, unless its rule is for every host", async () => {
    const never = (host) => egress({ allow: [{ preset: "apps" }, { host, intercept: "Never" }] });
    const { gate, origin } = await setUp([...shop(), never("*")]);
    expect(await send(gate, "https://api.shop.test/v1/orders/1")).toMatchObject({ status: 200, signer: "gate" });
    for (const host of ["api.shop.test", "*.shop.test"]) {
      gate.apply([...shop(), never(host)]);
      expect((await tunnel(gate, "api.shop.test:443")).error).toBe("destination_blocked");
      const told = compile([...shop(), never(host)]).diagnostics.map(({ message }) => message);
      expect(told).toEqual([expect.stringContaining("never intercepts it")]);
    }
    const registries = [parseRegistry("https://a.test/")];
    const allow = [{ preset: "packages" }, { host: "a.test", intercept: "Never" }];
    const mirrored = await startGate([egress({ allow })], { origins: { "a.test": origin }, registries });
    expect(await send(mirrored, "https://a.test/left-pad")).toMatchObject({ status: 200, signer: "origin" });
  });

  test("a disabled app owns nothing", async () => {
    const { gate, origin } = await setUp(shop({ enabled: false }));
    expect(await send(gate, "https://api.shop.test/v1/orders/1", { method: "DELETE" })).toMatchObject({
      status: 200,
      signer: "origin",
    });
    expect(origin.requests[0].headers.authorization).toBeUndefined();
  });

  test.each([
    ["a new app", shop()],
    ["a denied host", [egress({ deny: ["api.shop.test"], allow: [{ host: "*" }] })]],
    ["intercept: Always", [egress({ allow: [{ host: "*" }, { host: "*.shop.test", intercept: "Always" }] })]],
  ])("%s closes the spliced tunnels that would escape it, and no other", async (_, next) => {
    const { gate } = await setUp([]);
    const [escaping, innocent] = [await openTls(gate, "api.shop.test"), await openTls(gate, "a.test")];
    gate.apply(next);
    await closed(escaping.resume());
    expect(await get(innocent, "/", "a.test")).toMatch(/^HTTP\/1.1 200/);
    expect(gate.records()).toMatchObject([{ host: "api.shop.test", reason: "spliced", detail: "policy_changed" }]);
  });

  test("a tunnel that was opened before an app and used after it is not spliced", async () => {
    const { gate, origin } = await setUp([]);
    const { socket } = await tunnel(gate, "api.shop.test:443");
    gate.apply(shop());
    await expect(secure(socket, "api.shop.test")).rejects.toThrow();
    expect(origin.requests).toEqual([]);
  });
});

describe("the CONNECT target, the SNI and the Host must agree", () => {
  test.each([
    ["spliced", "a.test", "api.shop.test"],
    ["spliced", "a.test", ""],
    ["intercepted", "api.shop.test", "a.test"],
  ])("a %s tunnel to %s with the SNI '%s' is closed", async (_, host, servername) => {
    const { gate } = await setUp();
    const { socket } = await tunnel(gate, `${host}:443`);
    await expect(secure(socket, host, { servername, rejectUnauthorized: false })).rejects.toThrow();
    await expect.poll(gate.records).toMatchObject([{ event: "egress_block", detail: "sni_mismatch" }]);
  });

  test("a tunnel to an address is no way to a host", async () => {
    const origin = await startOrigin();
    const gate = await startGate([...shop(), egress({ internal: [{ host: "127.0.0.1", port: origin.port }] })]);
    const authority = `127.0.0.1:${origin.port}`;
    await expect(secure((await tunnel(gate, authority)).socket, "api.shop.test")).rejects.toThrow();
    expect((await secure((await tunnel(gate, authority)).socket, "127.0.0.1")).signer).toBe("origin");
  });

  test.each([
    ["a.test", true],
    ["api.shop.test", false],
  ])("a ClientHello for %s that is spread over records is read whole", async (servername, passes) => {
    const { gate } = await setUp();
    const { socket } = await tunnel(gate, "a.test:443");
    let first = true;
    const splitter = new Duplex({
      read: () => socket.resume(),
      write(chunk, _, done) {
        const record = (part) =>
          Buffer.concat([chunk.subarray(0, 3), Buffer.from([part.length >> 8, part.length & 255]), part]);
        const parts = first ? [chunk.subarray(5, 7), chunk.subarray(7, 90), chunk.subarray(90)].map(record) : [chunk];
        first = false;
        for (const part of parts) socket.write(part);
        done();
      },
    });
    socket.on("data", (chunk) => splitter.push(chunk)).once("close", () => splitter.push(null));
    expect(
      await secure(splitter, servername).then(
        () => true,
        () => false,
      ),
    ).toBe(passes);
  });

  test("another Host in an intercepted tunnel is refused, with 421 over HTTP/2", async () => {
    const { gate, origin } = await setUp();
    const socket = await openTls(gate, "api.shop.test");
    for (const [path, host] of [
      ["/v1/orders/1", "a.test"],
      ["/v1/orders/1", "api.shop.test:8443"],
      ["https://a.test/", "api.shop.test"],
    ]) {
      expect(await get(socket, path, host)).toMatch(/^HTTP\/1.1 403.*destination_blocked/s);
    }
    const session = await openHttp2(gate, "api.shop.test");
    expect((await overHttp2(session, { path: "/v1/orders/1", host: "a.test" })).status).toBe(421);
    expect(
      (await overHttp2(session, { path: "/v1/orders/1", host: "api.shop.test", headers: { host: "a.test" } })).status,
    ).toBe(400);
    expect(origin.connections).toBe(0);
    expect(await get(socket, "/v1/orders/1", "API.Shop.Test.:443")).toMatch(/^HTTP\/1.1 200/);
  });
});

describe("a tunnel's first bytes", () => {
  test("plain HTTP goes through the gate, even if it comes with the CONNECT", async () => {
    const { gate, origin } = await setUp(shop({ urls: ["http://api.shop.test/v1/*"] }), { protocol: "http" });
    const socket = await dial(gate.port);
    socket.write(
      "CONNECT api.shop.test:80 HTTP/1.1\r\n\r\nDELETE /v1/orders/1 HTTP/1.1\r\nHost: api.shop.test\r\n\r\n",
    );
    expect(await readUntil(socket, /}\n$/)).toMatch(/200 Connection established.*policy_denied/s);
    expect(await get(socket, "/v1/orders/1", "api.shop.test")).toMatch(/^HTTP\/1.1 200/);
    expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${TOKEN}`]);
    expect(await get((await tunnel(gate, "a.test:80")).socket, "/v1/orders/1", "api.shop.test")).toContain(
      "destination_blocked",
    );
  });

  test("so does HTTP/2 without TLS", async () => {
    const origin = await serve(
      createH2cServer((request, response) => response.end(`${request.headers.authorization === `Bearer ${TOKEN}`}`)),
    );
    const gate = await startGate(shop({ urls: ["http://api.shop.test/v1/*"] }), {
      origins: { "api.shop.test": origin },
    });
    const { socket } = await tunnel(gate, "api.shop.test:80");
    const session = connectHttp2("http://api.shop.test", { createConnection: () => socket }).on("error", () => {});
    expect((await overHttp2(session, { path: "/v1/orders/1" })).text).toBe("true");
    expect((await overHttp2(session, { method: "DELETE", path: "/v1/orders/1" })).error).toBe("policy_denied");
  });

  test("anything else needs a tcp rule", async () => {
    let received = "";
    const origin = await startRawOrigin((socket) => socket.on("data", (chunk) => (received += chunk)));
    const gate = await startGate([], { origins: { "git.test": origin } });
    const { socket } = await tunnel(gate, "git.test:22");
    socket.write("SSH-2.0-client\r\n");
    await closed(socket.resume());
    await expect.poll(gate.records).toMatchObject([{ event: "egress_block", detail: "not_tls_or_http" }]);
    expect(received).toBe("");
  });

  test("a tcp rule carries either side's first word, and a half-close", async () => {
    const origins = {
      "git.test": await startRawOrigin((socket) => socket.write("SSH-2.0-server\r\n") && socket.pipe(socket)),
      "a.test": await startRawOrigin((socket) =>
        socket.resume().once("end", () => socket.end(`read ${socket.bytesRead}`)),
      ),
    };
    const gate = await startGate([egress({ allow: [{ host: "*", ports: [22], tcp: true }] })], { origins });
    const { socket } = await tunnel(gate, "git.test:22");
    expect(await readUntil(socket, /\n$/)).toBe("SSH-2.0-server\r\n");
    socket.write("hello");
    expect(await readUntil(socket, /hello/)).toBe("hello");

    const quiet = (await tunnel(gate, "a.test:22", { allowHalfOpen: true })).socket;
    quiet.end("G");
    expect(await readUntil(quiet)).toBe("read 1");
  });

  test("a reset by a spliced origin reaches the client as a reset", async () => {
    const origin = await startRawOrigin((socket) => socket.once("data", () => socket.resetAndDestroy()));
    const gate = await startGate([egress({ allow: [{ host: "*", ports: [22], tcp: true }] })], {
      origins: { "a.test": origin },
    });
    const { socket } = await tunnel(gate, "a.test:22");
    socket.resume().write("x");
    expect((await once(socket, "error"))[0].code).toBe("ECONNRESET");
  });
});

test("an origin whose certificate is not trusted gets no request, and the client a 502 that names the fault", async () => {
  const stranger = await issueLeaf(await loadAuthority(await createAuthority()), ["api.shop.test"]);
  const { gate, origin } = await setUp(shop(), stranger);
  for (const h2 of [false, true]) {
    const reply = await send(gate, "https://api.shop.test/v1/orders/1", { h2 });
    expect([reply.status, reply.json().message]).toEqual([
      502,
      expect.stringContaining("UNABLE_TO_VERIFY_LEAF_SIGNATURE"),
    ]);
  }
  expect(origin.requests).toEqual([]);
});

test("a trusted certificate for another name is refused too", async () => {
  const origin = await startOrigin();
  const gate = await startGate(shop({ urls: ["https://other.test/v1/*"] }), { origins: { "other.test": origin } });
  expect((await send(gate, "https://other.test/v1/orders/1")).json().message).toContain("ERR_TLS_CERT_ALTNAME_INVALID");
});

describe("SOCKS5", () => {
  const ON = egress({ allow: [{ host: "*" }], socks5: true });

  async function socks(gate, host, port, { login, command = 1, type = 3 } = {}) {
    const socket = await dial(gate.socksPort);
    const counted = (text) => [text.length, ...Buffer.from(text)];
    const greeting = login ? [5, 2, 0, 2, 1, ...login.flatMap(counted)] : [5, 1, 0];
    const address = type === 3 ? counted(host) : host;
    for (const byte of [...greeting, 5, command, 0, type, ...address, port >> 8, port & 255])
      socket.write(Buffer.from([byte]));
    const answer = await readUntil(socket, login ? /^.{14}$/s : /^.{12}$/s);
    return { socket, code: answer.charCodeAt(answer.length - 9) };
  }

  test("is off by default", async () => {
    const { gate, origin } = await setUp();
    expect([(await socks(gate, "a.test", 443)).code, origin.connections]).toEqual([2, 0]);
  });

  test("splices under the same checks, and refuses what would be intercepted", async () => {
    const { gate, origin } = await setUp([...shop(), ON]);
    const { socket, code } = await socks(gate, "A.test.", 443);
    const secured = await secure(socket, "a.test");
    expect([code, secured.signer]).toEqual([0, "origin"]);
    expect((await socks(gate, "api.shop.test", 443)).code).toBe(2);
    expect((await socks(gate, [127, 0, 0, 1], origin.port, { type: 1 })).code).toBe(2);
    expect((await socks(gate, [...Array(10).fill(0), 255, 255, 127, 0, 0, 1], origin.port, { type: 4 })).code).toBe(2);
    expect((await socks(gate, "a.test", 443, { command: 2 })).code).toBe(7);
    expect((await socks(gate, "a test", 443)).code).toBe(8);
    expect((await socks(gate, "nowhere.test", 443)).code).toBe(4);
    await expect(secure((await socks(gate, "a.test", 443)).socket, "api.shop.test")).rejects.toThrow();
    gate.apply(shop());
    await closed(secured.resume());
  });

  test("needs the sandbox's password, and sends plain HTTP through the gate", async () => {
    const { gate } = await setUp([ON], { protocol: "http" });
    gate.sandboxes.put({ ...gate.sandbox, password: "sesame" });
    expect((await socks(gate, "a.test", 80)).code).toBe(2);
    expect((await socks(gate, "a.test", 80, { login: ["tidegate", "wrong"] })).code).toBe(2);
    const { socket } = await socks(gate, "a.test", 80, { login: ["tidegate", "sesame"] });
    expect(await get(socket, "/", "a.test")).toMatch(/^HTTP\/1.1 200/);
    expect(await get(socket, "/", "b.test")).toContain("destination_blocked");
  });
});
