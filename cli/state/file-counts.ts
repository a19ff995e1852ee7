// The counts that runs without a database share. They are one file, whose name is a number that each change raises.
import { randomUUID } from "node:crypto";
import { link, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Change, type CountStore, nameOf, noCount } from "../../lib/leases/count.ts";
import { DatabaseDown, DiskFull } from "../../lib/store/database-down.ts";

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

function unusable(error: Error): never {
  throw codeOf(error) === "ENOSPC" ? new DiskFull() : new DatabaseDown(error.message, { cause: error });
}

/** It takes no lock, since a run may be stopped with Ctrl-Z at any moment. */
export function fileCounts(folder: string): CountStore {
  const pathOf = (number: number): string => join(folder, `${number}.json`);
  const numbers = async (): Promise<number[]> =>
    (await readdir(folder)).flatMap((name) => (/^\d+\.json$/.test(name) ? Number.parseInt(name, 10) : []));

  async function latest(): Promise<{ number: number; counts: Map<string, Change> }> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    for (;;) {
      const number = Math.max(0, ...(await numbers()));
      try {
        const all: Change[] = number === 0 ? [] : JSON.parse(await readFile(pathOf(number), "utf8"));
        // A writer that was held up may have put a stale file under a number that had been removed.
        if (Math.max(0, ...(await numbers())) === number)
          return { number, counts: new Map(all.map((one) => [nameOf(one.id), one])) };
      } catch (error) {
        if (error instanceof SyntaxError) throw new Error(`${pathOf(number)} is damaged; delete it to start anew`);
        if (codeOf(error) !== "ENOENT" || Math.max(0, ...(await numbers())) === number) throw error;
      }
    }
  }

  /** A link fails where a file exists, so of those who read one number, only one writes the next. */
  async function publish(number: number, counts: Change[]): Promise<boolean> {
    const draft = join(folder, `.${randomUUID()}`);
    try {
      await writeFile(draft, JSON.stringify(counts), { mode: 0o600, flush: true });
      await link(draft, pathOf(number));
    } catch (error) {
      if (codeOf(error) === "EEXIST") return false;
      throw error;
    } finally {
      await rm(draft, { force: true });
    }
    const all = await numbers();
    const last = Math.max(...all);
    for (const earlier of all) if (earlier < last) await rm(pathOf(earlier), { force: true });
    // Otherwise it was stale, or has been built on already. To try again is right in both cases.
    return last === number;
  }

  async function write(changes: Change[]): Promise<boolean[]> {
    const { number, counts } = await latest();
    const current = changes.map(({ id, version }) => counts.get(nameOf(id))?.version === version);
    for (const change of changes.filter((_, at) => current[at]))
      counts.set(nameOf(change.id), { ...change, version: randomUUID() });
    const kept = [...counts.values()].filter(({ expires }) => expires > Date.now());
    const written = current.includes(true) && (await publish(number + 1, kept));
    return current.map((one) => one && written);
  }

  return {
    async read(ids) {
      const { counts } = await latest().catch(unusable);
      return { now: Date.now(), rewoundAt: 0, counts: ids.map((id) => counts.get(nameOf(id)) ?? noCount()) };
    },
    write: (changes) => write(changes).catch(unusable),
    wake() {},
    onWake: () => () => {},
  };
}
