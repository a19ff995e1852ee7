// The page of limits, from tags in the doc comments of the constants that set them.
//   @limit SECTION :: what is limited :: its value :: what happens past it     is a row
//   @limit SECTION :: text                                                     is a paragraph below the rows
// {NAME} and {NAME.key} stand for a constant of the same file, and {sizes.key} for what `sizesFor` gives by default.
// A name that has BYTES or MS in it is written in that unit, and {NAME bytes} asks for one: bytes, ms, percent or count.

import { readdirSync, readFileSync } from "node:fs";
import { Node, Project, type SourceFile, SyntaxKind } from "ts-morph";
import { HELD, type Held, sizesFor } from "../../dataplane/limits/sizes.ts";
import { RATE_LIMITED } from "../../lib/refusals/failure-details.ts";

const SECTIONS = {
  shared: "What sandboxes share",
  memory: "Bytes in memory",
  workers: "Large messages",
  dns: "DNS",
  connections: "Connections",
  requests: "Requests",
  approvals: "Approvals and records",
  configuration: "Configuration",
  operator: "The operator",
  api: "The API and console",
};

const SIZES = sizesFor({ descriptors: Number.POSITIVE_INFINITY });

const UNITS: Record<string, Record<string, number>> = {
  bytes: { MiB: 2 ** 20, KiB: 1024, bytes: 1 },
  ms: { h: 3_600_000, min: 60_000, s: 1000, ms: 1 },
};

function written(amount: number, unit = ""): string {
  if (unit === "percent") return `${amount * 100}%`;
  const [name, size] = Object.entries(UNITS[unit] ?? {}).find(([, size]) => amount % size === 0) ?? ["", 1];
  return `${(amount / size).toLocaleString("en-US")} ${name}`.trim();
}

const constantIn = (source: SourceFile, name: string): Node =>
  source.getVariableDeclarationOrThrow(name).getInitializerOrThrow();

/** Most constants are not exported, so they are read from their source. */
function evaluate(node: Node, [key, ...keys]: string[] = []): number {
  if (Node.isNumericLiteral(node)) return node.getLiteralValue();
  if (Node.isIdentifier(node)) return evaluate(constantIn(node.getSourceFile(), node.getText()));
  if (Node.isObjectLiteralExpression(node)) {
    const property = node.getPropertyOrThrow(key ?? "").asKindOrThrow(SyntaxKind.PropertyAssignment);
    return evaluate(property.getInitializerOrThrow(), keys);
  }
  if (Node.isBinaryExpression(node)) {
    const [left, right] = [evaluate(node.getLeft()), evaluate(node.getRight())];
    const result = { "*": left * right, "**": left ** right }[node.getOperatorToken().getText()];
    if (result !== undefined) return result;
  }
  throw new Error(`@limit cannot evaluate ${node.getText()} in ${node.getSourceFile().getFilePath()}`);
}

const filled = (text: string, source: SourceFile): string =>
  text.replace(/\{(\w+)((?:\.(?:\w+|"[^"]+"))*)(?: (\w+))?\}/g, (_, name: string, path: string, unit?: string) => {
    const keys = path.split(".").slice(1);
    const amount = name === "sizes" ? SIZES[keys[0] as "bodyMs"] : evaluate(constantIn(source, name), keys);
    const byName = /BYTES|[bB]ytes|(?<=_)MS\b|Ms\b/.exec(name + path)?.[0].toLowerCase();
    return written(amount, unit ?? byName);
  });

function readTags(): string[][] {
  const project = new Project({ skipFileDependencyResolution: true });
  return ["dataplane", "lib", "operator", "cli"]
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true })
        .map((name) => `${folder}/${name}`)
        .sort(),
    )
    .filter((file) => file.endsWith(".ts") && readFileSync(file, "utf8").includes("@limit "))
    .flatMap((file) => project.addSourceFileAtPath(file).getDescendantsOfKind(SyntaxKind.JSDocTag))
    .filter((tag) => tag.getTagName() === "limit")
    .map((tag) => {
      const cells = filled((tag.getCommentText() ?? "").replace(/\s+/g, " "), tag.getSourceFile()).split(" :: ");
      if (Object.hasOwn(SECTIONS, cells[0] ?? "") && [2, 4].includes(cells.length)) return cells;
      throw new Error(`a @limit in ${tag.getSourceFile().getFilePath()} has no known section, or the wrong cells`);
    });
}

const tableOf = (head: string[], rows: string[][]): string[] =>
  rows.length > 0 ? [...[head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`), ""] : [];

function sharedTable(): string[] {
  const rows = (Object.keys(HELD) as Held[]).map((name) => {
    const { sandbox, process } = SIZES[name];
    const grows = sizesFor({ descriptors: Number.POSITIVE_INFINITY, memoryBytes: 2 ** 32 })[name].process > process;
    const unit = name.endsWith("bytes") ? "bytes" : "";
    return [`\`${name}\``, written(sandbox, unit), written(process, unit), grows ? "Yes" : "No", RATE_LIMITED[name][0]];
  });
  return tableOf(["`detail`", "A sandbox", "A replica", "Grows with memory", "Meaning"], rows);
}

export function limitReference(): string {
  const tags = readTags();
  const sections = Object.entries(SECTIONS).flatMap(([section, title]) => {
    const own = tags.filter(([name]) => name === section).map((cells) => cells.slice(1));
    return [
      `## ${title}\n`,
      ...(section === "shared" ? sharedTable() : []),
      ...tableOf(
        ["Limit", "Value", "Past it"],
        own.filter((cells) => cells.length > 1),
      ),
      ...own.filter((cells) => cells.length === 1).map(([text]) => `${text}\n`),
    ];
  });
  return [
    "<!-- Generated by `npm run generate` from the constants with a @limit tag. -->\n\n# Limits\n",
    "Unless a row says otherwise, a limit is fixed and counts on each replica by itself. A response, and a body that the",
    "gate need not read, have no limit in size or time. [Resources](resources.md) has the limits of the manifests' fields.\n",
    ...sections,
  ].join("\n");
}
