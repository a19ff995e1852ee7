import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { meaningOf } from "../../../dataplane/assess/approval.ts";
import { resignChunks } from "../../../dataplane/credentials/aws-chunks.ts";
import { AWS_KEYS, awsApp, sha256, signatureFault, signText } from "../../support/aws.ts";
import { send } from "../../support/client.ts";
import { startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const ZEROS = "0".repeat(64);
const signedFor = (service, headers = {}) => ({
  Authorization: `AWS4-HMAC-SHA256 Credential=${PLACEHOLDER}/20200101/eu-west-1/${service}/aws4_request, SignedHeaders=host;x-mine, Signature=${ZEROS}`,
  "X-Amz-Date": "20200101T000000Z",
  ...headers,
});
const chunked = (chunks, signatures = []) =>
  chunks
    .map(
      (data, at) =>
        `${data.length.toString(16)};chunk-signature=${signatures[at] ?? ZEROS}\r\n${data && `${data}\r\n`}`,
    )
    .join("");

async function start(aws) {
  const origin = await startOrigin((seen, response) => response.end(JSON.stringify(seen.headers)));
  return { origin, gate: await startGate(awsApp(aws), { origins: { "a.test": origin } }) };
}

test.each([false, true])("a body is hashed, a path escaped twice, and nothing is echoed (HTTP/2: %s)", async (h2) => {
  const { origin, gate } = await start();
  const headers = signedFor("lambda", {
    "X-Mine": "a   b",
    "X-Amz-Security-Token": PLACEHOLDER,
    "Accept-Encoding": "zstd",
  });
  const reply = await send(gate, "https://a.test/f/arn%3Aaws?b=2&a=%20x&a=1&flag", {
    method: "POST",
    headers,
    body: "{}",
    h2,
  });
  const [seen] = origin.requests;
  expect(signatureFault(seen)).toBeUndefined();
  expect(seen.headers.authorization).toMatch(/eu-west-1\/lambda\/.*;x-mine,/);
  for (const value of [...Object.values(AWS_KEYS), seen.headers.authorization.slice(-64)])
    expect(reply.text).not.toContain(value);
});

test("the app's own service and region win, and serve a client that signs nothing", async () => {
  const { origin, gate } = await start({ service: "s3", region: "us-east-1" });
  for (const headers of [{}, signedFor("iam")]) await send(gate, "https://a.test/b/k", { headers });
  expect(origin.requests.map(signatureFault)).toEqual([undefined, undefined]);
  expect(origin.requests[1].headers.authorization).toContain("/us-east-1/s3/");
});

test("a link presigned with the placeholder is signed, and someone else's is left alone", async () => {
  const { origin, gate } = await start();
  const link = (key) =>
    `/b/k?X-Amz-Credential=${key}%2F20200101%2Feu-west-1%2Fs3%2Faws4_request&x-id=Get&X-Amz-Signature=0`;
  for (const key of [PLACEHOLDER, "AKIAOTHER"]) await send(gate, `https://a.test${link(key)}`);
  const [ours, theirs] = origin.requests;
  expect([ours.url, signatureFault(ours)]).toEqual(["/b/k?x-id=Get", undefined]);
  expect([theirs.url, theirs.headers.authorization]).toEqual([link("AKIAOTHER"), undefined]);
});

test("what cannot be signed is refused with its cause", async () => {
  const { origin, gate } = await start();
  expect((await send(gate, "https://a.test/")).text).toContain("sign it with any key");
  const headers = signedFor("transcribe", { "x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-EVENTS" });
  expect((await send(gate, "https://a.test/", { method: "POST", headers, body: "x" })).text).toContain("event stream");
  expect(origin.connections).toBe(0);
});

test("signed chunks are chained to the new signature, and a broken one never arrives whole", async () => {
  const { origin, gate } = await start();
  const headers = signedFor("s3", {
    "x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD",
    "Content-Encoding": "aws-chunked",
  });
  const put = (body) => send(gate, "https://a.test/b/k", { method: "PUT", headers, body });
  for (const chunks of [
    ["hello", ""],
    ["a".repeat(131072), "b".repeat(70000), ""],
  ]) {
    await put(`${chunked(chunks)}\r\n`);
    const seen = origin.requests.at(-1);
    expect(signatureFault(seen)).toBeUndefined();
    const [time, scope] = [seen.headers["x-amz-date"], /\/(\S+),/.exec(seen.headers.authorization)[1]];
    let previous = seen.headers.authorization.slice(-64);
    const signatures = chunks.map(
      (data) =>
        (previous = signText(scope, "AWS4-HMAC-SHA256-PAYLOAD", time, scope, previous, sha256(""), sha256(data))),
    );
    expect(`${seen.body}`).toBe(`${chunked(chunks, signatures)}\r\n`);
  }
  expect((await put(`ffffffff;chunk-signature=${ZEROS}\r\n`)).text).toContain("signed chunks of at most");
  expect(origin.requests).toHaveLength(2);
});

test("a retry that is signed anew is the request that was approved, and one for another service is not", () => {
  const origin = { scheme: "https", host: "a.test", port: 443 };
  const meaning = (headers) => meaningOf({ method: "PUT", origin, target: "/b/k", headers: Object.entries(headers) });
  const retry = {
    Authorization: signedFor("s3").Authorization.replace(ZEROS, sha256("")),
    "X-Amz-Date": "20200101T000101Z",
  };
  expect(meaning(retry)).toEqual(meaning(signedFor("s3")));
  expect(meaning(signedFor("iam"))).not.toEqual(meaning(signedFor("s3")));
});

// The worked example in S3's reference, "Signature calculations for trailing headers".
test.each([1 << 20, 61])("chunks and a trailer get AWS's own signatures, in pieces of %d bytes", async (size) => {
  const body = (signatures) =>
    `${chunked(["a".repeat(65536), "a".repeat(1024), ""], signatures)}x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:${signatures[3] ?? ZEROS}\r\n\r\n`;
  const scope = "20130524/us-east-1/s3/aws4_request";
  const resign = resignChunks("106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e", async (kind, text) =>
    signText(scope, `AWS4-HMAC-SHA256-${kind}`, "20130524T000000Z", scope, text),
  );
  const pieces = body([]).match(new RegExp(`.{1,${size}}`, "gs"));
  expect(`${await buffer(Readable.from(pieces).pipe(resign))}`.replace(/a{99,}/g, "")).toBe(
    body([
      "b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
      "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
      "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
      "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435",
    ]).replace(/a{99,}/g, ""),
  );
});

test.each([
  ["aws_unsigned", "/", {}],
  ["aws_payload", "/", signedFor("s3", { "X-Amz-Content-Sha256": "STREAMING-AWS4-HMAC-SHA256-EVENTS" })],
  ["aws_query", `/?${"a&".repeat(2001)}`, signedFor("s3")],
])("nobody is asked about a request that cannot be signed (%s)", async (detail, path, headers) => {
  const gate = await startGate(awsApp({}, "ASK"), { origins: { "a.test": await startOrigin() }, asks: true });
  expect((await send(gate, `https://a.test${path}`, { headers })).error).toBe("bad_request");
  await expect.poll(gate.records).toMatchObject([{ policy: "ASK", detail }]);
  expect(await gate.approvals()).toEqual([]);
});
