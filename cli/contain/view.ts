// What the command sees of the machine's files. Whatever has no entry is not there.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { follow, isWithin, isWithinAny, type Link, statsOf } from "../paths.ts";

export type Access = "read" | "write" | "hidden";

export interface Entry {
  /** With no link in it. */
  path: string;
  access: Access;
  /** What a read-only file seems to hold. */
  text?: string;
}

export class View {
  readonly #entries = new Map<string, Entry>();
  readonly #links = new Map<string, Link>();
  /** The folders and files that the command may change, as real paths. */
  readonly writable: string[];

  constructor(writable: string[]) {
    this.writable = writable.map((path) => follow(path).real);
    for (const path of writable) this.show(path, "write");
  }

  /** The entry that decides about a real path. */
  #over(path: string): Entry | undefined {
    return this.#entries.get(path) ?? (path === "/" ? undefined : this.#over(dirname(path)));
  }

  accessTo(path: string): Access {
    return this.#over(path)?.access ?? "hidden";
  }

  /** Whether it is not hidden, and nothing above it is. */
  isShown(path: string): boolean {
    const hides = (entry: Entry): boolean => entry.access === "hidden" && isWithin(path, entry.path);
    return this.#over(path) !== undefined && ![...this.#entries.values()].some(hides);
  }

  /** Whether the command is kept from what the path really holds. */
  isConcealed(path: string): boolean {
    return !this.isShown(path) || this.#over(path)?.text !== undefined;
  }

  /** The real path. A link cannot be held in place, so the command could choose what the next run shows or protects. */
  settled(path: string): string {
    const { real, links } = follow(path);
    for (const link of links) {
      if (isWithinAny(link.path, this.writable) && this.accessTo(link.path) === "write") {
        throw new Error(`${link.path} is a link that the command could change. Name what it leads to, or remove it.`);
      }
    }
    return real;
  }

  show(path: string, access: "read" | "write" = "read"): void {
    const real = this.settled(path);
    for (const link of follow(path).links) this.#links.set(link.path, link);
    if (this.accessTo(real) !== access) this.#set({ path: real, access });
  }

  /** Makes read-only what would be writable. */
  protect(path: string): void {
    const real = this.settled(path);
    if (statsOf(real) && this.accessTo(real) === "write") this.#set({ path: real, access: "read" });
  }

  /**
   * Protects a file, or a folder and all that its links lead to. Only what exists can be read-only, so what is missing is
   * made: a file with this text, or else a folder.
   */
  hold(path: string, text?: string, seen = new Set<string>()): void {
    const real = this.settled(path);
    if (seen.has(real)) return;
    seen.add(real);
    if (!statsOf(real) && this.accessTo(real) === "write") {
      mkdirSync(text === undefined ? real : dirname(real), { recursive: true });
      if (text !== undefined) writeFileSync(real, text, { flag: "a" });
    }
    for (const held of [real, ...this.writable.filter((inner) => isWithin(inner, real))]) this.protect(held);
    if (!statsOf(real)?.isDirectory() || this.writable.some((inner) => isWithin(inner, real))) return;
    for (const entry of readdirSync(real, { withFileTypes: true })) {
      if (entry.isDirectory() || entry.isSymbolicLink()) this.hold(join(real, entry.name), "", seen);
    }
  }

  hide(path: string): void {
    const real = this.settled(path);
    if (statsOf(real) && this.accessTo(real) !== "hidden") this.#set({ path: real, access: "hidden" });
  }

  replace(path: string, text: string): void {
    const real = this.settled(path);
    // A file cannot be added to a folder that is read-only.
    if (statsOf(real) || !this.#over(real)) this.#set({ path: real, access: "read", text });
  }

  /** A folder above the entry could be moved aside and made anew, unless it has an entry of its own. */
  #set(entry: Entry): void {
    for (let path = dirname(entry.path); path !== "/"; path = dirname(path)) {
      if (this.accessTo(path) === "write") this.#entries.set(path, { path, access: "write" });
    }
    this.#entries.set(entry.path, entry);
  }

  /** Each comes after the folders that hold it, and overrides them. */
  entries(): Entry[] {
    const all = [...this.#entries.values()].sort((a, b) => a.path.length - b.path.length);
    const hidden = all.filter(({ access }) => access === "hidden");
    return all.filter((entry) => !hidden.some((over) => over !== entry && isWithin(entry.path, over.path)));
  }

  /** The paths that would be writable without their entries, or in sight in one of these folders. */
  held(shared: string[]): string[] {
    return this.entries().flatMap(({ path, access }) =>
      access !== "write" && isWithinAny(path, this.isConcealed(path) ? shared : this.writable) ? path : [],
    );
  }

  /** The links that lead to entries, and that no entry brings along. */
  links(): Link[] {
    return [...this.#links.values()].filter(({ path }) => !this.#over(path));
  }
}
