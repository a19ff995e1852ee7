// Sockets in a folder, each of which stands for a process. The kernel closes a dead process's socket, so neither a
// reused pid nor a container can confuse them.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A socket's path may have only about 100 bytes. `folder` is absolute. */
async function atShortPath<T>(folder: string, name: string, use: (path: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(join(folder, name)) < 100) return use(join(folder, name));
  const scratch = mkdtempSync(join(tmpdir(), "tg-"));
  try {
    symlinkSync(folder, join(scratch, "s"));
    return await use(join(scratch, "s", name));
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** Listens on a new socket of a kind, until `close`. It keeps no process alive. */
export async function listenIn(
  folder: string,
  kind: string,
  serve: (socket: Socket) => void = (socket) => socket.destroy(),
): Promise<{ name: string; close(): void }> {
  const name = `${kind}-${randomBytes(4).toString("hex")}`;
  const server = createServer((socket) => serve(socket.on("error", () => {}))).unref();
  // Until it listens, another process would take it for a dead one's.
  await atShortPath(folder, `.${name}`, (path) => once(server.listen(path), "listening"));
  renameSync(join(folder, `.${name}`), join(folder, name));
  return {
    name,
    close() {
      server.close();
      rmSync(join(folder, name), { force: true });
    },
  };
}

export function socketsIn(folder: string, kind: string): string[] {
  return readdirSync(folder).filter((name) => new RegExp(`^${kind}-[0-9a-f]{8}$`).test(name));
}

/** Undefined if its process has ended. The socket is then removed. */
export function connectIn(folder: string, name: string): Promise<Socket | undefined> {
  return atShortPath(folder, name, async (path) => {
    const socket = connect({ path, allowHalfOpen: true });
    try {
      await once(socket, "connect");
      return socket.on("error", () => {});
    } catch (error) {
      if (!["ECONNREFUSED", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      rmSync(path, { force: true });
      return undefined;
    }
  });
}

/** Whether any socket of a kind has a process, which one that cannot be tried may have. */
export async function anyHeld(folder: string, kind: string, except?: string): Promise<boolean> {
  const isHeld = (name: string): Promise<boolean> =>
    connectIn(folder, name).then(
      (socket) => socket?.destroy() !== undefined,
      () => true,
    );
  const names = socketsIn(folder, kind).filter((name) => name !== except);
  return (await Promise.all(names.map(isHeld))).includes(true);
}
