import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { startApi } from "../../../operator/api/server.ts";
import { folderWith, startTidegate, tidegate } from "../../support/cli.ts";
import { call, useLink } from "../api/people.ts";
import { parkUnreported } from "./suite/outcomes.ts";
import { pgliteBackend } from "./suite/pglite.ts";
import { on } from "./suite/resources.ts";
import { action, createWorld, type World } from "./suite/world.ts";

const backend = pgliteBackend();
const envOf = (w: World) => ({ TIDEGATE_API: w.url, TIDEGATE_TOKEN: "ada" });
const approvals = (w: World, ...args: string[]) => tidegate(["approvals", ...args], { env: envOf(w) });

test("list, show, approve and reject, by short ids and across namespaces", async () => {
  const w = await createWorld(backend());
  expect(await approvals(w, "list")).toMatchObject({ status: 0, stdout: "No pending approvals.\n" });
  const [a, b] = [await w.park(), await w.park({ namespace: "team-b", namespaceUid: w.tenants[1].uid })];
  const [shortA, shortB] = [a.id.slice(0, 8), b.id.slice(0, 8)];
  expect((await approvals(w, "list")).stdout).toMatch(
    new RegExp(`^ID .*\n${shortB}  pending  team-b/agent  ada +shop orders.refund  POST .*\n${shortA} .*\n$`),
  );
  expect((await approvals(w, "show", shortA.toUpperCase())).stdout).toContain("/refund?note=private");

  expect((await approvals(w, "reject", shortA, "--reason", "too much")).stdout).toContain("rejected by ada (too much)");
  expect(await a.answer).toMatchObject({ outcome: "rejected", reason: "too much" });
  const approved = await approvals(w, "approve", b.id, "--for-session", "--json");
  expect(JSON.parse(approved.stdout)).toMatchObject({ id: b.id, decision: "APPROVED", grant: expect.any(String) });
  expect(await approvals(w, "approve", shortA)).toMatchObject({
    status: 1,
    stderr: "tidegate: The approval was already rejected by ada.\n",
  });

  const listed = async (...args: string[]) => JSON.parse((await approvals(w, "list", "--json", ...args)).stdout).items;
  expect(await listed("--all", "-n", "team-a")).toMatchObject([{ id: a.id }]);
  expect(await listed("--status", "approved")).toMatchObject([{ id: b.id }]);
  expect((await approvals(w, "list", "--all", "--limit", "1")).stderr).toContain("These are the newest 1");
});

test("approve says what came of it, and a grant releases only the waiting requests that were named", async () => {
  const w = await createWorld(backend());
  const [a, b] = [await w.park(on("a", ["delete", "acme/a"])), await w.park(on("b", ["delete", "acme/b"]))];
  const short = b.id.slice(0, 8);
  expect(await approvals(w, "approve", a.id, "--any-resource")).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(`any resource\n.*\n│ ${short}  delete on acme/b\n[^]*add --release ${short}\n$`),
  });
  expect(await w.pending()).toHaveLength(2);
  b.leave();
  await expect.poll(async () => (await w.get(b.id)).waiting).toBe(0);
  expect((await approvals(w, "approve", a.id, "--any-resource", "--release", short)).stdout).toContain(
    "approved by ada for the session; sent, and the origin answered 200\n",
  );
  expect((await approvals(w, "list", "--all")).stdout).toMatch(/approved, not sent .*\n.*approved, sent 200 /);
});

test("list reads every page", async () => {
  const w = await createWorld(backend());
  for (let index = 0; index < 205; index++) w.ask({ fingerprint: `${index}` });
  await expect.poll(() => w.logged, { timeout: 45_000 }).toHaveLength(205);
  const { items } = JSON.parse((await approvals(w, "list", "--json", "--limit", "500")).stdout);
  expect(new Set(items.map(({ id }) => id)).size).toBe(205);
});

test("an id that is ambiguous, unknown or too short decides nothing", async () => {
  const w = await createWorld(backend());
  const { id } = await w.park();
  const row = await w.row(id);
  const twin = `${id.slice(0, 9)}ffff-ffff-ffff-ffffffffffff`;
  const details = w.store.keyring.seal(w.store.keyring.open(row.details, `approvals/${id}`), `approvals/${twin}`);
  await w.store.db
    .insertInto("approvals")
    .values({ ...row, id: twin, fingerprint: "twin", details })
    .execute();
  for (const [text, message] of [
    [id.slice(0, 8), "Give more of the id"],
    ["----", "No approval's id starts with"],
    ["", "at least its first four"],
  ])
    expect(await approvals(w, "approve", "--", text)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(message),
    });
  expect(await w.pending()).toHaveLength(2);
});

test("watch --json prints a line for each change, safe for a terminal and exact for a parser", async () => {
  const w = await createWorld(backend());
  const tool = "a\x1b[2J\x9b\u202e\u{e0041}é";
  const watch = startTidegate(["approvals", "watch", "--json"], { env: envOf(w) });
  const { id, report } = await parkUnreported(w, { actions: [action({ id: tool })] });
  const lines = () => watch.stdout.split("\n").slice(0, -1);
  await expect.poll(lines).toHaveLength(1);
  await w.approve(id);
  await expect.poll(lines).toHaveLength(2);
  (await report)({ state: "sent", status: 201 });
  await expect.poll(lines).toHaveLength(3);
  expect(lines().map((line) => JSON.parse(line))).toMatchObject([
    { state: "pending", actions: [{ id: tool }] },
    { state: "approved", outcome: { state: "sending" } },
    { state: "approved", outcome: { state: "sent", status: 201 } },
  ]);
  expect(lines().join("")).toMatch(/^[ -~é]+$/);
  expect((await watch.stop("SIGINT")).status).toBe(0);
});

