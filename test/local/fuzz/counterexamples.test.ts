// Inputs that a property or a measurement once found, kept so that no seed has to find them again.
import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import { signerFor } from "../../../dataplane/credentials/aws.ts";
import { scrubWhole } from "../../../dataplane/credentials/scrubber.ts";
import { serverNames } from "../../../dataplane/listeners/first-bytes.ts";
import { toHttp2 } from "../../../dataplane/relay/http2-messages.ts";
import { emailEntries } from "../../../lib/cards/email.ts";
import { inRanges } from "../../../lib/destination/cidr.ts";
import { endToEnd } from "../../../lib/http/headers.ts";
import { bodyFormat } from "../../../lib/http/request.ts";
import { overrideSearch } from "../../../lib/policy/match/method-override.ts";
import { latin1 } from "../../support/fuzz.ts";
import { policy, shop } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";

const judge = judgeUnder([...shop(), policy([{ action: "unspecified", policy: "ALWAYS" }])]);

test.each(["/v1/..%20", "/v1/..%01", "/v1/..%01/x/.."])(
  "%s gets no credential, since a URL parser trims it once it is decoded",
  (path) => {
    expect(judge("GET", path).contained).toBe(false);
  },
);

test.each(["%2Emethod", ".%6Dethod", "[_method]", "_method]", `${"[".repeat(300)}_method`])(
  "the field %s overrides the method",
  (name) => {
    expect(judge("POST", `/v1/orders/7?${name}=DELETE`).policy).toBe("DENY");
    expect(judge("POST", "/v1/orders/7", { body: `${name}=DELETE` }).policy).toBe("DENY");
  },
);

test("a nested field named _method overrides nothing", () => {
  expect(judge("POST", "/v1/orders/7?a[b][_method]=DELETE", { body: "a[b][_method]=DELETE" }).policy).toBe("ALWAYS");
});

test("a server name keeps its high bits", async () => {
  const extensions = "\0\x0f\0\0\0\x0b\0\x09\0\0\x06\xe1.test";
  const hello = `\x16\x03\x01\0\x3e\x01\0\0\x3a\x03\x03${"r".repeat(32)}\0\0\x02\x13\x01\x01\0${extensions}`;
  expect(await serverNames(new PassThrough().end(latin1(hello)))).toEqual(["á.test"]);
});

test.each([String.raw`key\\/of\\u002B1`, "key%252fof%252b1"])(
  "a secret that is escaped twice, as %s, is scrubbed",
  (echo) => {
    const secret = { value: "key/of+1", placeholder: "PLACE", inBodies: "placeholder" };
    expect(`${scrubWhole(Buffer.from(echo), [secret])}`).toBe("PLACE");
  },
);

test("a character set whose quote is never closed is unknown", () => {
  const formatOf = (charset) => bodyFormat([["Content-Type", `application/json; charset=${charset}`]]);
  expect(['"utf-8;', 'utf-8"', '"utf-8";', "utf-8"].map(formatOf)).toEqual([undefined, undefined, "json", "json"]);
});

test("a range that is written as mapped holds IPv4 addresses", () => {
  expect(["10.1.2.3", "11.0.0.0", "::a01:203"].map(inRanges(["::ffff:10.0.0.0/104"]))).toEqual([true, false, false]);
});

test("a quote that is never closed hides no recipient", async () => {
  const entries = await emailEntries(Buffer.from('To: "ada@example.com, eve@example.com\r\n\r\n'));
  expect(entries.map(({ value }) => value).join()).toContain("eve@example.com");
});

// Each is of a size that a sandbox or a tenant can send, and invites work that grows with its square, or faster.
describe("long and repetitive input", () => {
  const signed = (target, headers) => {
    const request = { method: "GET", origin: { scheme: "https", host: "a.test", port: 443 }, target, headers };
    const signing = { aws: { region: "r", service: "s" }, fields: { access_key_id: "a", secret_access_key: "b" } };
    const signer = signerFor(signing, request, request);
    return typeof signer === "function" ? signer(request) : signer;
  };

  test("a query or a header that is repeated, to be signed for AWS", async () => {
    expect(await signed(`/?${"a&".repeat(32_000)}`, [])).toMatchObject({ code: "bad_request", detail: "aws_query" });
    const { request } = await signed(`/?${"a&".repeat(2000)}`, Array(5500).fill(["x-amz-a", "b"]));
    expect(request.headers.join()).toContain("SignedHeaders=x-amz-a;x-amz-date,");
  });

  test("a header that is repeated, or a long Connection", () => {
    expect(toHttp2(Array(13_000).fill(["a", ""])).a).toHaveLength(13_000);
    expect(endToEnd([["Connection", "ac,".repeat(10_000)], ...Array(6000).fill(["ab", ""])])).toHaveLength(6000);
  });

  test("a long path with many readings", () => {
    expect(brief(judge("GET", `/v1/files//./%41;x${"/git".repeat(15_000)}`))).toBe("malformed");
    expect(brief(judge("GET", `/v1/files/a%2Fb${"/git".repeat(4000)}`))).toBe("ALWAYS files default");
  });

  test("a body of spaces or of overrides", () => {
    expect(overrideSearch("POST", [["Content-Type", "multipart/form-data"]])(" ".repeat(2 ** 23))).toEqual([]);
    expect(new Set(overrideSearch("POST", [])("&_method=a".repeat(2 ** 20)))).toEqual(new Set(["A", "*"]));
  });

  test.each(["a-", "\\", "a"])("a secret of %j repeated, in an answer of the same", (unit) => {
    const value = `${unit.repeat(4000)}-b`;
    const text = `${unit.repeat(30_000)}-b`;
    const clean = `${scrubWhole(Buffer.from(text), [{ value, placeholder: "PLACE", inBodies: "mask" }])}`;
    expect([clean.length, clean.slice(-value.length)]).toEqual([text.length, "*".repeat(value.length)]);
  });
});
