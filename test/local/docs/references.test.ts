// What the manual names must exist: pages, headings, commands, flags and scripts.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../../cli/program.ts";
import manifest from "../../../package.json" with { type: "json" };
import { ROOT } from "../../support/cli.ts";
import { PAGES, page } from "./pages.ts";

/** Flags of other programs that the prose mentions by themselves. */
const FOREIGN_FLAGS = ["--user-data-dir", "--network", "--cap-drop", "--privileged", "--max-semi-space-size"];

const program = createProgram();
const withSubcommands = (command) => [command, ...command.commands.flatMap(withSubcommands)];
const flagsOf = ({ options }) => ["--help", ...options.flatMap(({ short, long }) => [short, long])];

/** As GitHub makes them. */
const anchorsOf = ({ prose }) =>
  [...prose.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = ({ prose }) =>
  [...prose.replace(/`[^`]+`/g, "x").matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);

/** The spans, and the lines of the blocks that a shell would read. */
function commandLines({ blocks, spans }) {
  const lines = blocks.flatMap(({ language, code }) => {
    const all = code.replaceAll("\\\n", " ").split("\n");
    return language === "sh" ? all : all.flatMap((line) => /^\$ (.*)/.exec(line)?.[1] ?? []);
  });
  return [...lines, ...spans].map((line) => line.replace(/"[^"]*"|'[^']*'/g, "TEXT").replace(/ #.*/, ""));
}

/** The words of a command line that the program does not know. */
function unknownIn(words) {
  let command = program;
  while (command.commands.length > 0 && /^[a-z]/.test(words[0] ?? "")) {
    const name = words.shift();
    command = command.commands.find((any) => any.name() === name);
    if (!command) return [name];
  }
  const known = withSubcommands(command).flatMap(flagsOf);
  return words.flatMap((word) => /^\[?(--?[a-z][\w-]*)/.exec(word)?.[1] ?? []).filter((flag) => !known.includes(flag));
}

test.each(PAGES)("the links of $file lead somewhere", (from) => {
  const broken = linksOf(from).filter((link) => {
    const [path, anchor] = link.split("#");
    const file = path ? join(dirname(from.file), path) : from.file;
    return !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(page(file)).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test.each(PAGES)("the commands, flags and scripts of $file exist", (from) => {
  const lines = commandLines(from);
  // After a flag or a noun, as in `-n tidegate` and `helm install tidegate`, the word is a name.
  const calls = lines.flatMap((line) => [
    ...line.matchAll(/(?:^|[|&;(] *|(?:gate|agent|npx|--) )tidegate ((?:(?! -- | [|&;>]).)*)/g),
  ]);
  const everyFlag = [...withSubcommands(program).flatMap(flagsOf), ...FOREIGN_FLAGS];
  const ofOthers = lines
    .filter((line) => /^(npm|npx|node|hack|helm|kubectl)\b/.test(line))
    .join(" ")
    .split(/[ =]/);
  const flags = from.spans.flatMap((span) => /^--[a-z][\w-]*/.exec(span) ?? []);
  const scripts = lines.flatMap((line) => /npm run (?:-s )?([a-z][\w:-]*)/.exec(line)?.[1] ?? []);
  expect([
    ...calls.flatMap(([call, words]) => unknownIn(words.split(/ +/)).map((word) => `${word} in ${call}`)),
    ...flags.filter((flag) => !everyFlag.includes(flag) && !ofOthers.includes(flag)),
    ...scripts.filter((name) => !manifest.scripts[name]),
  ]).toEqual([]);
});

test("the index links to every page", () => {
  const links = linksOf(page("docs/README.md")).map((link) => join("docs", link.split("#")[0]));
  const linked = ["README.md", "docs/README.md", ...links];
  expect(PAGES.map(({ file }) => file).filter((file) => !linked.includes(file))).toEqual([]);
});

test("the architecture gives a reason for every dependency, and for no other", () => {
  const names = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies });
  const [section] = /^## Dependencies[\s\S]*?(?=^## |(?![\s\S]))/m.exec(page("docs/contributing/architecture.md").text);
  const listed = section.match(/^\| `[^|]*/gm).flatMap((cell) => cell.match(/[^`|, ]+/g));
  expect(new Set(listed)).toEqual(new Set(names.map((name) => name.replace(/^@types\/.*/, "@types/*"))));
});