test("without a terminal, watch shows cards and takes no answers", async () => {
  const w = await createWorld(backend());
  const { id } = await w.park();
  const watch = startTidegate(["approvals", "watch"], { env: envOf(w), input: "y\n" });
  await expect.poll(() => watch.stdout).toContain(`┌ Approval ${id.slice(0, 8)}, pending, expires in`);
  await watch.stop();
  expect((await w.get(id)).state).toBe("pending");
});

test.each([
  ["a BOM and CRLF", Buffer.from("\uFEFFada\r\n")],
  ["UTF-16", Buffer.from("\uFEFFada\r\n", "utf16le")],
])("a local gate is found by its state folder (token file with %s)", async (_, token) => {
  const w = await createWorld(backend());
  const tokenFile = join(folderWith({ token }), "token");
  const state = folderWith({ "tidegate/ready.json": JSON.stringify({ api: w.url, tokenFile }) });
  const found = { status: 0, stdout: "No pending approvals.\n" };
  expect(await tidegate(["approvals", "list"], { env: { XDG_STATE_HOME: state } })).toMatchObject(found);
  expect(await tidegate(["approvals", "list", "--state", join(state, "tidegate")])).toMatchObject(found);
  const elsewhere = await tidegate(["approvals", "list", "--api", w.url], { env: { XDG_STATE_HOME: state } });
  expect(elsewhere.stderr).toContain("needs a token");
});

test("an HTTPS API is trusted only with its CA", async () => {
  const w = await createWorld(backend());
  const authority = await loadAuthority(await createAuthority());
  const tls = await issueLeaf(authority, ["127.0.0.1"]);
  const api = await startApi({ ...w.apiOptions, listen: { host: "127.0.0.1", port: 0 }, tls });
  onTestFinished(api.close);
  const args = ["list", "--api", `https://127.0.0.1:${api.address.port}/`];
  const caFile = join(folderWith({ "ca.pem": authority.certificate }), "ca.pem");
  expect((await approvals(w, ...args, "--ca-file", caFile)).status).toBe(0);
  expect(await approvals(w, ...args)).toMatchObject({ status: 1, stderr: expect.stringContaining("certificate") });
});

test("each failure names its cause", async () => {
  const w = await createWorld(backend());
  const folder = folderWith({ wrong: "stranger", two: "a b" });
  w.addCaller("lin", [], async ({ verb }) => verb === "list");
  const fails = async (message: string, args: string[], env = {}) =>
    expect(await tidegate(["approvals", ...args], { env: { ...envOf(w), ...env }, cwd: folder })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(message),
    });
  await fails("unknown command 'lsit'", ["lsit"]);
  await fails("No gate is running from", ["list", "--state", folder]);
  await fails("is not the URL of an API", ["list", "--api", "localhost:8090"]);
  await fails("Cannot read the token file absent", ["list", "--token-file", "absent"]);
  await fails("two must hold one token", ["list", "--token-file", "two"]);
  await fails("two holds no PEM certificate", ["list", "--ca-file", "two"]);
  await fails("The token is not valid", ["watch", "--token-file", "wrong"]);
  await fails("lin may not watch approvals", ["watch"], { TIDEGATE_TOKEN: "lin" });
  await fails("team-x does not exist", ["watch", "-n", "team-x"]);
  await w.server.close();
  await fails(`Cannot reach the gate at ${w.url}`, ["watch"]);
});

test("show prints the whole of a large body, and link signs in as the token or as a user", async () => {
  const w = await createWorld(backend());
  const wholeBody = Buffer.from(`${"x".repeat(70_000)}\nthe very end`);
  const body = { content: "x", encoding: "utf8", bytes: wholeBody.length, sha256: "", truncated: true };
  const { id } = await w.park({ request: { ...w.question().request, body }, wholeBody });
  const [shown, unplaced, ...links] = await Promise.all([
    approvals(w, "show", id),
    approvals(w, "link", "--user", "lin"),
    approvals(w, "link"),
    approvals(w, "link", "--user", "lin", "-n", "team-b"),
  ]);
  expect(shown.stdout).toMatch(/the very end\n└\n$/);
  expect(unplaced.stderr).toContain("Name it with -n");
  const whose = async ({ stdout }) => (await call(w, await useLink(stdout.trim()), "GET", "me")).body;
  expect(await Promise.all(links.map(whose))).toMatchObject([
    { name: "ada", via: "token" },
    { name: "lin", via: "link", namespaces: [{ name: "team-b" }] },
  ]);
});

test("--read-only answers about a host, and decides nothing else", async () => {
  const w = await createWorld(backend());
  const host = await w.park({ target: { kind: "Host", name: "a.test", displayName: "a.test" } });
  const other = await w.park({ fingerprint: "b" });
  expect((await approvals(w, "approve", other.id, "--read-only")).stderr).toContain("only for approving a host");
  expect((await approvals(w, "approve", host.id, "--read-only")).stdout).toContain("(reading only)");
  expect([(await w.get(other.id)).state, (await w.api("GET", "grants")).body.items]).toMatchObject([
    "pending",
    [{ target: { kind: "Host", name: "a.test" }, actions: ["host.read"] }],
  ]);
});
