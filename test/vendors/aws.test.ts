import { Agent } from "node:https";
import { Readable } from "node:stream";
import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { PLACEHOLDER } from "../../crds/names.ts";
import { AWS_KEYS, awsApp, signatureFault } from "../support/aws.ts";
import { openTls } from "../support/client.ts";
import { startGate } from "../support/gate.ts";
import { startOrigin } from "../support/origin.ts";

/** Keys, region and endpoint are all given, so the SDK looks nothing up. */
async function start(rule) {
  const origin = await startOrigin((seen, response) => {
    const fault = signatureFault(seen);
    if (fault) return response.writeHead(403).end(`<Error><Code>${fault}</Code></Error>`);
    if (seen.url.includes("list-type"))
      return response.end("<ListBucketResult><KeyCount>3</KeyCount></ListBucketResult>");
    response.end(seen.method === "GET" ? `signed by ${AWS_KEYS.access_key_id}` : "");
  });
  const gate = await startGate(awsApp({}, rule), { origins: { "a.test": origin }, asks: rule === "ASK" });
  const httpsAgent = Object.assign(new Agent(), {
    createConnection: (_options, done) => void openTls(gate, "a.test").then((socket) => done(null, socket), done),
  });
  const s3 = new S3Client({
    ...{
      endpoint: "https://a.test",
      forcePathStyle: true,
      region: "eu-west-1",
      defaultsMode: "standard",
      maxAttempts: 1,
    },
    credentials: { accessKeyId: PLACEHOLDER, secretAccessKey: PLACEHOLDER },
    requestHandler: { httpsAgent },
  });
  onTestFinished(() => s3.destroy());
  return { origin, gate, s3 };
}

const Bucket = "reports";
const upload = (bytes) =>
  new PutObjectCommand({
    Bucket,
    Key: "big",
    Body: Readable.from(Array(bytes >> 16).fill(Buffer.alloc(65536, "x"))),
    ContentLength: bytes,
  });

test("the AWS SDK, with placeholder keys, lists, writes and reads at an origin that checks each signature", async () => {
  const { origin, s3 } = await start();
  const Key = "2027/q1 (final)/é+ü*=&.txt";
  expect(await s3.send(new ListObjectsV2Command({ Bucket, Prefix: "a b/+~*", Delimiter: "/" }))).toMatchObject({
    KeyCount: 3,
  });
  await s3.send(new PutObjectCommand({ Bucket, Key, Body: "hello", Metadata: { note: "two  spaces" } }));
  const { Body } = await s3.send(new GetObjectCommand({ Bucket, Key, Range: "bytes=0-" }));
  expect(await Body.transformToString()).toBe(`signed by ${"*".repeat(20)}`);
  expect(`${origin.requests[1].body}`).toBe("hello");
  expect(JSON.stringify(origin.requests.map(({ headers }) => headers))).not.toContain(PLACEHOLDER);
});

test("a streamed upload is not held, so it may be larger than any body that the gate reads", async () => {
  const { origin, s3 } = await start();
  await s3.send(upload(33 << 20));
  expect(origin.requests[0].headers["x-amz-content-sha256"]).toBe("STREAMING-UNSIGNED-PAYLOAD-TRAILER");
  expect(origin.requests[0].body.length).toBeGreaterThan(33 << 20);
});

test("a streamed upload can wait for a person", async () => {
  const { origin, gate, s3 } = await start("ASK");
  const sending = s3.send(upload(1 << 17));
  await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
  await gate.decide((await gate.approvals("pending"))[0], { decision: "APPROVED" });
  await sending;
  expect(origin.requests).toHaveLength(1);
});
