// Takes denied tools out of the result of tools/list. Calls are judged whatever the list says.

import { findNodeAtLocation, type Node } from "jsonc-parser";
import { entriesOf, jsonExcess, sourceOf } from "../../../json/parse.ts";
import { treeOf } from "../../../json/tree.ts";
import type { Listed } from "./definition.ts";
import { definitionsOf, hasSchema } from "./definition.ts";
import { describesTool, mayHoldList, spellsListOtherwise } from "./list-search.ts";

export type Offers = (tool: unknown) => boolean;

export interface Filtered {
  text: string;
  /** The ids of the replies that hold a list or an error. */
  answered: unknown[];
  /** Every tool that it lists, also a denied one. */
  listed?: Listed;
}

interface Reply {
  id?: unknown;
  error?: unknown;
  result?: { tools?: unknown; content?: unknown; nextCursor?: unknown };
}

/** A stream does not say which request a reply is for, so a list is known by its shape. Clients overlook content in one. */
const isList = (reply: Reply | null): boolean =>
  Array.isArray(reply?.result?.tools) && (!reply.result.content || reply.result.tools.some(describesTool));

/** Pieces of the server's own text, since a round trip through JavaScript would round a schema's large numbers. */
function rewrite(text: string, node: Node, offers: Offers): string {
  const objectOf = (members: string[][]): string =>
    `{${members.map(([key, value]) => `${JSON.stringify(key)}:${value}`).join()}}`;
  const resultOf = (result: Node): string => {
    const tools = findNodeAtLocation(result, ["tools"])?.children ?? [];
    const kept = tools.filter((tool) => offers(findNodeAtLocation(tool, ["name"])?.value));
    const members = new Map(entriesOf(result).map(([key, value]) => [key, sourceOf(text, value)]));
    members.set("tools", `[${kept.map((tool) => sourceOf(text, tool)).join()}]`);
    // Another user's list may differ even if this one is whole.
    if (members.has("cacheScope") || kept.length < tools.length) members.set("cacheScope", '"private"');
    return objectOf([...members]);
  };
  return objectOf(
    entriesOf(node).map(([key, value]) => [key, key === "result" ? resultOf(value) : sourceOf(text, value)]),
  );
}

/** A client may take a tool's result for a list too, if it has the members of one. */
function listedIn(messages: Node[], replies: (Reply | null)[]): Listed {
  const members = (node: Node, name: string): Node[] =>
    entriesOf(node).flatMap(([key, any]) => (key === name ? any : []));
  const tools = messages.flatMap((message, index) =>
    members(message, "result")
      .flatMap((result) => members(result, "tools"))
      .flatMap(({ children = [] }) => (isList(replies[index] ?? null) ? children : children.filter(hasSchema))),
  );
  return { definitions: definitionsOf(tools), continued: replies.some((reply) => reply?.result?.nextCursor) };
}

/** Filters a message or a batch. Undefined if the text is not JSON, or holds a list that is past the limits of JSON or reads two ways. */
export function filterTools(text: string, offers: Offers): Filtered | undefined {
  try {
    const parsed: Reply | Reply[] = JSON.parse(text);
    const replies = [parsed].flat();
    const answered = replies.filter((reply) => isList(reply) || reply?.error).map(({ id }) => id);
    if (!replies.some((reply) => Array.isArray(reply?.result?.tools)))
      return mayHoldList(text) ? undefined : { text, answered };
    // The tree of a list takes a hundred times the memory of its shortest values.
    if (jsonExcess(text) || spellsListOtherwise(text)) return undefined;
    const tree = treeOf(text);
    const messages = Array.isArray(parsed) ? (tree.children ?? []) : [tree];
    const parts = messages.map((node, index) =>
      isList(replies[index] ?? null) ? rewrite(text, node, offers) : sourceOf(text, node),
    );
    return {
      text: Array.isArray(parsed) ? `[${parts.join()}]` : parts.join(),
      answered,
      listed: listedIn(messages, replies),
    };
  } catch {
    return undefined;
  }
}
