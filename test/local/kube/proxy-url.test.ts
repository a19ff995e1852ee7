import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { PODS } from "../../../lib/kube/objects.ts";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { startFakeApi } from "./fake-api.ts";

/** `greet` answers a client, and says whether to join it to the API server, which is all that the proxy can reach. */
async function behindProxy(origin: string, greet: (socket: Socket) => Promise<unknown>, cluster = {}) {
  const api = await startFakeApi();
  const sockets: Socket[] = [];
  const proxy = createServer(async (socket) => {
    sockets.push(socket.on("error", () => {}));
    if (await greet(socket))
      socket.pipe(connect(api.port, "127.0.0.1").on("error", () => socket.destroy())).pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  const proxyUrl = `${origin}127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return { api, sockets, client: api.kube(undefined, { proxyUrl, ...cluster }).client };
}

async function reply(socket: Socket, answer: string | Buffer): Promise<Buffer> {
  const [asked] = await once(socket, "data");
  socket.write(answer);
  return asked;
}

const ESTABLISHED = "HTTP/1.1 200 OK\r\n\r\n";

test("calls go through an HTTP proxy, which gets its login and not the token", async () => {
  const heads: string[] = [];
  const greet = async (socket: Socket) => heads.push(`${await reply(socket, ESTABLISHED)}`);
  const { api, client } = await behindProxy("http://ada:pass@", greet);
  await client.create(PODS, { metadata: { namespace: "a", name: "one" } });
  expect(await client.list(PODS, "a")).toMatchObject([{ metadata: { name: "one" } }]);
  expect(heads).toEqual(Array(2).fill(expect.stringContaining(`CONNECT 127.0.0.1:${api.port} `)));
  expect(heads[0]).toContain(`Basic ${btoa("ada:pass")}`);
  expect(heads[0]).not.toContain("Bearer");
});

test("calls go through a SOCKS5 proxy", async () => {
  const ports: number[] = [];
  const { api, client } = await behindProxy("socks5://", async (socket) => {
    await reply(socket, Buffer.from([5, 0]));
    return ports.push((await reply(socket, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))).readUInt16BE(8));
  });
  expect(await client.list(PODS)).toEqual([]);
  expect(ports).toEqual([api.port]);
});

test.each([
  ["issuer", { caData: btoa((await createAuthority()).certificate) }],
  ["name", { tlsServerName: "other.test" }],
])("the %s of the API server's certificate is checked behind a proxy too", async (_, cluster) => {
  const { api, client, sockets } = await behindProxy("http://", (socket) => reply(socket, ESTABLISHED), cluster);
  await expect(client.list(PODS)).rejects.toThrow("certificate");
  expect([sockets.length, api.calls]).toEqual([1, []]);
});

test("a proxy that refuses is not gone around", async () => {
  const refuse = async (socket: Socket) => void (await reply(socket, "HTTP/1.1 403 Forbidden\r\n\r\n"));
  const { api, client } = await behindProxy("http://", refuse);
  await expect(client.list(PODS)).rejects.toThrow("403");
  expect(api.calls).toEqual([]);
});

test("a silent proxy fails the call, and its connection is closed", async () => {
  const { client, sockets } = await behindProxy("http://", async (socket) => void socket.resume());
  await expect(client.call({ path: "/version", timeoutMs: 200 })).rejects.toThrow(/did not answer|timeout/);
  await expect.poll(() => sockets.map(({ closed }) => closed)).toEqual([true]);
});
