import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { filtering } from "../../../dataplane/body/filter.ts";
import { fieldMasker } from "../../../dataplane/credentials/field-masker.ts";
import { send } from "../../support/client.ts";
import { resource, secret, startGate, TOKEN } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

const answer = (token) =>
  `{"name": "é", "body": ${JSON.stringify('"temp_clone_token": "a mention"')}, "temp_clone_token": "${token}",
    "parent": {"temp_clone_token":"${token.repeat(40)}"}, "fork": {"temp_clone_token": null}, "source": {"temp_clone_token": ""}}`;
const [SENT, MASKED] = [answer("AAB3XQ7Z"), answer("********")];

test("a field is masked wherever the stream is cut, and nothing else changes", async () => {
  const bytes = Buffer.from(SENT);
  const mask = (chunks) => text(Readable.from(chunks).pipe(filtering(fieldMasker(["other", "temp_clone_token"]))));
  for (let cut = 1; cut < bytes.length; cut++)
    expect(await mask([bytes.subarray(0, cut), bytes.subarray(cut)])).toBe(MASKED);
  expect(await mask([...bytes].map((byte) => Buffer.of(byte)))).toBe(MASKED);
  // A long chunk is searched for the names first.
  const pad = " ".repeat(300);
  const padded = Buffer.from(pad + SENT + pad);
  for (let cut = 1; cut < padded.length; cut++)
    expect(await mask([padded.subarray(0, cut), padded.subarray(cut)])).toBe(pad + MASKED + pad);
});

test("GitHub's clone token stays in the gate, also in a compressed answer, and a repository's file is left alone", async () => {
  const origin = await startOrigin(({ url }, response) =>
    url.endsWith("pulls")
      ? response.writeHead(200, { "Content-Encoding": "gzip" }).end(gzipSync(SENT))
      : response.end(SENT),
  );
  const spec = { provider: "github", urls: ["https://git.test/*"], credentials: { secretRef: { name: "token" } } };
  const gate = await startGate([secret("token", { access_token: TOKEN }), resource("ExternalApp", "github", spec)], {
    origins: { "git.test": origin },
  });
  const get = (path) => send(gate, `https://git.test/api/v3/repos/acme/shop${path}`);
  expect((await get("")).text).toBe(MASKED);
  expect(String(gunzipSync((await get("/pulls")).body))).toBe(MASKED);
  expect((await get("/contents/fixture.json")).text).toBe(SENT);
});
