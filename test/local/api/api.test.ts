import { once } from "node:events";
import { connect } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";
import { startApi } from "../../../operator/api/server.ts";
import { adminToken } from "../../../operator/api/token-callers.ts";
import { listen } from "../approvals/suite/events.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();
const loopback = { host: "127.0.0.1", port: 0 };
const asAda = { authorization: "Bearer ada" };

test("a refusal says what is missing, and hides whether the namespace exists", async () => {
  const [method, path, verb, resource] = ["POST", "approvals/x/decision", "create", "approvals/decision"];
  const w = await createWorld(backend());
  const asked: unknown[] = [];
  w.addCaller("lin", [], async (permission) => asked.push(permission) < 0);
  const anonymous = await fetch(`${w.url}/v1/namespaces/team-a/${path}`, { method });
  expect([anonymous.status, anonymous.headers.get("www-authenticate")]).toEqual([401, 'Bearer realm="tidegate"']);
  expect(await w.api(method, path, undefined, { as: "stranger" })).toEqual({
    status: 401,
    body: { error: "unauthenticated", message: "The token is not valid." },
  });
  expect(await w.api(method, path, undefined, { as: "lin" })).toEqual({
    status: 403,
    body: { error: "forbidden", message: `lin may not ${verb} ${resource} in the namespace team-a.` },
  });
  expect(asked).toEqual([{ namespace: "team-a", verb, resource }]);
  expect((await w.api(method, path, undefined, { as: "lin", namespace: "absent" })).status).toBe(403);
  for (const namespace of ["absent", ""])
    expect((await w.api(method, path, undefined, { namespace })).status).toBe(404);
});

test("the list of namespaces holds those whose approvals the caller may list", async () => {
  const w = await createWorld(backend());
  w.addCaller("lin", [], async (p) => p.namespace === "team-b" && p.verb === "list" && p.resource === "approvals");
  const response = await fetch(`${w.url}/v1/namespaces`, { headers: { authorization: "bearer lin" } });
  expect(await response.json()).toEqual({ items: [{ name: "team-b" }], next: null });
  expect((await fetch(`${w.url}/v1/namespaces`)).status).toBe(401);
});

test("when a permission cannot be checked, the answer is 503 and only the log has the cause", async () => {
  const w = await createWorld(backend());
  w.addCaller("lin", [], () => Promise.reject(new Error("our token was refused")));
  const response = await w.api("GET", "approvals", undefined, { as: "lin" });
  expect(response).toMatchObject({ status: 503, body: { error: "unavailable" } });
  expect(response.body.message).not.toContain("token");
  expect(w.logged).toMatchObject([{ event: "api_error", reason: "our token was refused" }]);
});

const DECISION = "approvals/x/decision";
const BAD_REQUESTS = [
  ["POST", DECISION, undefined, "body must be object."],
  ["POST", DECISION, {}, "body must have required property 'decision'."],
  ["POST", DECISION, "session-grant", "body must be object."],
  ["POST", DECISION, { decision: "EXPIRED" }, "body.decision must be one of APPROVED, REJECTED."],
  ["POST", DECISION, { decision: ["APPROVED"] }, "body.decision must be one of"],
  ["POST", DECISION, { decision: "REJECTED", reason: 7 }, "body.reason must be string."],
  ["POST", DECISION, { decision: "REJECTED", reason: "x".repeat(1025) }, "more than 1024 characters"],
  ["POST", DECISION, { decision: "APPROVED", decidedBy: "lin" }, 'body has an unknown field, "decidedBy".'],
  ["POST", "approvals/x/session-grant", { decision: "REJECTED" }, 'body has an unknown field, "decision".'],
  ["GET", "approvals?status=pending", undefined, 'query has an unknown field, "status".'],
  ["GET", "approvals?state=open", undefined, "query.state must be one of pending, approved, rejected, expired."],
  ["GET", "approvals?user=a&user=b", undefined, "query.user must be string."],
  ["GET", "approvals?limit=201", undefined, "query.limit must be a number from 1 to 200."],
  ["GET", "approvals?cursor=%00", undefined, "query.cursor must be"],
  ["GET", "approvals/%zz", undefined, "not a valid url"],
  ["PUT", "sessions/pod:1", { user: "ada" }, "params.id must be up to 128 letters"],
  ["PUT", "sessions/tidegate", { user: "ada" }, 'not "tidegate"'],
  ["DELETE", "sessions/%00", undefined, "params.id must be"],
  ["PUT", "sessions/s", { user: 7 }, "body.user must be a string"],
  ["PUT", "sessions/s", { user: "a\0" }, "body.user must be a string"],
  ["PUT", "sessions/s", { user: "a\ud800" }, "body.user must be a string"],
  ["PUT", "sessions/s", { user: "ada", expiresAt: "2030-01-01" }, "body.expiresAt must be a time such as"],
  ["PUT", "sessions/s", { user: "ada", expiresAt: "2030-02-30T00:00:00Z" }, "body.expiresAt must be a time such as"],
  ["PUT", "sessions/s", { user: "ada", expiresAt: "2030-06-30T23:59:60Z" }, "body.expiresAt must be a time such as"],
  ["PUT", "sessions/s", { user: "ada", expiresAt: "0000-01-01T00:00:00Z" }, "body.expiresAt must be a time such as"],
  ["PUT", "sessions/s", { user: "ada", expiresAt: "9999-12-31T23:59:59-05:00" }, "in the years 1970 to 9999"],
  ["PUT", "sessions/s", { user: "ada", preApproved: [{ kind: "App", name: "shop" }] }, "body.preApproved.0.kind"],
];

