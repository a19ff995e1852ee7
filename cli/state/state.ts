// The files in a state folder. Several processes may start on one folder at once.
//
//   env, ready.json         the `local` sandbox's variables, and the ready line of the last gate to start
//   token, proxy-password   the API's admin token, and the `local` sandbox's password
//   ca-roots.json           the CA with its keys
//   ca.pem, ca-extra.pem    the roots alone, and with --upstream-ca
//   ca-bundle.pem           those with the public roots; truststore.p12 is the same for Java
//   database/               PGlite, with secrets encrypted under encryption-key
//   stopped                 there while the database holds a stop
//   mcp-tools/              what `run` remembers of MCP servers' tools
//
// The default folder also has what all runs share: counts/, runs/, homes/ and sandboxes/.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { ROOTS_FILE, type RootSource, Roots } from "../../lib/pki/roots.ts";
import { lockFolder } from "./lock.ts";

export const randomSecret = (): string => randomBytes(24).toString("hex");

export class StateFolder {
  readonly #folder: string;

  constructor(folder: string, mode = 0o700) {
    this.#folder = resolve(folder);
    try {
      mkdirSync(this.#folder, { recursive: true, mode });
    } catch (error) {
      throw new Error(`cannot make the state folder: ${(error as Error).message}; choose another with --state`);
    }
  }

  path(name = ""): string {
    return join(this.#folder, name);
  }

  /** No reader ever sees part of the text. */
  #publish(name: string, text: string | Buffer, mode: number, move: (from: string, to: string) => void): string {
    const draft = this.path(`.${name}.${randomBytes(6).toString("hex")}`);
    try {
      writeFileSync(draft, text, { mode, flag: "wx", flush: true });
      move(draft, this.path(name));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    } finally {
      rmSync(draft, { force: true });
    }
    return this.path(name);
  }

  /** Replaces a file, and returns its path. */
  write(name: string, text: string | Buffer, mode = 0o600): string {
    return this.#publish(name, text, mode, renameSync);
  }

  /** Removes a file, unless another process has replaced the text that this one wrote. */
  withdraw(name: string, text: string): void {
    if (existsSync(this.path(name)) && readFileSync(this.path(name), "utf8") === text)
      rmSync(this.path(name), { force: true });
  }

  /** The file's text. A link fails where a file exists, so of several first writers exactly one wins. */
  async #kept(name: string, make: () => string | Promise<string>, mode = 0o600): Promise<string> {
    if (!existsSync(this.path(name))) this.#publish(name, await make(), mode, linkSync);
    return readFileSync(this.path(name), "utf8");
  }

  async secret(name: string, make: () => string = randomSecret): Promise<string> {
    const secret = (await this.#kept(name, () => `${make()}\n`)).trim();
    if (!/^\S{16,}$/.test(secret)) {
      throw new Error(`${this.path(name)} is damaged: it must hold one word of 16 characters or more`);
    }
    return secret;
  }

  /** Keys and certificates share a file, so that they appear together. `first` is where a new CA comes from. */
  async authority(first?: RootSource): Promise<Roots> {
    const [privateFile, publicFile] = [this.path(ROOTS_FILE), this.path("ca.pem")];
    const damaged = (why: string): Error =>
      new Error(
        `${why}\nRestore ${privateFile}, or delete it and ca.pem to get a new CA, which clients must trust anew.`,
      );
    if (existsSync(publicFile) && !existsSync(privateFile)) throw damaged("The CA's key is missing.");

    const text = await this.#kept(ROOTS_FILE, async () => (await Roots.create(first)).text);
    const roots = await Roots.read(text).catch((error: Error) => {
      throw damaged(error.message);
    });
    await this.#kept("ca.pem", () => roots.pem, 0o644);
    return roots;
  }

  /** Under a lock, so that a gate which retires a root cannot undo a rotation. */
  async changeAuthority(make: (roots: Roots) => Roots | Promise<Roots>): Promise<Roots> {
    const release = await lockFolder(new StateFolder(this.path("ca-lock")).path());
    try {
      const roots = await make(await this.authority());
      this.write(ROOTS_FILE, roots.text);
      return roots;
    } finally {
      release();
    }
  }
}

/** A folder that is removed when the process exits. */
export function scratchFolder(): StateFolder {
  const path = mkdtempSync(join(tmpdir(), "tidegate-"));
  process.once("exit", () => rmSync(path, { recursive: true, force: true }));
  return new StateFolder(path);
}
