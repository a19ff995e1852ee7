// Each contender listens on a socket in the folder, then tries the others'. The kernel closes a dead process's
// socket, so a lock never outlives its holder, and neither a reused pid nor a container can confuse it.
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";

const ATTEMPTS = 6;

async function isHeld(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    if (!["ECONNREFUSED", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "")) return true;
    rmSync(path, { force: true });
    return false;
  } finally {
    socket.destroy();
  }
}

async function contend(folder: string, shortcut: string): Promise<(() => void) | undefined> {
  const mine = `lock-${randomBytes(4).toString("hex")}`;
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(join(shortcut, mine)), "listening");
  const release = (): void => {
    server.close();
    rmSync(join(folder, mine), { force: true });
  };
  const others = readdirSync(folder).filter((name) => /^lock-[0-9a-f]{8}$/.test(name) && name !== mine);
  const held = await Promise.all(others.map((name) => isHeld(join(shortcut, name))));
  if (!held.includes(true)) return release;
  release();
  return undefined;
}

/** Returns the function that releases the lock. `folder` is absolute. */
export async function lockFolder(folder: string): Promise<() => void> {
  // A socket's path may have only about 100 bytes.
  const scratch = mkdtempSync(join(tmpdir(), "tg-"));
  try {
    symlinkSync(folder, join(scratch, "s"));
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      const release = await contend(folder, join(scratch, "s"));
      if (release) return release;
      // Two that start together both step back.
      await delay(randomInt(100));
    }
  } finally {
    rmSync(scratch, { recursive: true });
  }
  throw new Error(`another tidegate is using ${folder}; stop it, or choose another folder with --state`);
}
