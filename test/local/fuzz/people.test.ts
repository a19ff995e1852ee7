// What people write, and what they are shown: manifests, the API's queries, cards and terminal text.
import { readFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compileManifests } from "../../../cli/manifests/compile.ts";
import { parseManifests } from "../../../cli/manifests/load.ts";
import { Draft } from "../../../lib/cards/draft.ts";
import { emailEntries } from "../../../lib/cards/email.ts";
import { jsonValues } from "../../../lib/cards/values.ts";
import { openPolicySet } from "../../../lib/policy/match/policy-set.ts";
import { printable } from "../../../lib/terminal-text.ts";
import {
  attempt,
  edited,
  edits,
  holds,
  JSON_PIECES,
  joined,
  jsonText,
  mostly,
  mutated,
  oneOf,
  textOf,
} from "../../support/fuzz.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();

test("a damaged manifest gets errors with a line, or compiles, and reads the same as Windows saves it", () => {
  const examples = ["local/shop", "local/crm", "support-agent/billing", "coding-agent/egress"].map((name) =>
    readFileSync(new URL(`../../../examples/${name}.yaml`, import.meta.url), "utf8").replace(/^#.*\n| +# .*/gm, ""),
  );
  const pieces = [..."{}[]:,*&!|\"'#\t\n /(.0é\0", "null", "---\n", "__proto__", "<<: "];
  return holds(60, mutated(oneOf(...examples), pieces), ["errors", "compiled"], (text) => {
    const load = (saved) => ({ ...parseManifests([{ name: "a.yaml", text: saved }]), places: undefined });
    const manifests = parseManifests([{ name: "a.yaml", text }]);
    expect(load(`\uFEFF${text.replaceAll("\n", "\r\n")}`)).toEqual({ ...manifests, places: undefined });
    for (const { line } of manifests.errors) expect(text.split("\n")[line - 1]).toBeDefined();
    if (manifests.errors.length > 0) return "errors";
    // The data plane parses routes and conditions again, and must take whatever the compiler let through.
    for (const namespace of compileManifests(manifests, {}).namespaces) openPolicySet(namespace);
    return "compiled";
  });
});

test("a list answers any cursor or filter with a page or a 400", async () => {
  const world = await createWorld(backend());
  const uuid = "0b9e6c1e-5f0a-4c56-9d57-0a7d1c2f3e4d";
  const values = oneOf(
    "1",
    "9223372036854775807",
    "999999999999999999",
    uuid,
    `1798761600000_${uuid}`,
    "2027-01-01T00:00:00Z",
  );
  const keys = mostly("cursor", "limit", "user", "session", "since", "until", "name");
  const cases = fc.tuple(
    oneOf("approvals", "grants", "audit", "usage"),
    keys,
    mutated(values, [..."09-_'%\\\0é", "0000"]),
  );
  await holds(80, cases, [200, 400], async ([list, key, value]) => {
    const { status } = await world.api("GET", `${list}?${new URLSearchParams({ [key]: value })}`);
    expect([200, 400]).toContain(status);
    return status;
  });
});

test("a card finds in JSON the values that JSON.parse does, each under its own key", () => {
  const leaves = (value, path) =>
    value && typeof value === "object" && (Object.keys(value).length > 0 || path.length === 1)
      ? Object.entries(value).flatMap(([key, member]) => leaves(member, [...path, key]))
      : [[path.join(), value]];
  const scalars = ["1", "true", "null", '"a\\"}"', '"\\\\"', '"é:,"'];
  const texts = mutated(joined("[", jsonText(["a", "b", "\\u0061", "}"], scalars), "]"), JSON_PIECES, 1);
  return holds(500, texts, ["read", "refused"], (text) => {
    const values = jsonValues(new Draft(), "body", text);
    const parsed = attempt(() => JSON.parse(text));
    expect(values !== undefined).toBe(parsed instanceof Object);
    if (!values) return "refused";
    const shown = new Map(values.map((any) => [any.path.join(), any.text]));
    for (const [path, value] of leaves(parsed, ["body"]))
      expect(typeof value === "string" ? shown.get(path) : JSON.parse(shown.get(path))).toEqual(value);
    return "read";
  });
});

test("an email's card shows every address in its recipient headers, or the email counts as undecoded", () => {
  const mailbox = oneOf(
    "@",
    "<@>",
    "Ada <@>",
    '"x@decoy.test, y" <@>',
    "@ (x@decoy.test)",
    "Team: @;",
    "=?utf-8?q?=3C?= <@>",
  );
  const header = joined(
    oneOf("To:", "cc: ", "BCC:\r\n ", "Bcc : ", "Resent-To: "),
    mailbox,
    oneOf(", ", ",\r\n\t", " "),
    mailbox,
  );
  const heads = fc.array(fc.tuple(header, edits([...'"(),;:<>\\ '], 2)), { minLength: 1, maxLength: 3 });
  return holds(250, heads, ["shown"], async (headers) => {
    const addresses = [];
    const lines = headers.map(([line, changes]) =>
      edited(line.replace(/@(?!decoy)/g, "§"), changes).replaceAll("§", () => {
        addresses.push(`user${addresses.length}@example.com`);
        return addresses.at(-1);
      }),
    );
    const entries = await emailEntries(Buffer.from(`Subject: Hello\r\n${lines.join("\r\n")}\r\n\r\nText`));
    if (!entries) return "undecoded";
    const shown = entries.map(({ key, value }) => `${key} ${value}`).join();
    for (const address of addresses) expect(shown.toLowerCase()).toContain(address);
    return "shown";
  });
});

test("printable text holds nothing that a terminal acts on or hides, and loses nothing", () => {
  const hidden = [..."\x1b\x9b\r\n\b\x07\x7f\x85\u202e\u2066\u200b\u2028\u00ad\u3164\u{e0041}", "\ud800", "\ufe0f"];
  const texts = fc.oneof(textOf([...hidden, "[2J", "é", "界", " "], 8), fc.string({ unit: "binary", maxLength: 8 }));
  return holds(300, texts, [true, false], (text) => {
    const shown = printable(text);
    expect([stripVTControlCharacters(shown), hidden.slice(0, -2).some((any) => shown.includes(any))]).toEqual([
      shown,
      false,
    ]);
    expect(shown.isWellFormed()).toBe(true);
    const spelt = (_, hex) => (hex ? String.fromCodePoint(Number.parseInt(hex, 16)) : "\n");
    if (!text.includes("\\")) expect(shown.replace(/\\n|\\u\{(\w+)\}/g, spelt)).toBe(text);
    return shown === text;
  });
});
