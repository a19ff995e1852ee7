// What is remembered of one MCP server's tools, and how a list or a person changes that. It is pure.
import type { ToolChange } from "../policy/protocols/mcp/changes.ts";
import type { Definition, Listed } from "../policy/protocols/mcp/definition.ts";

export interface KnownTool {
  /** Digests, the latest last. A server may go back and forth between them. */
  accepted: string[];
  /** Set while it has come after the first list, and nobody has accepted it. */
  added?: boolean;
  /** What has been listed since a definition that is not accepted. A sandbox has read that, whatever came after. */
  since?: string[];
}

export interface KnownTools {
  /** Until this time, further pages belong to the first list. */
  firstUntil: number;
  tools: Map<string, KnownTool>;
}

export const MAX_TOOLS = 2000;
/** After so many, nothing more is written until a person has looked. */
export const MAX_SINCE = 4;
const MAX_ACCEPTED = 8;
const FIRST_LIST_MS = 60_000;
/** Stands for the definition of a tool that was accepted without one. */
const NONE = "none";

function afterListing(tool: KnownTool, digest: string): KnownTool {
  const { accepted, since = [] } = tool;
  const isBack = since.length > 0 && !since.includes(digest);
  const isNews = since.at(-1) !== digest && (!accepted.includes(digest) || isBack);
  return isNews && since.length < MAX_SINCE ? { ...tool, since: [...since, digest] } : tool;
}

/** Undefined if the list tells nothing new. */
export function withList(known: KnownTools | undefined, listed: Listed, now: number): KnownTools | undefined {
  const { firstUntil = now + FIRST_LIST_MS, tools: before } = known ?? {};
  const first = now < firstUntil;
  const tools = new Map(before);
  let news = known !== undefined && first && !listed.continued;
  for (const { name, digest } of listed.definitions) {
    const tool = tools.get(name);
    if (!tool && tools.size >= MAX_TOOLS) continue;
    const next = tool ? afterListing(tool, digest) : { accepted: [digest], ...(!first && { added: true }) };
    news ||= next !== tool;
    tools.set(name, next);
  }
  return news ? { firstUntil: listed.continued ? firstUntil : 0, tools } : undefined;
}

type Difference = Pick<ToolChange, "kind" | "from" | "to">;

export function changeOf({ tools }: KnownTools, name: string): Difference | undefined {
  const tool = tools.get(name);
  if (!tool) return { kind: tools.size >= MAX_TOOLS ? "unknown" : "unlisted", to: [] };
  const { accepted, added, since } = tool;
  if (added) return { kind: since ? "changed" : "added", to: [...accepted, ...(since ?? [])] };
  const from = accepted.findLast((digest) => digest !== NONE);
  return since && { kind: "changed", from, to: since };
}

/** Accepts the last definition that a card showed. Whatever was listed after the card was made is still a change. */
export function withAcceptance(known: KnownTools, name: string, { to }: Difference): KnownTools {
  const tool = known.tools.get(name);
  const digest = to.at(-1) ?? NONE;
  const before = !tool || tool.added ? [] : tool.accepted;
  const accepted = [...before.filter((any) => any !== digest), digest].slice(-MAX_ACCEPTED);
  const listed = (tool && changeOf(known, name)?.to) ?? [];
  const unseen = to.every((any, at) => listed[at] === any) ? listed.slice(to.length) : listed;
  const since = unseen.some((any) => !accepted.includes(any)) ? unseen.slice(-MAX_SINCE) : undefined;
  return { ...known, tools: new Map(known.tools).set(name, { accepted, since }) };
}

/** The definitions by their digests. */
export type Texts = Record<string, string>;

/** The first list leaves room for changes. */
const MAX_TEXTS = { accepted: 2 * 1024 * 1024, changed: 3 * 1024 * 1024 };

/** Those that a card could need, as far as they fit. */
export function textsFor({ tools }: KnownTools, old: Texts, definitions: Definition[] = []): Texts {
  const offered = new Map(definitions.map(({ digest, text }) => [digest, text]));
  const texts: Texts = {};
  let size = 0;
  const keep = (digests: string[], most: number): void => {
    for (const digest of digests) {
      const text = old[digest] ?? offered.get(digest);
      if (text === undefined || digest in texts || size + text.length > most) continue;
      texts[digest] = text;
      size += text.length;
    }
  };
  for (const { accepted } of tools.values()) keep(accepted.slice(-1), MAX_TEXTS.accepted);
  for (const { accepted, since = [] } of tools.values())
    if (since.length > 0) keep([...since.toReversed(), ...accepted], MAX_TEXTS.changed);
  return texts;
}

export const knownToJson = ({ firstUntil, tools }: KnownTools): string =>
  JSON.stringify({ firstUntil, tools: [...tools] });

export function knownFromJson(text: string): KnownTools {
  const { firstUntil, tools } = JSON.parse(text);
  return { firstUntil, tools: new Map(tools) };
}
