// The readers of streamed fields, against the parsers that an origin would use.
import fc from "fast-check";
import { expect, test } from "vitest";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { FieldSearch } from "../../../dataplane/credentials/foreign-fields.ts";
import { formDecode } from "../../../lib/fields/form.ts";
import { holds, oneOf, runs } from "../../support/fuzz.ts";

const names = new Set(["token"]);
const PLACES = {
  placeholders: [PLACEHOLDER, `Bearer ${PLACEHOLDER}`],
  header: /^authorization$/i,
  query: names,
  form: names,
  json: names,
};

function refusalOf(type, body, size) {
  const request = { method: "POST", target: "/", headers: [["Content-Type", type]] };
  const take = new FieldSearch(PLACES, []).body(request);
  for (let at = 0; at < body.length; at += size) {
    const refusal = take(body.subarray(at, at + size));
    if (refusal) return refusal.code;
  }
  return undefined;
}

const TRAPS = ['","token":"a', "&token=a", '\r\nContent-Disposition: form-data; name="token"\r\n\r\na', "\\", ",", "é"];
const fields = fc.array(fc.tuple(oneOf("token", "a", "tokens", "a,"), oneOf(PLACEHOLDER, "", "x", ...TRAPS)), {
  maxLength: 4,
});

const WRITERS = {
  form: (all) => new Response(new URLSearchParams(all)),
  json(all) {
    const members = all.map((field) => field.map((text) => JSON.stringify(text)).join(" :\n"));
    const text = `{ ${[...members, '"deep": [{"token": "a"}]'].join(",  ")}}`;
    return new Response(text, { headers: { "Content-Type": "application/json" } });
  },
  multipart(all) {
    const form = new FormData();
    for (const [name, value] of all) form.append(name, value);
    return new Response(form);
  },
};

test.each(Object.keys(WRITERS))(
  "%s is refused just if a field holds a credential, however it is cut",
  async (format) => {
    await holds(300, fc.tuple(fields, oneOf(1, 2, 7, 50, 1e6)), ["passed", "refused"], async ([all, size]) => {
      const written = WRITERS[format](all);
      const body = Buffer.from(await written.arrayBuffer());
      const foreign = all.some(([name, value]) => name === "token" && value !== "" && value !== PLACEHOLDER);
      expect(refusalOf(written.headers.get("content-type"), body, size)).toBe(
        foreign ? "foreign_credential" : undefined,
      );
      return foreign ? "refused" : "passed";
    });
  },
);

test.each([
  [`Bearer ${PLACEHOLDER}`, undefined],
  ["Bearer a", "foreign_credential"],
])("a request in a batch with %s, cut at every length", (value, code) => {
  const request = `POST /a?token=${PLACEHOLDER} HTTP/1.1\r\nAuthorization: ${value}\r\n\r\nAuthorization: data`;
  const body = Buffer.from(`--b\r\nContent-Type: application/http\r\n\r\n${request}\r\n--b--\r\n`);
  for (let size = 1; size <= body.length; size++)
    expect(refusalOf("multipart/mixed; boundary=b", body, size)).toBe(code);
});

test.each([
  ["application/json", '\ufeff{"text":"the token: a","deep":{"token":"a"}}', undefined],
  ["application/json", '\ufeff{"token":"a"}', "foreign_credential"],
  ["text/plain", "\n# Notes\nthe token: a", undefined],
  ["text/plain", '\ufeff{"token":"a"}', "foreign_credential"],
  ["text/plain", "\ufeff \n\v    {token: 'a'}", "foreign_credential"],
])("%s that begins with a byte order mark or white space, cut at every length: %j", (type, text, code) => {
  const body = Buffer.from(text);
  for (let size = 1; size <= body.length; size++) expect(refusalOf(type, body, size)).toBe(code);
});

test("a field decodes as in URLSearchParams, also with stray escapes", () => {
  const unit = oneOf("%", "+", "%2B", "%25", "%c3", "%A9", "%ff", "%u", "4", "a");
  const property = fc.property(fc.string({ unit }), (text) => {
    expect(formDecode(text)).toBe(new URLSearchParams(`a=${text}`).get("a"));
  });
  fc.assert(property, runs(300));
});
