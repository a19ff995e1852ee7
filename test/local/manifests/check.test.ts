import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, ROOT, tidegate } from "../../support/cli.ts";

const SHOP = readFileSync(join(ROOT, "examples/local/shop.yaml"), "utf8");
const CRM = readFileSync(join(ROOT, "examples/local/crm.yaml"), "utf8");
const lineOf = (text, part) => text.slice(0, text.indexOf(part)).split("\n").length;

async function check(cwd, args = ["-f", "."], input) {
  const { status, stdout } = await tidegate(["check", "--json", ...args], { cwd, input });
  return { status, ...JSON.parse(stdout) };
}

test("the examples pass, with a warning for each missing Secret", async () => {
  const { status, stdout } = await tidegate(["check", "-f", "examples/local"], { cwd: ROOT });
  expect(stdout.split("\n")).toEqual([
    expect.stringMatching(/^examples\/local\/crm.yaml:11: warning: MCPServer default\/crm: spec.credentials.*Secret/),
    expect.stringMatching(/^examples\/local\/shop.yaml:11: warning: ExternalApp default\/shop: /),
    "Read 4 resources in 2 files: 0 errors, 2 warnings.",
    "",
  ]);
  expect(status).toBe(0);
});

test.each([
  ["action: orders.read,", "action: orders.raed,", "spec.rules[0].action", "orders.read"],
  ["body.amount <= 20", "body.amount <=", "spec.rules[1].when", ""],
  ["https://api.shop.test/v1/*", "https://*.shop.test/v1/*", "spec.urls[0]", "host"],
])("what the compiler finds in %s has its line", async (good, bad, field, advice) => {
  const { status, ok, problems } = await check(folderWith({ "shop.yaml": SHOP.replace(good, bad) }));
  expect(problems).toContainEqual(
    expect.objectContaining({
      severity: "error",
      file: "shop.yaml",
      line: lineOf(SHOP, good),
      field,
      message: expect.stringContaining(advice),
    }),
  );
  expect([status, ok]).toEqual([1, false]);
});

test("files, folders and standard input add up, and a file named twice counts once", async () => {
  const folder = folderWith({ "deep/er/shop.YML": SHOP });
  const { resources } = await check(folder, ["-n", "a", "-f", "deep", "./deep/er/shop.YML", "-f", "-"], CRM);
  expect(resources).toEqual([
    "ExternalApp a/shop",
    "GatedActionPolicy a/shop",
    "MCPServer a/crm",
    "GatedActionPolicy a/crm",
  ]);
});

test("a ConfigMap mount, editors' files, other programs' files and a link to a parent do no harm", async () => {
  const folder = folderWith({
    "..2030_01_01/shop.yaml": SHOP,
    "shop.yaml~": SHOP,
    "shop.yaml.bak": SHOP,
    "#shop.yaml#": SHOP,
    "._shop.yaml": Buffer.from([0, 5, 0xff]),
    "package.json": '{"name": "agent"}',
    "node_modules/x/bad.json": "{",
  });
  symlinkSync("..2030_01_01", join(folder, "..data"));
  symlinkSync("..data/shop.yaml", join(folder, "shop.yaml"));
  symlinkSync("nobody@nowhere", join(folder, ".#shop.yaml"));
  symlinkSync(".", join(folder, "again"));
  expect(await check(folder)).toMatchObject({ status: 0, resources: { length: 2 } });
});

test("a resource in two files is an error that names both", async () => {
  const { problems } = await check(folderWith({ "a.yaml": CRM, "b.yaml": CRM }));
  expect(problems[0]).toMatchObject({ file: "b.yaml", line: 6, message: expect.stringContaining("a.yaml:6") });
});

test.each([
  ["UTF-16", Buffer.from(`\uFEFF${SHOP}`, "utf16le"), "save it as UTF-8"],
  ["UTF-16 with no mark", Buffer.from(SHOP, "utf16le"), "in UTF-8 text"],
  ["Latin-1", Buffer.from(`# café\n${SHOP}`, "latin1"), "save it as UTF-8"],
  ["a huge file", Buffer.alloc(9 * 2 ** 20, "#"), "larger than 8 MiB"],
])("%s is refused", async (_, content, advice) => {
  expect(await check(folderWith({ "a.yaml": content }))).toMatchObject({
    status: 1,
    problems: [{ file: "a.yaml", message: expect.stringContaining(advice) }],
  });
});

test("a missing path, a link to nothing and a named file that is no manifest are errors", async () => {
  const folder = folderWith({ "values.yaml": "replicas: 2\n", "in/.keep": "" });
  symlinkSync("gone", join(folder, "in/policy.yaml"));
  const { status, problems } = await check(folder, ["-f", "nope", "-f", "in", "-f", "values.yaml"]);
  expect(problems.map(({ file }) => file)).toEqual(["nope", "in/policy.yaml", "values.yaml"]);
  expect(status).toBe(1);
});

test.each([
  ["notes.txt", SHOP],
  ["a.yaml", ""],
])("a folder with only %s does not pass", async (name, text) => {
  expect(await check(folderWith({ [name]: text }))).toMatchObject({ status: 1, problems: [{ reason: "Empty" }] });
});

test("a field's name cannot steer the terminal", async () => {
  const { stdout } = await tidegate(["check", "-f", "-"], { input: `${CRM}"\\e[2J": 1\n` });
  expect(stdout).toContain("\\u{1b}[2J: unknown field");
});

test("a core kind in full-width letters is an error, and not someone else's resource", async () => {
  const folder = folderWith({ "a.yaml": "apiVersion: v1\nkind: Ｎａｍｅｓｐａｃｅ\nmetadata: {name: team-a}\n" });
  expect(await check(folder)).toMatchObject({ status: 1, problems: [{ reason: "UnknownKind", line: 2 }] });
});
