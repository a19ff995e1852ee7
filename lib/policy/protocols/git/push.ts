// The commands that come before the pack in a push: gitprotocol-pack(5), "Reference Update Request".
// Servers differ in what else they accept, so only what git itself sends is read, and the rest is refused.
import { isUtf8 } from "node:buffer";
import type { History } from "./ancestry.ts";
import { historyOf, MAX_VISITS } from "./ancestry.ts";
import type { Parser } from "./pack.ts";
import { parseCommits } from "./pack.ts";
import { isZeroId, pktLine } from "./pkt-line.ts";

/** @limit requests :: A push :: {MAX_PUSH_REFS} refs, {MAX_COMMAND_BYTES} of commands :: 400 `bad_push` */
export const MAX_PUSH_REFS = 4096;
export const MAX_COMMAND_BYTES = 1024 * 1024;
const MAX_PACKET_BYTES = 65520;

export interface RefUpdate {
  /** The whole name, such as refs/heads/main. */
  ref: string;
  old: string;
  new: string;
  delete: boolean;
  /** Absent if there is no pack. */
  history?: History;
}

export interface Push {
  /** None in the probe that git sends before a large push. */
  updates: RefUpdate[];
  /** From --push-option. GitLab opens and merges requests by them. */
  options: string[];
  capabilities: string[];
  /** Set if the pack may hold more commits than were read. */
  partial?: boolean;
}

class Unreadable extends Error {}

/** A pkt-line's text, or undefined for a flush. */
function* packet(): Parser<string | undefined> {
  const prefix = (yield 4).toString("latin1");
  if (prefix === "0000") return undefined;
  const length = /^[0-9a-f]{4}$/i.test(prefix) ? Number.parseInt(prefix, 16) : 0;
  if (length < 4 || length > MAX_PACKET_BYTES) throw new Unreadable("its body is not a git push");
  const line = yield length - 4;
  if (line.length < length - 4) throw new Unreadable("its push ends in the middle of a command");
  if (!isUtf8(line)) throw new Unreadable("a command of its push is not UTF-8");
  return line.toString();
}

const ID = "[0-9a-fA-F]{40}(?:[0-9a-fA-F]{24})?";
const COMMAND = new RegExp(`^(${ID}) (${ID}) (.+)$`, "s");
const SHALLOW = new RegExp(`^shallow ${ID}\n?$`);
const chomp = (line: string): string => line.replace(/\n$/, "");

