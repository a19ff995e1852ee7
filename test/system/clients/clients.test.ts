// Real clients, with nothing but the environment that `tidegate run` gives them.
import { createHash, randomBytes, X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { originLeaf } from "../../support/origin.ts";
import { startRun } from "./behind-run.ts";
import { startOrigins } from "./origins.ts";

const TOKEN = "ghs_16C7e42F292c6912E7710c838347Ae178B4a";
const PLACEHOLDER = "token-placeholder";
const BEARER = `Bearer ${PLACEHOLDER}`;
const MASKED = `Bearer ${"*".repeat(TOKEN.length)}`;

let origins: Awaited<ReturnType<typeof startOrigins>>;
let run: Awaited<ReturnType<typeof startRun>>;
beforeAll(async () => {
  origins = await startOrigins();
  const hosts = ["a.test", "b.test"];
  const internal = [
    { host: "127.0.0.1", port: origins.port, tls: true },
    { host: "::1", port: origins.ipv6Port, tls: true },
  ];
  run = await startRun({
    egress: { namespaceSelector: {}, allow: hosts.map((host) => ({ host })), internal },
    detours: hosts.flatMap((host) => [
      `${host}:443:127.0.0.1:${origins.port}`,
      `${host}:8443:127.0.0.1:${origins.grpcPort}`,
    ]),
    entries: {
      token: {
        value: TOKEN,
        hosts: ["a.test", "127.0.0.1", "[::1]"],
        header: "Authorization",
        placeholder: PLACEHOLDER,
      },
    },
  });
});
afterAll(async () => {
  await run?.stop();
  origins?.stop();
});
beforeEach(() => void origins.seen.splice(0));

const curl = async (...args) => JSON.parse(await run.exec("curl", ["-qsSf", ...args]));
const logins = () => [...new Set(origins.seen.map(({ login }) => login).filter(Boolean))];

describe.each([
  { way: "intercepted", host: "a.test", token: TOKEN, echo: MASKED },
  { way: "spliced", host: "b.test", token: PLACEHOLDER, echo: BEARER },
])("on a host that is $way", ({ way, host, token, echo }) => {
  const url = `https://${host}/echo`;

  test.each([
    ["--http1.1", "1.1"],
    ["--http2", "2.0"],
  ])("curl %s uploads after a 100 Continue, and reads gzip", async (flag, httpVersion) => {
    writeFileSync(join(run.home, "upload"), randomBytes(2_000_000));
    const waiting = ["-H", "Expect: 100-continue", "--expect100-timeout", "600"];
    const reply = await curl(flag, "--compressed", ...waiting, "-T", "upload", "-H", `Authorization: ${BEARER}`, url);
    expect(reply).toEqual({ echo, bytes: 2_000_000 });
    expect(origins.seen).toMatchObject([
      { httpVersion, login: `Bearer ${token}`, headers: { expect: "100-continue", "content-length": "2000000" } },
    ]);
  });

  test("curl sends the proxy's password only after a 407, and the key as its user name", async () => {
    await curl("--proxy-anyauth", "-u", `${PLACEHOLDER}:`, url);
    expect(logins()).toEqual([`Basic ${token}:`]);
  });

  test("git pushes 5 MiB, and clones it after a 407", async () => {
    const git = (args, env) =>
      run.exec("git", ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", ...args], { env });
    const remote = `https://x-access-token:${PLACEHOLDER}@${host}/${way}.git`;
    const content = randomBytes(5 * 1024 * 1024);
    await git(["init", "-b", "main", "--bare", join(origins.folder, `${way}.git`)]);
    await git(["init", "-b", "main", way]);
    writeFileSync(join(run.home, way, "blob"), content);
    await git(["-C", way, "add", "blob"]);
    await git(["-C", way, "commit", "-m", "Add a blob"]);
    await git(["-C", way, "push", remote, "main"]);
    const posts = origins.seen.filter(({ method }) => method === "POST");
    expect(posts.map(({ headers }) => headers["content-length"])).toEqual(["4", undefined]);
    expect(posts[1].httpVersion).toBe(way === "spliced" ? "2.0" : "1.1");

    const challenges = () => run.records().filter(({ status }) => status === 407).length;
    const before = challenges();
    await git(["clone", remote, `${way}-clone`], { GIT_HTTP_PROXY_AUTHMETHOD: "anyauth" });
    expect(readFileSync(join(run.home, `${way}-clone/blob`)).equals(content)).toBe(true);
    expect(logins()).toEqual([`Basic x-access-token:${token}`]);
    await expect.poll(challenges).toBeGreaterThan(before);
  });

  test("npm installs a scoped package", async () => {
    const prefix = join(run.home, `npm-${way}`);
    const registry = [`--registry=https://${host}/`, `--//${host}/:_authToken=${PLACEHOLDER}`];
    const quiet = ["--no-audit", "--no-update-notifier", "--fetch-retries=0", `--cache=${prefix}-cache`];
    writeFileSync(`${prefix}.pem`, rootCertificates[0]);
    writeFileSync(`${prefix}.npmrc`, `cafile=${prefix}.pem`);
    quiet.push(`--userconfig=${prefix}.npmrc`);
    await run.exec("npm", ["install", "@acme/widget", "--prefix", prefix, ...registry, ...quiet]);
    expect(readFileSync(join(prefix, "node_modules/@acme/widget/index.js"), "utf8")).toBe("module.exports = 42;");
    expect(origins.seen.map((request) => request.url)).toEqual(["/@acme%2fwidget", "/widget.tgz"]);
    expect(logins()).toEqual([`Bearer ${token}`]);
  });

  test("Python, with the strict certificate checks of 3.13", async () => {
    const script = `
import ssl, sys, urllib.request as r
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(r.Request(sys.argv[1], b"abc", {"Authorization": sys.argv[2]}), context=context).read().decode())`;
    expect(JSON.parse(await run.exec("python3", ["-c", script, url, BEARER]))).toEqual({ echo, bytes: 3 });
    expect(logins()).toEqual([`Bearer ${token}`]);
  });

  test("Node's fetch and node:https", async () => {
    const script = `
      const [, url, authorization] = process.argv;
      const viaHttps = new Promise((resolve) => require("node:https").get(url, { headers: { authorization } }, resolve));
      const viaFetch = fetch(url, { method: "POST", body: "abc", headers: { authorization } });
      Promise.all([viaFetch.then((reply) => reply.json()), viaHttps.then(require("node:stream/consumers").json)])
        .then((replies) => console.log(JSON.stringify(replies)));`;
    expect(await run.node(script, url, BEARER)).toEqual([
      { echo, bytes: 3 },
      { echo, bytes: 0 },
    ]);
    expect(logins()).toEqual([`Bearer ${token}`]);
  });

  test("ws", async () => {
    const script = `
      const socket = new (require("ws"))(process.argv[1], { headers: { authorization: process.argv[2] } });
      const lengths = [];
      socket.on("message", (data) => lengths.push(data.length) === 1 ? socket.send(Buffer.alloc(1e6)) : socket.close(4000));
      socket.on("close", (code) => console.log(JSON.stringify({ lengths, code })));`;
    expect(await run.node(script, `wss://${host}/socket`, BEARER)).toEqual({ lengths: [5, 1e6], code: 4000 });
    expect(logins()).toEqual([`Bearer ${token}`]);
  });

  test("gRPC: unary, an error, an unknown method, and a stream both ways, with their trailers", async () => {
    const script = `
      const grpc = require("@grpc/grpc-js");
      const client = new grpc.Client(process.argv[1], grpc.credentials.createSsl());
      const metadata = grpc.Metadata.fromHttp2Headers({ authorization: process.argv[2] });
      const outcome = (call, replies) => new Promise((resolve) => call.on("error", () => {}).on("status", (status) =>
        setImmediate(resolve, { replies, code: status.code, trailer: status.metadata.get("x-echo")[0] })));
      const unary = (method, text, replies = []) => outcome(client.makeUnaryRequest(
        "/test.Echo/" + method, Buffer.from, String, text, metadata, (error, reply) => replies.push(reply ?? error.details)), replies);
      const chat = client.makeBidiStreamRequest("/test.Echo/Chat", Buffer.from, String, metadata);
      const heard = [];
      // Each message waits for the answer to the last, so nothing on the way may buffer.
      chat.on("data", (text) => heard.push(text) < 3 ? chat.write(text) : chat.end()).write("hi");
      Promise.all([unary("Once", "tide"), unary("Once", "missing"), unary("Other", ""), outcome(chat, heard)])
        .then((outcomes) => console.log(JSON.stringify(outcomes))).then(() => client.close());`;
    expect(await run.node(script, `${host}:8443`, BEARER)).toMatchObject([
      { code: 0, replies: ["TIDE"], trailer: BEARER },
      { code: 5, replies: ["no such thing"], trailer: BEARER },
      { code: 12 },
      { code: 0, replies: ["hi!", "hi!!", "hi!!!"], trailer: BEARER },
    ]);
    expect(logins()).toEqual([`Bearer ${token}`]);
  });

  test("headless Chromium loads a page over HTTP/2, fetches and opens a WebSocket", async () => {
    const { origin: server, username, password } = new URL(run.env.HTTPS_PROXY);
    const env = { ...run.env };
    // A real origin's CA is among Chromium's roots, and this one's is not.
    const key = new X509Certificate(originLeaf.cert).publicKey.export({ type: "spki", format: "der" });
    if (way === "spliced") env.CHROME_EXTRA_FLAGS += `,${createHash("sha256").update(key).digest("base64")}`;
    const browser = await chromium.launch({
      executablePath: "/usr/bin/chromium",
      args: ["--disable-background-networking"],
      proxy: { server, username, password },
      env,
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.goto(`https://${host}/page`);
    const results = await page.evaluate(`Promise.all([
      document.title,
      fetch("/echo", { headers: { authorization: "${BEARER}" } }).then((reply) => reply.json()),
      new Promise((resolve) => (new WebSocket("wss://${host}/socket").onmessage = ({ data }) => resolve(data))),
    ])`);
    expect(results).toEqual(["Tides", { echo, bytes: 0 }, "hello"]);
    expect([origins.seen[0].httpVersion, logins()]).toEqual(["2.0", [`Bearer ${token}`]]);
    // Trusting the gate does not mean trusting everyone.
    if (way === "intercepted") await expect(page.goto("https://b.test/page")).rejects.toThrow("CERT_AUTHORITY_INVALID");
  });

  test("the log agrees", async () => {
    await curl(url);
    const passed = () => run.records().filter((line) => line.host === host && line.event === "egress_allow");
    const reasons = () => [...new Set(passed().map(({ reason }) => reason))].filter((reason) => reason !== "unused");
    await expect.poll(reasons).toEqual([way === "spliced" ? "spliced" : "unowned"]);
  });
});

test("curl accepts the leaf for an address, for which it sends no SNI", async () => {
  for (const address of [`127.0.0.1:${origins.port}`, `[::1]:${origins.ipv6Port}`])
    expect(await curl("-H", `Authorization: ${BEARER}`, `https://${address}/`)).toEqual({ echo: MASKED, bytes: 0 });
});

test("node:http has no way around the gate, and learns why it was refused", async () => {
  // Node's own proxy support gives the refusal as a response, and the preload's tunnel as an error.
  const script = `
    const say = (text) => console.log(JSON.stringify(text));
    require("node:http")
      .get(process.argv[1], (reply) => say(reply.resume().statusCode + " " + reply.headers["x-tidegate-error"]))
      .on("error", ({ message }) => say(message));`;
  expect(await run.node(script, `http://127.0.0.1:${origins.grpcPort}/`)).toContain("403 destination_blocked");
});
