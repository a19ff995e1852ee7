// The tarball, installed outside the checkout with none of the development dependencies.
import { execFile } from "node:child_process";
import { copyFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { ORDER, startShop } from "../local/local/shop.ts";
import { folderWith, ROOT } from "../support/cli.ts";

const run = async (command, args, options) => (await promisify(execFile)(command, args, options)).stdout;

test("from `npm pack`, demo and run work, and the console is served", { timeout: 600_000 }, async () => {
  const cwd = folderWith({ "package.json": "{}" });
  const packing = ["pack", "--json", "--ignore-scripts", "--pack-destination", cwd];
  const [{ filename, files }] = JSON.parse(await run("npm", packing, { cwd: ROOT }));
  const shipped =
    /^(dist\/(cli|operator|dataplane|lib|chunks)\/.*\.(c?js|json|html|css|svg)$|dist\/(empty-|NOTICES$)|(charts|examples|docs)\/|[A-Z]+(\.md)?$|package.json$)/;
  expect(files.map(({ path }) => path).filter((path) => !shipped.test(path))).toEqual([]);
  expect(files.map(({ path }) => `./${path}`)).toEqual(
    expect.arrayContaining(Object.values(manifest.imports).map((path) => path.replace("*", "ExternalApp"))),
  );

  // npm keeps of a lock file only what the tarball needs, and its cache has those versions.
  copyFileSync(join(ROOT, "package-lock.json"), join(cwd, "package-lock.json"));
  const flags = ["--prefer-offline", "--engine-strict", "--ignore-scripts", "--no-audit", "--no-fund"];
  await run("npm", ["install", ...flags, `./${filename}`], { cwd });
  // It would have no effect on the installed package.
  expect(manifest).not.toHaveProperty("overrides");

  const { args, env, shop } = await startShop();
  const PATH = [join(cwd, "node_modules/.bin"), dirname(process.execPath), process.env.PATH].join(":");
  const tidegate = (...words) => run("tidegate", words, { cwd, env: { ...env, PATH } });
  expect(await tidegate("--version")).toBe(`${manifest.version}\n`);
  const printing = { cwd, env: { PATH, HOME: cwd, OPENAI_API_KEY: "key" } };
  expect(await run("tidegate", ["run", "--print", "codex"], printing)).toContain("provider: openai");
  // With no terminal the demo approves by script, whatever the user's proxy settings.
  const HOME = folderWith({ ".curlrc": "noproxy = *\n" });
  const tour = await run("tidegate", ["demo"], { cwd, env: { PATH, HOME, NO_PROXY: "*" } });
  expect(tour.match(/✓/g)).toHaveLength(8);
  expect(tour.replace(/\s+/g, " ")).toMatch(/403 destination_blocked: .* now that this agent read Gmail at \d\d:\d\d/);
  expect(tour).toContain("the demo approves through the API");

  const script = `const { api } = JSON.parse(fs.readFileSync("state/ready.json"));
    fetch("${ORDER}").then((reply) => reply.text()).then(console.log);
    http.get(api, { agent: new http.Agent() }, (page) => console.log(page.resume().headers["content-type"]));`;
  const output = await tidegate(
    "run",
    "--no-sandbox",
    ...args,
    "--state",
    "state",
    "--api-listen",
    ":0",
    "--",
    "node",
    "-e",
    script,
  );
  expect(output).toContain("Tide clock");
  expect(output).toContain("text/html");
  const contained = { cwd, env: { ...env, PATH, HOME } };
  expect(await run("tidegate", ["run", ...args, "--", "curl", "-s", ORDER], contained)).toContain("Tide clock");
  expect(shop.done).toHaveLength(2);
});
