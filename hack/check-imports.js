// Fails when a source file imports from a folder that is not below its own.
import { dirname, relative, resolve, sep } from "node:path";
import { Project } from "ts-morph";

const mayImport = {
  cli: ["operator", "dataplane", "lib", "crds"],
  operator: ["lib", "crds"],
  dataplane: ["lib", "crds"],
  lib: ["crds"],
  crds: [],
};
// The policy library is pure, so that `check`, the operator and the data plane cannot disagree. It needs node:net for isIP.
const impure = /^node:(fs|tls|http|https|http2|dns|child_process)\b|^lib\/(store|bus|kube|approvals|pki)\//;

const project = new Project({ skipFileDependencyResolution: true });
const faults = [];
for (const source of project.addSourceFilesAtPaths(Object.keys(mayImport).map((top) => `${top}/**/*.{ts,cts,tsx}`))) {
  const file = relative(".", source.getFilePath()).replaceAll(sep, "/");
  const [from] = file.split("/");
  for (const literal of source.getImportStringLiterals()) {
    const specifier = literal.getLiteralText();
    const local = specifier.startsWith(".");
    const path = local ? relative(".", resolve(dirname(file), specifier)).replaceAll(sep, "/") : specifier;
    const [to] = path.split("/");
    const place = `${file}:${literal.getStartLineNumber()}`;
    if (local && to !== from && !mayImport[from].includes(to)) faults.push(`${place}: ${from}/ may not import ${to}/`);
    if (file.startsWith("lib/policy/") && impure.test(path)) faults.push(`${place}: lib/policy may not import ${path}`);
  }
}
console.log(faults.join("\n") || `Imports point down in all ${project.getSourceFiles().length} source files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
