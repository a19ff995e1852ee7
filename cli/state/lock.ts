// Each contender listens on a socket in the folder, then tries the others'. So a lock never outlives its holder.
import { randomInt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { anyHeld, listenIn } from "./sockets.ts";

const ATTEMPTS = 6;

/** Returns the function that releases the lock. `folder` is absolute. */
export async function lockFolder(folder: string): Promise<() => void> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const mine = await listenIn(folder, "lock");
    if (!(await anyHeld(folder, "lock", mine.name))) return mine.close;
    mine.close();
    // Two that start together both step back.
    await delay(randomInt(100));
  }
  throw new Error(`another tidegate is using ${folder}; stop it, or choose another folder with --state`);
}
