// OpenTelemetry's exporters read the process's own variables, so the tests set those.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { tracerOf } from "../../../cli/tracing.ts";
import { createDialer } from "../../../dataplane/relay/dial.ts";
import { createLog } from "../../../lib/log.ts";
import { startTracer } from "../../../lib/tracing/otlp.ts";
import { exportSettings } from "../../../lib/tracing/tracer.ts";
import { folderWith, tidegate } from "../../support/cli.ts";
import { readUntil, send, tunnel } from "../../support/client.ts";
import { egress, shop, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, originLeaf, startOrigin } from "../../support/origin.ts";
import { parentAt, startParent } from "../../support/parent.ts";

const [TRACE, SPAN] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const RECORD = { event: "egress_allow", method: "GET", host: "a.test", status: 200 };

afterEach(() => vi.unstubAllEnvs());

function useVariables(variables) {
  for (const name of Object.keys(process.env)) if (/^OTEL_|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`OTEL_${name}`, value);
}

const plain = (attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue ?? value.intValue]));

async function tracing(variables = {}, status = 200) {
  const receiver = await startOrigin((_, response) => response.writeHead(status).end("{}"), { protocol: "http" });
  const endpoint = `http://127.0.0.1:${receiver.port}`;
  useVariables({
    EXPORTER_OTLP_ENDPOINT: endpoint,
    EXPORTER_OTLP_PROTOCOL: "http/json",
    EXPORTER_OTLP_TIMEOUT: "60000",
    ...variables,
  });
  const lines = [];
  const tracer = await tracerOf(process.env, { log: createLog({ write: (line) => lines.push(line) }), upstreamCa: [] });
  const batches = () => receiver.requests.flatMap(({ body }) => JSON.parse(body).resourceSpans);
  const spans = () =>
    batches()
      .flatMap(({ scopeSpans }) => scopeSpans[0].spans)
      .map((span) => ({ ...span, attributes: plain(span.attributes) }));
  return { tracer, receiver, lines, batches, spans };
}

async function approveNext(gate) {
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  const [approval] = await gate.approvals("pending");
  await gate.decide(approval, { decision: "APPROVED" });
  return approval.id;
}

