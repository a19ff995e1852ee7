import { expect, test } from "vitest";
import { contentsOf } from "../../../lib/cards/contents.ts";
import { fromBase64, safeName } from "../../../lib/cards/files.ts";

const EMAIL = "To: lin@example.com\r\nSubject: Hi\r\n\r\nWords";
const encoded = (email: string) => JSON.stringify({ raw: Buffer.from(email).toString("base64url") });

async function lines(body: string, type = "application/json", omitted = 0) {
  const request = { url: "https://a.test/send?q=a%20b", headers: [["Content-Type", type]] };
  const { parts } = await contentsOf({ card: { sections: [], notes: [], omitted }, request }, Buffer.from(body));
  return parts.flatMap(({ fields }) => fields.map(({ label, key, value }) => `${label ?? key} = ${value}`));
}

test("a request whose card shows everything has no further contents", async () => {
  expect(await lines('{"id": "abcd"}')).toEqual([]);
  expect(await lines('{"id": "abcd"}', undefined, 1)).toEqual(["query.q = a b", "id = abcd"]);
});

test.each([
  [encoded(EMAIL), "application/json"],
  [EMAIL, "message/rfc822"],
  [`--r\r\nContent-Type: message/rfc822\r\n\r\n${EMAIL}\r\n--r--`, "multipart/related; boundary=r"],
])("an email is decoded however it is sent (%#)", async (body, type) => {
  expect((await lines(body, type)).map((line) => line.trim())).toEqual([
    "To = lin@example.com",
    "Subject = Hi",
    "Text = Words",
    `Source = ${EMAIL}`,
  ]);
});

test("an email that is too large for a card is decoded, and an ambiguous one shows its source", async () => {
  const many = Array.from({ length: 5000 }, (_, index) => `r${index}@example.net`);
  const shown = await lines(encoded(`Bcc: ${many.join(",\r\n ")}\r\n${EMAIL}`));
  expect(shown.filter((line) => line.startsWith("Bcc"))).toEqual(many.map((address) => `Bcc = ${address}`));
  const ambiguous = `X-Note: a\rBcc: eve@example.net\r\n${EMAIL}`;
  expect(await lines(encoded(ambiguous))).toEqual([`Source = ${ambiguous}`]);
});

test("a form's file is listed with its text", async () => {
  const form = '--b\r\nContent-Disposition: form-data; name="f"; filename="a.csv"\r\n\r\n1,2\r\n--b--\r\n';
  expect(await lines(form, "multipart/form-data; boundary=b")).toEqual([
    "f = 3 bytes of text/plain, named a.csv:\n1,2",
  ]);
});

test.each([
  ["report.PDF", "report.PDF"],
  ["a.svg", "a.svg.txt"],
  ["..\\..\\run.exe", "_._.._run.exe.txt"],
  ["-rf\u202efdp.sh", "_rf_fdp.sh.txt"],
  [null, "file.txt"],
])("the file %j is saved as %s", (name, saved) => {
  expect(safeName({ name, type: "", bytes: Buffer.from("text") })).toBe(saved);
});

test.each(["", "Y", "YQ", "YQ=", "YQ==\r\n", "YW\r\nJj", "-_-_", "+/+/Y"])("%j is read as Buffer reads it", (text) => {
  expect(Buffer.from(fromBase64(text))).toEqual(Buffer.from(text, "base64"));
});
