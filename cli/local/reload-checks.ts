// What keeps a change of the files from being applied, although they are valid.
import { lstat, readdir, readlink, realpath } from "node:fs/promises";
import type { Reading } from "../manifests/files.ts";
import type { Plan } from "./plan.ts";

export interface Served {
  reading: Reading;
  plan: Plan;
}

const textIn = ({ files }: Reading, name: string): string | undefined => files.find((file) => file.name === name)?.text;
const lines = (text = ""): number => text.split("\n").length;

export function hasLostLines(before: Reading, now: Reading): boolean {
  return before.files.some(({ name, text }) => {
    const current = textIn(now, name);
    return current === undefined || lines(current) < lines(text);
  });
}

/** The first file that has changed and that a process still has open for writing. Only Linux tells. */
export async function findWriter(before: Reading, now: Reading): Promise<{ file: string; pid: string } | undefined> {
  const nothing = (): undefined => undefined;
  const changed = now.files.filter(({ name, text }) => textIn(before, name) !== text);
  const paths = await Promise.all(changed.map(({ name }) => realpath(name).catch(nothing)));
  const pids = (await readdir("/proc").catch(() => [])).filter((name) => /^\d+$/.test(name));
  for (const pid of changed.length > 0 ? pids : []) {
    for (const descriptor of await readdir(`/proc/${pid}/fd`).catch(() => [])) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      const file = changed[paths.indexOf(await readlink(link).catch(() => ""))]?.name;
      // The link's mode is that in which the file is open.
      if (file && ((await lstat(link).catch(nothing))?.mode ?? 0) & 0o200) return { file, pid };
    }
  }
  return undefined;
}

/** The start of a file is often valid by itself, and lacks the very rules that close the gate. */
export function refuseUnfinished(before: Served, { reading, plan }: Served): void {
  for (const name of before.plan.filesInUse) {
    const [old = "", text] = [textIn(before.reading, name), textIn(reading, name)];
    if (text === undefined) continue;
    if (!plan.filesInUse.has(name)) {
      throw new Error(`${name} holds no resource any more; if that is meant, delete the file or restart`);
    }
    if (old.startsWith(text) && !text.endsWith("\n") && /^.*\S/.test(old.slice(text.length))) {
      throw new Error(`${name} is cut off in the middle of a line; if that is meant, end it with a line break`);
    }
  }
}

/**
 * As in a cluster. A client that started without the CA would fail on every host that is intercepted from now on,
 * and an app's approvals and grants would pass to another provider's actions.
 */
export function refuseImmutable(before: Plan, now: Plan): void {
  for (const [field, value] of before.immutable) {
    if ((now.immutable.get(field) ?? value) !== value)
      throw new Error(`${field} is immutable; restart the gate and its clients to change it`);
  }
}
