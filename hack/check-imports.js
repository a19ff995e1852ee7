// Checks the shape of the source: imports point down, never in a circle, and no folder grows too large to take in.
import { dirname, relative, resolve, sep } from "node:path";
import { Project } from "ts-morph";

const mayImport = {
  cli: ["operator", "dataplane", "lib", "crds"],
  operator: ["lib", "crds"],
  dataplane: ["lib", "crds"],
  lib: ["crds"],
  crds: [],
};
const MAX_FILES = 25;
// `isIP` is from node:net and `METHODS` from node:http, so those are not listed.
const IO = String.raw`^node:(fs|tls|https|http2|dns|child_process|timers)\b`;

/** What the files under a path may not import. */
const forbidden = {
  "lib/policy/": new RegExp(`${IO}|^lib/(store|bus|kube|approvals|pki)/`),
  "lib/store/": /^lib\/(?!(store|async|bus|metrics|refusals)\/)[^/]+\//,
  "dataplane/assess/": new RegExp(`${IO}|^lib/(store|bus|kube|pki)/`),
  "dataplane/gate/": /\/protocols\/[^/]+\//,
};

const project = new Project({ skipFileDependencyResolution: true });
const faults = [];
/** For each entry of a folder, the entries beside it that it imports from, each with one such import. */
const uses = new Map();
const sizes = new Map();

function noteUse(file, path, place) {
  const [from, to] = [file.split("/"), path.split("/")];
  const depth = from.findIndex((part, index) => part !== to[index]) + 1;
  const [user, used] = [from, to].map((parts) => parts.slice(0, depth).join("/"));
  uses.set(user, (uses.get(user) ?? new Map()).set(used, `${place} imports ${path}`));
}

for (const source of project.addSourceFilesAtPaths(Object.keys(mayImport).map((top) => `${top}/**/*.{ts,cts,tsx}`))) {
  const file = relative(".", source.getFilePath()).replaceAll(sep, "/");
  const [from] = file.split("/");
  sizes.set(dirname(file), (sizes.get(dirname(file)) ?? 0) + 1);
  for (const literal of source.getImportStringLiterals()) {
    const specifier = literal.getLiteralText();
    const local = specifier.startsWith(".");
    const path = local ? relative(".", resolve(dirname(file), specifier)).replaceAll(sep, "/") : specifier;
    const [to] = path.split("/");
    const place = `${file}:${literal.getStartLineNumber()}`;
    if (local) noteUse(file, path, place);
    if (local && to !== from && !mayImport[from].includes(to)) faults.push(`${place}: ${from}/ may not import ${to}/`);
    for (const [under, pattern] of Object.entries(forbidden))
      if (file.startsWith(under) && pattern.test(path)) faults.push(`${place}: ${under} may not import ${path}`);
  }
}

const done = new Set();
function findCircles(entry, trail) {
  if (done.has(entry)) return;
  const start = trail.findIndex((step) => step.entry === entry);
  if (start >= 0) {
    faults.push([`${entry} is in a circle:`, ...trail.slice(start).map(({ why }) => why)].join("\n  "));
    return;
  }
  for (const [used, why] of uses.get(entry) ?? []) findCircles(used, [...trail, { entry, why }]);
  done.add(entry);
}
for (const entry of uses.keys()) findCircles(entry, []);
for (const [folder, size] of sizes)
  if (size > MAX_FILES) faults.push(`${folder}/ has ${size} files, over ${MAX_FILES}`);

console.log(faults.join("\n") || `Imports point down in all ${project.getSourceFiles().length} source files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
