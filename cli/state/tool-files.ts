// What `run` remembers of MCP servers' tools. Its database is opened late and is seldom kept, so this is in files.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../lib/digest.ts";
import type { Log } from "../../lib/log.ts";
import { type KnownTools, knownFromJson, knownToJson, type Texts } from "../../lib/tools/known.ts";
import type { Edit, Remembered, ToolMemory } from "../../lib/tools/memory.ts";
import { StateFolder } from "./state.ts";

/** Runs at the same time share the files. Each holds what it last read, since its own sandbox has seen no more. */
export class ToolFiles implements ToolMemory {
  readonly #log: Log;
  readonly #held = new Map<string, Remembered | undefined>();
  #folder?: string;

  /** Without a state folder, nothing outlasts the process. */
  constructor(state: string | undefined, log: Log) {
    this.#folder = state && join(state, "mcp-tools");
    this.#log = log;
  }

  get(uid: string, owner: string): KnownTools | undefined {
    return (this.#held.has(uid + owner) ? this.#held.get(uid + owner) : this.#read(uid + owner))?.known;
  }

  async texts(uid: string, owner: string): Promise<Texts> {
    return this.#held.get(uid + owner)?.texts ?? {};
  }

  async update(uid: string, owner: string, edit: Edit): Promise<void> {
    const after = edit(this.#read(uid + owner));
    if (!after) return;
    this.#held.set(uid + owner, after);
    try {
      const text = `${knownToJson(after.known)}\n${JSON.stringify(after.texts)}\n`;
      if (this.#folder) new StateFolder(this.#folder).write(sha256(uid + owner), text);
    } catch (error) {
      this.#folder = undefined;
      this.#log.warn(
        { event: "tools_not_kept" },
        `MCP tools are remembered for this run only: ${(error as Error).message}`,
      );
    }
  }

  async confirm(): Promise<boolean> {
    return true;
  }

  /** A damaged file throws, since to forget would be to trust the next list. */
  #read(key: string): Remembered | undefined {
    const path = this.#folder && join(this.#folder, sha256(key));
    try {
      const [known = "", texts = ""] = path ? readFileSync(path, "utf8").split("\n") : [];
      if (path) this.#held.set(key, { known: knownFromJson(known), texts: JSON.parse(texts) });
    } catch (error) {
      if (!["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) {
        this.#log.error(
          { event: "tools_unreadable" },
          `${path} cannot be read. Delete it to trust that server's tools anew.`,
        );
        throw error;
      }
      this.#held.set(key, this.#held.get(key));
    }
    return this.#held.get(key);
  }
}
