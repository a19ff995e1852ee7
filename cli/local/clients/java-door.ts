// The JDK takes a proxy's address from its options, but a password only from code. So Java gets a port of its own,
// where the password is added for this user's processes, which could read it anyway.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "../../../dataplane/body/streams.ts";
import { closeAfter, readHead } from "../../../dataplane/sidecar/carry.ts";
import { endpointOf } from "../../../lib/endpoint.ts";
import type { Cleanup } from "../cleanup.ts";
import { ANY_PORT, urlOf } from "../listening.ts";

/** Only Linux tells who holds the other end. Elsewhere nobody gets the password, and the gate answers 407. */
async function isOwnUser({ remoteAddress, remotePort = 0, localPort = 0 }: Socket): Promise<boolean> {
  const tables = await Promise.all(
    ["tcp", "tcp6"].map((name) => readFile(`/proc/net/${name}`, "latin1").catch(() => "")),
  );
  const end = (port: number): string => `(?:0{16}FFFF0000)?0100007F:${port.toString(16).padStart(4, "0")}`;
  const established = new RegExp(` ${end(remotePort)} ${end(localPort)} 01 \\S+ \\S+ \\S+ +(\\d+) `, "i");
  return remoteAddress === ANY_PORT.host && established.exec(tables.join(""))?.[1] === `${process.getuid?.()}`;
}

/** Resolves to the door's URL. `proxyUrl` has the user name and the password. */
export async function openJavaDoor(proxyUrl: string, cleanup: Cleanup): Promise<string> {
  const { username, password } = new URL(proxyUrl);
  const token = Buffer.from(`${username}:${decodeURIComponent(password)}`).toString("base64");
  const server = createServer({ allowHalfOpen: true, noDelay: true }, async (client) => {
    const [head, own] = await Promise.all([readHead(client.on("error", () => {})), isOwnUser(client)]);
    if (!head) return void client.destroy();
    const gate = connect({ ...endpointOf(proxyUrl), allowHalfOpen: true });
    const login = own ? `Proxy-Authorization: Basic ${token}\r\n` : "";
    gate.write(`${head.startsWith("CONNECT ") ? head : closeAfter(head)}${login}\r\n`, "latin1");
    await join(client, gate.setNoDelay(), (socket) => socket.destroy());
  });
  await once(server.listen(ANY_PORT), "listening");
  cleanup.add(() => void server.close());
  return urlOf({ ...ANY_PORT, port: (server.address() as AddressInfo).port });
}