test("a bad request is told what is wrong with it", async () => {
  const w = await createWorld(backend());
  for (const [method, path, body, message] of BAD_REQUESTS)
    expect.soft(await w.api(method, path, body), `${method} ${path}`).toEqual({
      status: 400,
      body: { error: "bad_request", message: expect.stringContaining(message) },
    });
});

test.each([
  ["application/json", "{", 400, "bad_request"],
  ["application/json", " ".repeat(70_000), 413, "body_too_large"],
  ["application/x-www-form-urlencoded", "decision=APPROVED", 415, "unsupported_media_type"],
  ["text/plain", '{"decision":"APPROVED"}', 415, "unsupported_media_type"],
  ["application/json; charset=utf-8", '\uFEFF{"decision":"APPROVED"}\r\n', 404, "not_found"],
])("a body of type %s is read or refused clearly (%#)", async (type, body, status, error) => {
  const w = await createWorld(backend());
  const headers = { ...asAda, "content-type": type };
  const response = await fetch(`${w.url}/v1/namespaces/team-a/${DECISION}`, { method: "POST", headers, body });
  expect([response.status, await response.json()]).toEqual([status, { error, message: expect.any(String) }]);
});

test("unknown routes and ids are 404", async () => {
  const w = await createWorld(backend());
  for (const path of ["nothing", "approvals/%00"])
    expect(await w.api("GET", path)).toMatchObject({ status: 404, body: { error: "not_found" } });
  expect((await fetch(`${w.url}/healthz`)).status).toBe(404);
});

test("a stream gets keep-alive comments while its caller may watch, and then ends", async () => {
  const [kept, revoked] = await Promise.all([1, 2].map(() => createWorld(backend(), { keepAliveMs: 0 })));
  const [alive, ending] = [await listen(kept), await listen(revoked)];
  revoked.addCaller("ada", [], async () => false);
  await ending.ended;
  expect(revoked.logged).toMatchObject([
    { event: "event_stream_ended", reason: expect.stringContaining("may not watch") },
  ]);
  await expect.poll(alive.text).toContain(": keep-alive\n\n");
});

test("health needs no token, and follows readiness", async () => {
  let ready = false;
  const api = await startApi({ ...(await createWorld(backend())).apiOptions, listen: loopback, ready: () => ready });
  onTestFinished(api.close);
  const status = async (path: string) => (await fetch(`http://127.0.0.1:${api.address.port}${path}`)).status;
  expect([await status("/healthz"), await status("/readyz")]).toEqual([200, 503]);
  ready = true;
  expect(await status("/readyz")).toBe(200);
});

test("the certificate can be renewed while the API runs", async () => {
  const authority = await loadAuthority(await createAuthority());
  const [first, second] = [await issueLeaf(authority, ["old.test"]), await issueLeaf(authority, ["new.test"])];
  const api = await startApi({ ...(await createWorld(backend())).apiOptions, listen: loopback, tls: first });
  onTestFinished(api.close);
  async function handshake(servername: string) {
    const socket = connect({ ...api.address, servername, ca: authority.certificate });
    await once(socket, "secureConnect").finally(() => socket.destroy());
  }
  await handshake("old.test");
  api.setTls(second);
  await handshake("new.test");
  await expect(handshake("old.test")).rejects.toThrow("altnames");
});

test("only the whole admin token is the admin", async () => {
  const authenticate = adminToken("s3cret", ["finance"]);
  expect(await authenticate("s3cret")).toMatchObject({ name: "admin", groups: ["finance"] });
  for (const token of ["", "s3cre", "s3cret0", "S3CRET"]) expect(await authenticate(token)).toBeUndefined();
});
