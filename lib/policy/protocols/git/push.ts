// The commands that come before the pack in a push: gitprotocol-pack(5), "Reference Update Request".
// Servers differ in what else they accept, so only what git itself sends is read, and the rest is refused.
import { isUtf8 } from "node:buffer";

export const MAX_PUSH_REFS = 4096;
export const MAX_COMMAND_BYTES = 1024 * 1024;
const MAX_PACKET_BYTES = 65520;

export interface RefUpdate {
  /** The whole name, such as refs/heads/main. */
  ref: string;
  old: string;
  new: string;
  delete: boolean;
}

export interface Push {
  /** None in the probe that git sends before a large push. */
  updates: RefUpdate[];
  /** From --push-option. GitLab opens and merges requests by them. */
  options: string[];
  capabilities: string[];
}

class Unreadable extends Error {}

/** Yields how many bytes it needs next, and is given fewer only at the body's end. */
type Parser<Result> = Generator<number, Result, Buffer>;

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
  return { ref, old: old.toLowerCase(), new: next.toLowerCase(), delete: /^0+$/.test(next) };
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

function* parsePush(): Parser<Push> {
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
  const next = (yield 4).toString("latin1");
  if (next === "" || (next === "PACK" && push.updates.length > 0)) return push;
  throw new Unreadable("the commands of its push are followed by something other than a pack");
}

/**
 * Takes a body chunk by chunk, and nothing at its end. It answers, with the push or with what is wrong, as soon as
 * it has seen the start of the pack.
 */
export function pushReader(): (chunk?: Buffer) => Push | string | undefined {
  const parser = parsePush();
  let step = parser.next();
  let chunks: Buffer[] = [];
  let length = 0;
  let taken = 0;
  return (chunk) => {
    if (chunk) chunks.push(chunk);
    length += chunk?.length ?? 0;
    try {
      while (!step.done && (length >= step.value || !chunk)) {
        taken += step.value;
        if (taken > MAX_COMMAND_BYTES) return `its push has more than ${MAX_COMMAND_BYTES / 2 ** 20} MiB of commands`;
        const bytes = chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
        const rest = bytes.subarray(step.value);
        [chunks, length] = [[rest], rest.length];
        step = parser.next(bytes.subarray(0, step.value));
      }
    } catch (error) {
      if (error instanceof Unreadable) return error.message;
      throw error;
    }
    return step.done ? step.value : undefined;
  };
}

export function readPush(body: Buffer): Push | string {
  const read = pushReader();
  return read(body) ?? (read() as Push | string);
}

/** What an approval of a push shows and covers. The new ids fix the content, so the pack may be built anew. */
export function describePush({ updates, options }: Push): Buffer {
  const commands = updates.map((update) => `${update.old} ${update.new} ${update.ref}\n`);
  return Buffer.from([...commands, ...options.map((option) => `push-option ${JSON.stringify(option)}\n`)].join(""));
}

export function pktLine(content: string | Buffer): Buffer {
  const bytes = Buffer.from(content);
  return Buffer.concat([Buffer.from((bytes.length + 4).toString(16).padStart(4, "0")), bytes]);
}

/** The start of a push to these refs, for judging one offline. */
export function pushBody(updates: { ref: string; delete?: boolean }[]): Buffer {
  const lines = updates.map((any) => `${"1".repeat(40)} ${(any.delete ? "0" : "2").repeat(40)} ${any.ref}`);
  return Buffer.concat([...lines.map(pktLine), Buffer.from("0000")]);
}
