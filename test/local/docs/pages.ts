// The manual's pages, taken apart.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../support/cli.ts";

const FENCE = /^( *)```(\w*).*\n([\s\S]*?)^ *```$/gm;

function pageOf(file) {
  const text = readFileSync(join(ROOT, file), "utf8");
  const blocks = [...text.matchAll(FENCE)].map(({ 1: indent, 2: language, 3: code, index }) => ({
    place: `${file}:${text.slice(0, index).split("\n").length}`,
    language,
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
  const prose = text.replace(FENCE, "");
  const spans = [...prose.matchAll(/`([^`]+)`/g)].map(([, span]) => span.replace(/\s+/g, " "));
  return { file, text, blocks, prose, spans };
}

export const PAGES = ["", "docs/"]
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: folder !== "" }).map((name) => folder + name))
  .filter((file) => /^docs\/.*\.md$|^(README|CONTRIBUTING|CHANGELOG)\.md$/.test(file))
  .map(pageOf);

export const page = (file) => PAGES.find((any) => any.file === file);