/** git-check-ref-format(1). A name outside it might be another ref to a server that tidies names. */
export function isRefName(name: string): boolean {
  return name.startsWith("refs/") && !/[\0- \x7f~^:?*[\\]|\.\.|@\{|\/[/.]|\.lock(\/|$)|[/.]$/.test(name);
}

function updateOf(line: string): RefUpdate {
  const [, old = "", next = "", ref = ""] = COMMAND.exec(line) ?? [];
  if (!ref || old.length !== next.length) throw new Unreadable("a command of its push is not two ids and a ref");
  if (!isRefName(ref)) throw new Unreadable("its push names a ref that is not a valid, whole name under refs/");
  return { ref, old: old.toLowerCase(), new: next.toLowerCase(), delete: isZeroId(next) };
}

/** A signed push has its commands between the certificate's header and its signature. */
function* certificate(): Parser<RefUpdate[]> {
  const lines: string[] = [];
  for (let line = yield* packet(); line !== "push-cert-end\n"; line = yield* packet()) {
    if (!line || !/^[^\n\0]*\n$/.test(line)) throw new Unreadable("its push certificate is not one line a packet");
    lines.push(chomp(line));
  }
  const start = lines.indexOf("") + 1;
  const end = lines.findIndex((line) => line.startsWith("-----BEGIN "));
  const others = [...lines.slice(0, start), ...lines.slice(end)];
  if (start < 2 || end < start || others.some((line) => COMMAND.test(line))) {
    throw new Unreadable("its push certificate is not a header, commands and a signature");
  }
  return lines.slice(start, end).map(updateOf);
}

/** Enough for a card, where every ref is new and so there is nothing to prove. */
const COMMITS_TO_SHOW = 1000;

function* parseCommands(): Parser<Push> {
  const push: Push = { updates: [], options: [], capabilities: [] };
  let line = yield* packet();
  while (line !== undefined && SHALLOW.test(line)) line = yield* packet();
  if (line !== undefined) {
    const [first = "", capabilities = "", extra] = chomp(line).split("\0");
    if (extra !== undefined) throw new Unreadable("its push has two lists of capabilities");
    push.capabilities = capabilities.split(/\s/).filter(Boolean);
    push.updates = first === "push-cert" ? yield* certificate() : [updateOf(first)];
    for (line = yield* packet(); line !== undefined; line = yield* packet()) {
      if (!SHALLOW.test(line)) push.updates.push(updateOf(chomp(line)));
    }
  }
  if (push.updates.length > MAX_PUSH_REFS) throw new Unreadable(`it pushes more than ${MAX_PUSH_REFS} refs at once`);
  if (push.capabilities.some((name) => /^push-options(=|$)/.test(name))) {
    for (line = yield* packet(); line !== undefined; line = yield* packet()) push.options.push(chomp(line));
  }
  return push;
}

function* bounded<Result>(parser: Parser<Result>): Parser<Result> {
  for (let step = parser.next(), taken = 0; ; step = parser.next(yield step.value)) {
    if (step.done) return step.value;
    taken += step.value;
    if (taken > MAX_COMMAND_BYTES)
      throw new Unreadable(`its push has more than ${MAX_COMMAND_BYTES / 2 ** 20} MiB of commands`);
  }
}

function* parsePush(hold: (bytes: number) => boolean): Parser<Push> {
  const push = yield* bounded(parseCommands());
  const next = (yield 4).toString("latin1");
  const [first] = push.updates;
  if (next === "") return push;
  if (next !== "PACK" || !first)
    throw new Unreadable("the commands of its push are followed by something other than a pack");
  const moves = push.updates.some((update) => !update.delete && !isZeroId(update.old));
  const commits = yield* parseCommits(first.old.length, moves ? Number.POSITIVE_INFINITY : COMMITS_TO_SHOW, hold);
  const visits = { left: MAX_VISITS };
  for (const update of push.updates) {
    if (!update.delete) update.history = historyOf(update.old, update.new, commits, visits);
    yield 0;
  }
  return { ...push, partial: commits.size === COMMITS_TO_SHOW };
}

export type Steps = Generator<void, Push | string | undefined>;

/**
 * Takes a body chunk by chunk, and nothing at its end. It answers, with the push or with what is wrong, as soon as
 * it has seen the commits of the pack. `hold` is told of the memory that they take, and says whether there is room.
 * A few bytes can complete megabytes of work, so that is done in steps, of at most one object or ref.
 */
export function pushReader(hold = (_bytes: number): boolean => true): (chunk?: Buffer) => Steps {
  const parser = parsePush(hold);
  let step = parser.next();
  let bytes: Buffer = Buffer.alloc(0);
  let at = 0;
  const waiting: Buffer[] = [];
  let unread = 0;
  return function* (chunk) {
    if (chunk) waiting.push(chunk);
    unread += chunk?.length ?? 0;
    try {
      while (!step.done && (unread >= step.value || !chunk)) {
        if (at + step.value > bytes.length && waiting.length > 0)
          [bytes, at] = [Buffer.concat([bytes.subarray(at), ...waiting.splice(0)]), 0];
        const end = Math.min(at + step.value, bytes.length);
        const piece = bytes.subarray(at, end);
        [unread, at] = [unread - (end - at), end];
        step = parser.next(piece);
        yield;
      }
    } catch (error) {
      if (error instanceof Unreadable) return error.message;
      throw error;
    }
    return step.done ? step.value : undefined;
  };
}

export function atOnce(steps: Steps): Push | string | undefined {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

export function readPush(body: Buffer): Push | string {
  const read = pushReader();
  return atOnce(read(body)) ?? (atOnce(read()) as Push | string);
}

/** What an approval of a push shows and covers. The new ids fix the content, so the pack may be built anew. */
export function describePush({ updates, options }: Push): Buffer {
  const commands = updates.map((update) => `${update.old} ${update.new} ${update.ref}\n`);
  return Buffer.from([...commands, ...options.map((option) => `push-option ${JSON.stringify(option)}\n`)].join(""));
}

/** The start of a push to these refs, for judging one offline. One that is not forced makes a new ref. */
export function pushBody(updates: { ref: string; delete?: boolean; force?: boolean }[]): Buffer {
  const idOf = (exists: boolean | undefined, digit: string): string => (exists ? digit : "0").repeat(40);
  const lines = updates.map((any) => `${idOf(any.delete || any.force, "1")} ${idOf(!any.delete, "2")} ${any.ref}`);
  return Buffer.concat([...lines.map(pktLine), Buffer.from("0000")]);
}
