import { decode, encode, streamDecode, streamEncode } from "dns-packet";
import fc from "fast-check";
import { expect, test } from "vitest";
import { answer, answerStream } from "../../../dataplane/sidecar/dns.ts";
import { tidegate } from "../../support/cli.ts";
import { runs } from "../../support/fuzz.ts";

const query = (name, type = "A") => ({ type: "query", id: 7, flags: 256, questions: [{ name, type }] });
const ask = (packet, family = "IPv4") => decode(answer(encode(packet), family));
const addresses = (name, type, family) => ask(query(name, type), family).answers.map(({ data }) => data);

test("a name has one stand-in address of the sandbox's family, whatever its case", () => {
  expect(addresses("api.shop.test")).toEqual([expect.stringMatching(/^198\.1[89]\./)]);
  expect(addresses("API.Shop.test")).toEqual(addresses("api.shop.test"));
  expect(addresses("www.shop.test")).not.toEqual(addresses("api.shop.test"));
  expect(addresses("api.shop.test", "AAAA", "IPv6")).toEqual([expect.stringMatching(/^2001:2::/)]);
  expect(addresses("app.localhost")).toEqual(["127.0.0.1"]);
  expect(ask(query("API.Shop.test"))).toMatchObject({ id: 7, flag_ra: true, questions: [{ name: "API.Shop.test" }] });
});

test.each(["AAAA", "TXT", "MX", "SRV", "PTR", "UNKNOWN_65"])("%s gets an empty answer, not an error", (type) => {
  expect(ask(query("api.shop.test", type))).toMatchObject({ rcode: "NOERROR", answers: [] });
});

test("what is not a plain query gets an error or nothing", () => {
  expect(ask({ type: "query", questions: [] }).rcode).toBe("FORMERR");
  expect(ask({ ...query("a.test"), flags: 5 << 11 }).rcode).toBe("NOTIMP");
  expect(answer(encode({ ...query("a.test"), type: "response" }), "IPv4")).toBeUndefined();
  fc.assert(
    fc.property(fc.uint8Array(), (bytes) => (answer(Buffer.from(bytes), "IPv4")?.length ?? 0) <= 512),
    runs(100),
  );
});

test("queries over TCP may be split and joined anywhere", async () => {
  const bytes = Buffer.concat(["a.test", "b.test"].map((name) => streamEncode(query(name))));
  for (const chunks of [[bytes], [...bytes].map((byte) => Buffer.from([byte]))]) {
    const names = [];
    for await (const response of answerStream(chunks, "IPv4")) names.push(streamDecode(response).answers[0].name);
    expect(names).toEqual(["a.test", "b.test"]);
  }
});

test.each([
  [["--gate", "gate.test:8080"], "Write an address and a port"],
  [["--gate", "127.0.0.1:8080", "--port", "53"], "Port 53 is DNS"],
  [["--gate", "127.0.0.1:8080", "--port", "443; flush ruleset"], "from 1 to 65535"],
])("init refuses %j", async (flags, message) => {
  const { status, stderr } = await tidegate(["init", "--no-firewall", ...flags]);
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
});
