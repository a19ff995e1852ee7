import { LRUCache } from "lru-cache";
import { sha256 } from "../digest.ts";
import { foldKey } from "../json/parse.ts";
import { memoize } from "../memoize.ts";
import { formatUrl } from "../policy/match/url-pattern.ts";
import type { UrlPattern } from "../policy/model/config.ts";
import type { ToolChange } from "../policy/protocols/mcp/changes.ts";
import type { Listed } from "../policy/protocols/mcp/definition.ts";
import { changeOf, type KnownTools, type Texts, textsFor, withAcceptance, withList } from "./known.ts";

export interface Remembered {
  known: KnownTools;
  texts: Texts;
}

/** Gives what is to be kept in the place of that, or nothing to leave it. */
export type Edit = (before: Remembered | undefined) => Remembered | undefined;

/** Where the tools of MCP servers are remembered: in the database, or in files for `run`. */
export interface ToolMemory {
  /** It waits for nothing. */
  get(namespaceUid: string, owner: string): KnownTools | undefined;
  texts(namespaceUid: string, owner: string): Promise<Texts>;
  update(namespaceUid: string, owner: string, edit: Edit): Promise<void>;
  /** Whether every replica has what `get` gives. It waits a moment for that. */
  confirm(namespaceUid: string, owner: string): Promise<boolean>;
}

const ownersOf = memoize(
  (urls: UrlPattern[]) =>
    new LRUCache<string, string>({
      max: 1000,
      memoMethod: (user) => sha256(JSON.stringify([urls.map(formatUrl), user])),
    }),
);

/** A server is known by its URL. One that can tell users apart may give each a list of their own. */
export const ownerOf = ({ urls }: { urls: UrlPattern[] }, user = ""): string => ownersOf(urls).memo(user);

/** Resolves to whether a sandbox may have the list. `clean` takes the gate's secrets out of a text. */
export async function noteList(
  memory: ToolMemory,
  [uid, owner]: [namespaceUid: string, owner: string],
  listed: Listed,
  clean: (text: string) => string,
): Promise<boolean> {
  if (withList(memory.get(uid, owner), listed, Date.now())) {
    await memory.update(uid, owner, (before) => {
      const known = withList(before?.known, listed, Date.now());
      const texts = before?.texts ?? {};
      const kept = known && Object.entries(textsFor(known, texts, listed.definitions));
      return kept && { known, texts: Object.fromEntries(kept.map(([any, text]) => [any, texts[any] ?? clean(text)])) };
    });
  }
  const known = memory.get(uid, owner);
  return !known || !listed.definitions.some(({ name }) => changeOf(known, name)) || memory.confirm(uid, owner);
}

export async function acceptTool(memory: ToolMemory, uid: string, name: string, change: ToolChange): Promise<void> {
  await memory.update(uid, change.owner, (before) => {
    const known = before && withAcceptance(before.known, foldKey(name), change);
    return known && { known, texts: textsFor(known, before.texts) };
  });
  // Otherwise the next call might ask once more.
  await memory.confirm(uid, change.owner);
}