test("a request is a span, each wait for a person is a child, and nothing of its content leaves", async () => {
  const variables = { EXPORTER_OTLP_HEADERS: "x-key=k%3D", SERVICE_NAME: "gate", RESOURCE_ATTRIBUTES: "team=core" };
  const { tracer, receiver, batches, spans } = await tracing(variables);
  const origin = await startOrigin();
  const resources = [...shop(), egress({ allow: [{ host: "*", policy: "ASK" }, { host: "down.test" }] })];
  const gate = await startGate(resources, { origins: { "api.shop.test": origin }, asks: true, tracer });
  const refund = send(gate, "https://api.shop.test/v1/orders/hush/refund?hush", {
    method: "POST",
    json: { hush: 1 },
    headers: { "x-note": "hush", traceparent: `00-${TRACE}-${SPAN}-00`, tracestate: "hush=1" },
  });
  const approvals = [await approveNext(gate), await approveNext(gate)];
  expect((await refund).status).toBe(200);
  await send(gate, "https://api.shop.test/v1/orders/hush", { method: "DELETE", headers: { traceparent: "hush" } });
  await send(gate, "http://down.test/hush", { headers: { traceparent: `00-${"0".repeat(32)}-${SPAN}-01` } });
  await gate.plane.drain(1000);

  const named = (name) => spans().find((span) => span.name === name);
  const [post, denied, failed] = ["POST shop", "DELETE shop", "GET"].map(named);
  expect(post.attributes).toMatchObject({
    "server.address": "api.shop.test",
    "http.response.status_code": 200,
    "user.name": "ada@example.com",
    "tidegate.sandbox": "agent",
    "tidegate.action": "orders.refund",
    "tidegate.reason": "approved",
  });
  const waits = spans().filter(({ name }) => name === "wait for approval");
  expect(waits.map(({ attributes }) => Object.values(attributes))).toEqual([
    ["host", approvals[0], "APPROVED"],
    ["action", approvals[1], "APPROVED"],
  ]);
  const times = [post.startTimeUnixNano, ...waits.flatMap((wait) => [wait.startTimeUnixNano, wait.endTimeUnixNano])];
  const inOrder = [...times, post.endTimeUnixNano].map(BigInt);
  expect(inOrder).toEqual(inOrder.toSorted((one, other) => Number(one - other)));
  for (const wait of waits) expect([wait.traceId, wait.parentSpanId]).toEqual([post.traceId, post.spanId]);

  // The sandbox has asked not to be sampled, and has named a trace.
  expect([post.traceId === TRACE, post.parentSpanId]).toEqual([false, undefined]);
  expect(post.links).toMatchObject([{ traceId: TRACE, spanId: SPAN }]);
  expect([denied.links, failed.links]).toEqual([[], []]);
  expect([denied.status.code, failed.status.code, failed.attributes["error.type"]]).toEqual([0, 2, "upstream_error"]);
  expect(JSON.stringify(batches())).not.toMatch(new RegExp(`hush|${TOKEN}`));
  expect(plain(batches()[0].resource.attributes)).toMatchObject({ "service.name": "gate", team: "core" });
  expect(receiver.requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-key": "k=" } });
});

test("a tunnel that waits and is then intercepted keeps its wait", async () => {
  const { tracer, spans } = await tracing();
  const resources = [egress({ allow: [{ host: "*", policy: "ASK" }] })];
  const origins = { "a.test": await startOrigin(undefined, { protocol: "http" }) };
  const gate = await startGate(resources, { origins, asks: true, tracer });
  const opening = tunnel(gate, "a.test:80");
  await approveNext(gate);
  const { socket } = await opening;
  socket.write("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
  await readUntil(socket, /ok$/);
  await gate.plane.drain(1000);
  expect(spans().map(({ name }) => name)).toEqual(["wait for approval", "CONNECT", "GET"]);
});

test("the sampler decides, whatever the sandbox asks for", async () => {
  const { tracer, receiver } = await tracing({ TRACES_SAMPLER: "parentbased_traceidratio", TRACES_SAMPLER_ARG: "0" });
  tracer.ended(RECORD, 0, [["traceparent", `00-${TRACE}-${SPAN}-01`]]);
  await tracer.close();
  expect(receiver.requests).toEqual([]);
});

test("a collector that refuses is logged, without the headers", async () => {
  const { tracer, lines } = await tracing({ EXPORTER_OTLP_HEADERS: "x-key=hush" }, 401);
  tracer.ended(RECORD, 0);
  await tracer.close();
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([{ event: "traces_failed", code: "401" }]);
  expect(`${lines}`).not.toContain("hush");
});

test("a public collector is reached through the parent proxy, and an internal one directly", async () => {
  const [collector, inner] = [await startOrigin(), await startOrigin(undefined, { protocol: "http" })];
  const proxy = await startParent({ "a.test:443": collector });
  const parent = parentAt(proxy.url);
  const dialer = createDialer([originAuthority.certificate], parent);
  for (const endpoint of ["https://a.test", `http://127.0.0.1:${inner.port}`]) {
    useVariables({ EXPORTER_OTLP_ENDPOINT: endpoint, EXPORTER_OTLP_TIMEOUT: "60000" });
    const outbound = { dialer, parent, resolve: async () => [], connectTo: [] };
    const tracer = await startTracer(exportSettings(process.env), createLog({ write() {} }), outbound);
    tracer.ended(RECORD, 0);
    await tracer.close();
  }
  expect(proxy.asked).toEqual(["CONNECT a.test:443"]);
  for (const { requests } of [collector, inner]) {
    expect(requests).toMatchObject([{ headers: { "content-type": "application/x-protobuf" } }]);
    expect(`${requests[0].body}`).toContain("server.address");
  }
});

/** A collector that answers each call with `error`, or accepts it. */
async function startGrpcCollector(credentials, error = null) {
  const calls = [];
  const server = new Server();
  const same = (bytes) => bytes;
  const path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
  server.register(path, (call, done) => calls.push(call) && done(error, Buffer.alloc(0)), same, same, "unary");
  const port = await new Promise((bound) => server.bindAsync("127.0.0.1:0", credentials, (_, port) => bound(port)));
  onTestFinished(() => server.forceShutdown());
  return { port, calls };
}

test.each([
  [null, []],
  [{ code: 16 }, [{ event: "traces_failed", code: "16" }]],
])("gRPC goes through the parent proxy too, and its answer %j comes back", async (error, logged) => {
  const pair = { cert_chain: Buffer.from(originLeaf.cert), private_key: Buffer.from(originLeaf.key) };
  const collector = await startGrpcCollector(ServerCredentials.createSsl(null, [pair]), error);
  const proxy = await startParent({ "a.test:443": collector });
  const parent = parentAt(proxy.url);
  const variables = { ENDPOINT: "https://a.test", PROTOCOL: "grpc", TIMEOUT: "60000", HEADERS: "x-key=k" };
  useVariables(Object.fromEntries(Object.entries(variables).map(([name, value]) => [`EXPORTER_OTLP_${name}`, value])));
  vi.stubEnv("https_proxy", proxy.url);
  const dialer = createDialer([originAuthority.certificate], parent);
  const lines = [];
  const log = createLog({ write: (line) => lines.push(JSON.parse(line)) });
  const tracer = await startTracer(exportSettings(process.env), log, {
    dialer,
    parent,
    resolve: async () => [],
    connectTo: [],
  });
  tracer.ended(RECORD, 0);
  await tracer.close();
  expect(proxy.asked).toEqual(["CONNECT a.test:443"]);
  const [call] = collector.calls;
  expect([call.getHost(), call.metadata.get("x-key")]).toEqual(["a.test", ["k"]]);
  expect(`${call.request}`).toContain("server.address");
  expect(lines).toMatchObject(logged);
});

test.each([
  [{}, undefined],
  [{ EXPORTER_OTLP_ENDPOINT: " ", SERVICE_NAME: "agent", EXPORTER_OTLP_LOGS_ENDPOINT: "http://c" }, undefined],
  [{ EXPORTER_OTLP_ENDPOINT: "http://c", SDK_DISABLED: "TRUE" }, undefined],
  [{ EXPORTER_OTLP_ENDPOINT: "http://c", TRACES_EXPORTER: "none" }, undefined],
  [{ TRACES_EXPORTER: "console, otlp" }, "http/protobuf"],
  [{ EXPORTER_OTLP_TRACES_ENDPOINT: "c:4317", EXPORTER_OTLP_TRACES_PROTOCOL: "grpc" }, "grpc"],
  [{ EXPORTER_OTLP_ENDPOINT: "c:4318" }, "the OTLP endpoint is no http:// or https:// URL"],
  [{ EXPORTER_OTLP_ENDPOINT: "http://c", EXPORTER_OTLP_PROTOCOL: "udp" }, expect.stringContaining("is none of")],
])("the variables %j mean %s", (variables, expected) => {
  const env = Object.fromEntries(Object.entries(variables).map(([name, value]) => [`OTEL_${name}`, value]));
  const settings = exportSettings(env);
  expect(settings?.protocol ?? settings).toEqual(expected);
});

test("run sends its last spans before it ends, here by gRPC, and without the variables loads no SDK", async () => {
  const { port, calls } = await startGrpcCollector(ServerCredentials.createInsecure());

  async function loadsSdk(variables) {
    // V8 lists every script that has run.
    const NODE_V8_COVERAGE = folderWith();
    const command = ["curl", "-sf", "http://tidegate.internal/"];
    const args = ["run", "--no-sandbox", "-f", folderWith(), "--", ...command];
    expect((await tidegate(args, { env: { ...variables, NODE_V8_COVERAGE } })).status).toBe(0);
    const lists = readdirSync(NODE_V8_COVERAGE).map((name) => readFileSync(join(NODE_V8_COVERAGE, name), "utf8"));
    return lists.some((list) => list.includes("BatchSpanProcessor"));
  }
  const variables = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "grpc",
    OTEL_EXPORTER_OTLP_TIMEOUT: "60000",
  };
  expect([await loadsSdk(variables), await loadsSdk({})]).toEqual([true, false]);
  expect(`${calls.map(({ request }) => request)}`).toContain("tidegate.internal");
});
