// The CA over time: the roots that are published, oldest first. A change makes a new Roots.
import type { SecureContext } from "node:tls";
import {
  type Authority,
  type AuthorityPem,
  createAuthority,
  issueLeaf,
  type Leaf,
  loadAuthority,
} from "./authority.ts";
import { type FormerRoot, isFormerRoot, makeFormer } from "./former-root.ts";
import { isKeyType, type KeyType } from "./key-type.ts";
import { Leaves, type Minter } from "./leaves.ts";

/** The key in the Secret, and the file in a state folder. */
export const ROOTS_FILE = "ca-roots.json";

/** A pod that was admitted under a root is in no watch until the API server has stored it. */
const SETTLE_MS = 15_000;

interface StoredRoot extends AuthorityPem {
  generation: number;
  /** When it became the newest. */
  since: string;
  /** It is the user's, so Tidegate never replaces it of its own accord. */
  brought: boolean;
  /** For how long after `since` the root before it is published for the API's callers. */
  overlapMs: number;
  /** Only in the file, where the release before must find a key in each item of the list. */
  former?: FormerRoot[];
}

export interface Root extends StoredRoot {
  authority: Authority;
}

function isStoredRoot(root?: Partial<StoredRoot>): boolean {
  const { generation, since, certificate, key, overlapMs, former = [] } = root ?? {};
  const isPem = typeof certificate === "string" && typeof key === "string";
  return (
    isPem && [generation, overlapMs, Date.parse(since ?? "")].every(Number.isInteger) && former.every(isFormerRoot)
  );
}

function parse(text: string): StoredRoot[] {
  try {
    const stored: StoredRoot[] = JSON.parse(text);
    if (stored.length > 0 && stored.every(isStoredRoot)) return stored;
  } catch {
    // The parser's message quotes the text, which holds keys.
  }
  throw new Error(`The CA cannot be used: its ${ROOTS_FILE} is missing, cut short or damaged.`);
}

/** The chain ends in the root, since Chromium's SPKI flag matches only what a server sends. */
function signerOf(own: Authority): Leaves {
  return new Leaves({ ...own, chain: own.chain + own.root });
}

export class Roots {
  /** Those that have a key. */
  readonly all: readonly Root[];
  readonly former: readonly FormerRoot[];
  readonly newest: Root;
  readonly #byGeneration: Map<string, Leaves>;

  private constructor(all: Root[], former: readonly FormerRoot[] = []) {
    this.all = all;
    this.former = former;
    this.newest = all.at(-1) as Root;
    this.#byGeneration = new Map(all.map(({ generation, authority }) => [`${generation}`, signerOf(authority)]));
  }

  /** A root that has expired since it was added is no fault here: `upkeep` replaces it. */
  static async read(text: string): Promise<Roots> {
    const load = async ({ former: _, ...root }: StoredRoot): Promise<Root> => ({
      ...root,
      authority: await loadAuthority(root, new Date(root.since)),
    });
    const stored = parse(text);
    return new Roots(
      await Promise.all(stored.map(load)),
      stored.flatMap(({ former = [] }) => former),
    );
  }

  static async create(source: RootSource = {}, now: Date = new Date()): Promise<Roots> {
    return new Roots([await makeRoot(1, source, now, 0)]);
  }

  get generation(): number {
    return this.newest.generation;
  }

  /** What clients trust. */
  get pem(): string {
    return [...new Set([...this.former, ...this.all.map(({ authority }) => authority)].map(({ root }) => root))].join(
      "",
    );
  }

  /** What `read` takes. It holds the keys. */
  get text(): string {
    const stored = this.all.map(({ authority: _, ...root }) => root);
    if (this.former.length > 0) Object.assign(stored.at(-1) as StoredRoot, { former: this.former });
    return `${JSON.stringify(stored, null, 2)}\n`;
  }

  /** Every bundle since the oldest root was made holds it. */
  #forAnyone(now: Date): Leaves {
    const signer = [...this.#byGeneration.values()].find(({ authority }) => authority.notAfter > now);
    if (signer) return signer;
    throw new Error(`The CA cannot be used: it expired at ${this.newest.authority.notAfter.toISOString()}.`);
  }

  /** `generation` is the sandbox's CA label. */
  async contextFor(host: string, generation = "", minter?: Minter): Promise<SecureContext> {
    const now = new Date();
    const own = this.#byGeneration.get(generation);
    return (own && own.authority.notAfter > now ? own : this.#forAnyone(now)).contextFor(host, minter);
  }

  /** A certificate for a server of Tidegate's own, whose callers may have read the bundle at any time. */
  async issue(hosts: string[]): Promise<Pick<Leaf, "cert" | "key">> {
    const now = new Date();
    const oldest = this.all.find(({ authority }) => authority.notAfter > now)?.generation ?? Infinity;
    const serves = ({ generation, until, leaf }: FormerRoot): boolean =>
      generation < oldest && Date.parse(until) > +now && hosts.every((host) => leaf.hosts.includes(host));
    const { cert, key } = this.former.find(serves)?.leaf ?? (await issueLeaf(this.#forAnyone(now).authority, hosts));
    return { cert, key };
  }

  /** Adds a root. Without a source it is one of Tidegate's own, with the kind of key that the newest has. */
  async rotate(
    { keyType, brought }: RootSource = {},
    now: Date = new Date(),
    overlapMs: number = SETTLE_MS,
  ): Promise<Roots> {
    const usual = this.newest.authority.keyType;
    const source = { brought, keyType: keyType ?? (isKeyType(usual) ? usual : undefined) };
    return new Roots([...this.all, await makeRoot(this.generation + 1, source, now, overlapMs)], this.former);
  }

  /** Keeps only the newest root. */
  revoke(): Roots {
    return new Roots([this.newest]);
  }

  /**
   * Deletes the keys of the old roots that have expired or that no sandbox needs. With `apiHosts`, such a root's
   * certificate stays for the rest of its overlap. Returns `this` if nothing changes.
   */
  async retire(isNeeded: (generation: number) => boolean, now: Date = new Date(), apiHosts?: string[]): Promise<Roots> {
    const kept: Root[] = [];
    const former = this.former.filter(({ until }) => Date.parse(until) > +now);
    for (const [index, root] of this.all.entries()) {
      const next = this.all[index + 1];
      const { notAfter } = root.authority;
      if (!next || (notAfter > now && (isNeeded(root.generation) || +now - Date.parse(next.since) < SETTLE_MS))) {
        kept.push(root);
        continue;
      }
      const until = new Date(Math.min(Date.parse(next.since) + next.overlapMs, +notAfter));
      if (apiHosts && until > now) former.push(await makeFormer(root, apiHosts, until, now));
    }
    if (kept.length === this.all.length && former.length === this.former.length) return this;
    return new Roots(
      kept,
      former.sort((one, other) => one.generation - other.generation),
    );
  }
}

export interface RootSource {
  keyType?: KeyType;
  /** The user's CA, in place of a new one. */
  brought?: AuthorityPem;
  /** The API's names, if its certificate comes from this CA. */
  apiHosts?: string[];
}

async function makeRoot(
  generation: number,
  { keyType, brought }: RootSource,
  now: Date,
  overlapMs: number,
): Promise<Root> {
  const { certificate, key } = brought ?? (await createAuthority(now, keyType));
  const authority = await loadAuthority({ certificate, key }, now);
  return { generation, since: now.toISOString(), brought: !!brought, certificate, key, overlapMs, authority };
}
