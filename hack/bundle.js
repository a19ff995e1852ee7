// Bundles the source with the libraries that it uses. Finding and reading their thousands of files was most of a
// command's time, and what Tidegate does not use of them was most of an install.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { isAbsolute, resolve } from "node:path";
import { build } from "rolldown";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const named = [...Object.values(manifest.bin), ...Object.values(manifest.imports)];
const INSIDE = "cli/contain/inside";

/** Each program that package.json names in dist/ has its source at the same place outside it. */
function entries(extension) {
  const names = named.flatMap((path) => new RegExp(`dist/([^*]*)\\.${extension}$`).exec(path)?.[1] ?? []);
  return Object.fromEntries(names.map((name) => [name, `${name}.${extension.replace("js", "ts")}`]));
}

/** Modules that have no file, by the path at which they pretend to be. */
const virtual = (modules) => ({
  name: "virtual",
  resolveId: { filter: { id: /\.virtual\.cjs$/ }, handler: (id) => id },
  load: { filter: { id: /\.virtual\.cjs$/ }, handler: (id) => modules[id] },
});

/**
 * An import of one of Node's modules reads all its exports, also those that are loaded only when they are asked for.
 * So `node:http` would bring in undici, and `node:tls` the roots. This reads only those that are named.
 */
const requiredBuiltins = {
  name: "required-builtins",
  renderChunk(code) {
    const imports = this.parse(code).body.filter(
      (node) => node.type === "ImportDeclaration" && isBuiltin(node.source.value),
    );
    return imports.reduceRight((text, { start, end, source, specifiers }) => {
      const exports = `process.getBuiltinModule(${source.raw})`;
      const bindings = specifiers.map(({ local, imported }) => {
        const whole = !imported || imported.name === "default";
        return `var ${local.name} = ${exports}${whole ? "" : `.${imported.name}`};`;
      });
      return text.slice(0, start) + bindings.join(" ") + text.slice(end);
    }, code);
  },
};

/**
 * Each of these is one chunk, with all that it imports and no earlier one has. Left alone, the bundler makes a chunk
 * for each set of programs that share a module, and Node takes longer to find a small file than to load it.
 * Whoever needs one module of a layer loads all of it, so the larger libraries are in none.
 */
const LAYERS = {
  // What loads before the code cache is on.
  start: ["cli/code-cache", "lib/terminal-text"],
  basics: [
    "lib/destination/parent",
    "lib/policy/match/url-pattern",
    "lib/sandbox/sandbox",
    "lib/memoize",
    "lib/async/read-up-to",
    "lib/approvals/approval",
    "lib/audit/record",
    "lib/sandbox/wiring",
    "lib/kube/pod",
    "lib/pki/key-type",
  ],
  pod: ["cli/commands/pod"],
  program: ["cli/program"],
};

const groups = Object.entries(LAYERS).map(([name, roots]) => {
  const ids = roots.map((root) => resolve(`${root}.ts`));
  return { name, test: (id) => ids.includes(id) };
});

const bundle = (format, extension, input, { output, ...options }) =>
  build({
    input,
    platform: "node",
    // The `main` of jsonc-parser requires its parts by a name that no bundler can follow.
    // node-fetch loads its stand-in for Node's URL even where it is not needed, and that prints a deprecation warning.
    // yaml's build for Node asks the environment, for every token, whether to print it.
    resolve: {
      mainFields: ["module", "main"],
      alias: { "whatwg-url": "node:url", yaml: resolve("node_modules/yaml/browser/index.js") },
    },
    // PGlite finds its WebAssembly beside its code. The others are optional add-ons, which nobody installs.
    external: [/^#/, /^@electric-sql\/pglite$/, /^(pg-native|cpu-features|bufferutil|utf-8-validate)$/, /\.node$/],
    checks: { eval: false, pluginTimings: false },
    onLog: (level, log, print) => print(level === "warn" ? "error" : level, log),
    ...options,
    output: {
      dir: "dist",
      format,
      entryFileNames: `[name].${extension}`,
      chunkFileNames: `chunks/[name]-[hash].${extension}`,
      comments: false,
      // V8 keeps a source that has one other character at two bytes for each.
      minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
      ...output,
    },
  });

/** Returns the paths of the modules that have gone into the programs. */
export async function bundlePrograms() {
  const isLibrary = (id) => !id.startsWith(".") && !isAbsolute(id);
  for (const name of ["hack/generate/main", "hack/validators"])
    await bundle("esm", "js", { [name]: `${name}.ts` }, { external: isLibrary });
  const [inputs, modules] = [entries("cjs"), {}];
  for (const [name, code] of Object.entries((await import("../dist/hack/validators.js")).validators())) {
    const path = resolve(`cli/manifests/${name}.virtual.cjs`);
    inputs[`cli/manifests/validators/${name}`] = path;
    modules[path] = code;
  }
  // Every `run` starts this one, without a code cache, so it takes only the lines that it uses.
  const { [INSIDE]: inside, ...programs } = entries("js");
  const built = [
    await bundle("esm", "js", { [INSIDE]: inside }, { plugins: [requiredBuiltins] }),
    await bundle("esm", "js", programs, { plugins: [requiredBuiltins], output: { codeSplitting: { groups } } }),
    await bundle("cjs", "cjs", inputs, { plugins: [virtual(modules)] }),
  ];
  return built.flatMap(({ output }) => output).flatMap(({ moduleIds = [] }) => moduleIds);
}

/** Names each bundled package, with its version and licence. */
export function writeNotices(modules) {
  const folders = new Set(modules.flatMap((id) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(id)?.[0] ?? []));
  const notices = [...folders].map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
    return [`== ${name} ${version}${license ? ` (${license})` : ""}`, ...texts].join("\n\n");
  });
  writeFileSync("dist/NOTICES", `${[...new Set(notices)].sort().join("\n\n\n")}\n`);
}
