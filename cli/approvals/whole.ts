// All of a request: its card, what that cuts or only names, and its files.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Approval } from "../../lib/approvals/approval.ts";
import { type Contents, contentsOf } from "../../lib/cards/contents.ts";
import { type CarriedFile, safeName } from "../../lib/cards/files.ts";
import { card, shortId } from "./card.ts";

async function read(approval: Approval): Promise<Contents> {
  const { content = "", encoding, truncated } = approval.request.body ?? {};
  return truncated ? { parts: [], notes: [] } : contentsOf(approval, Buffer.from(content, encoding));
}

const filesOf = ({ parts }: Contents): CarriedFile[] =>
  parts.flatMap(({ fields }) => fields.flatMap(({ file }) => file ?? []));

/** Takes an approval with its whole body. */
export async function wholeCard(approval: Approval, run?: string): Promise<string> {
  const contents = await read(approval);
  const { sections, notes } = approval.card;
  const saving =
    filesOf(contents).length > 0 ? [`To save its files: approvals show ${shortId(approval)} --save DIR`] : [];
  const all = { sections: [...sections, ...contents.parts], notes: [...notes, ...contents.notes, ...saving] };
  return card({ ...approval, card: { ...approval.card, ...all } }, { full: true, run });
}

/** Returns the paths. It replaces no file. */
export async function saveFiles(approval: Approval, folder: string): Promise<string[]> {
  if (approval.request.body?.truncated) throw new Error("Only the start of this body was kept after the decision.");
  const files = filesOf(await read(approval));
  if (files.length === 0) throw new Error("This request has no files.");
  await mkdir(folder, { recursive: true });
  const paths: string[] = [];
  for (const [index, file] of files.entries()) {
    const path = join(folder, `${shortId(approval)}-${index + 1}-${safeName(file)}`);
    await writeFile(path, file.bytes, { flag: "wx", mode: 0o600 });
    paths.push(path);
  }
  return paths;
}
