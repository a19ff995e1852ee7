// A body that comes a byte at a time takes far more memory than its length.
import { once } from "node:events";
import { connect, createServer } from "node:http2";
import { PassThrough, Readable, Writable } from "node:stream";
import { expect, test } from "vitest";
import { chain } from "../../../dataplane/body/streams.ts";
import { MessageReader } from "../../../dataplane/http1/reader.ts";
import { writeMessage } from "../../../dataplane/http1/writer.ts";
import { overheadAfter } from "../../../dataplane/limits/pieces.ts";
import { receiveBody } from "../../../dataplane/relay/http2-messages.ts";
import { dial, openHttp2, openTls } from "../../support/client.ts";
import { shop } from "../../support/gate.ts";
import { serve, startRawOrigin } from "../../support/origin.ts";
import { KIB, startCrowd } from "./crowd.ts";

const firstPiece = async (content) => (await once(content, "data"))[0];

test("a byte of a chunked body does not keep the bytes that came with it", async () => {
  const origin = await startRawOrigin((socket) => socket.write(`1;${"x".repeat(4000)}\r\na\r\n`));
  const reader = new MessageReader(await dial(origin.port), { onHead() {}, onUnread() {}, onEnd() {} });
  expect((await firstPiece(reader.body("chunked").content)).buffer.byteLength).toBe(1);
});

test("nor does a byte of an HTTP/2 body", async () => {
  const { server, port } = await serve(createServer());
  const socket = await dial(port);
  const piece = new Promise((resolve) =>
    server.on("stream", (stream) =>
      resolve(
        firstPiece(
          receiveBody(
            stream.on("error", () => {}),
            0,
          )().content,
        ),
      ),
    ),
  );
  const session = connect("http://a.test", { createConnection: () => socket }).on("error", () => {});
  const stream = session.request({ ":method": "POST", padding: "x".repeat(4000) }).on("error", () => {});
  stream.write("a");
  expect((await piece).buffer.byteLength).toBe(1);
});

test.each(["HTTP/1.1", "HTTP/2"])("pieces that wait are charged, in %s", async (version) => {
  const answers = [["93.184.216.34"]];
  // The tunnel opens, and the request then waits for its look-up with its body unread.
  const resolve = async () => answers.shift() ?? new Promise(() => {});
  const { gate, inUse } = await startCrowd(shop(), { resolve, connectTo: [] });
  const sink =
    version === "HTTP/2"
      ? (await openHttp2(gate, "api.shop.test")).request({ ":method": "PUT" }).on("error", () => {})
      : await openTls(gate, "api.shop.test");
  if (version !== "HTTP/2") sink.write("PUT / HTTP/1.1\r\nHost: api.shop.test\r\nContent-Length: 1000\r\n\r\n");
  for (let count = 0; count < 500; count++) await new Promise((written) => sink.write("a", written));
  await expect.poll(() => inUse("buffered_bytes")).toBeGreaterThan(100 * KIB);
});

const bytesOneByOne = () => Readable.from(Array(100_000).fill(Buffer.from("a")));

test("so are those that wait in any stage after a stream", async () => {
  const source = bytesOneByOne();
  const stages = [new PassThrough({ highWaterMark: 100 }), new PassThrough({ highWaterMark: 100 })];
  stages.reduce(chain, source);
  await once(source, "pause");
  await expect.poll(() => overheadAfter(source)).toBeGreaterThan(390 * 256);
});

test("a connection that takes nothing is given only about a thousand pieces", async () => {
  const [content, socket] = [bytesOneByOne(), new Writable({ write() {} })];
  void writeMessage(socket, "", { content, trailers: () => [] }, 100_000);
  await once(content, "pause");
  expect(socket.writableLength).toBe(Math.ceil((256 * KIB) / 257));
});
