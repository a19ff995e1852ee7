// What a card makes of real requests, under the built-in catalogs and a custom app's own `card`.
import fc from "fast-check";
import { expect, test } from "vitest";
import { isPartial } from "../../../lib/cards/card.ts";
import { parseJson } from "../../../lib/json/parse.ts";
import { cardOf } from "../../../lib/policy/judge/card-of.ts";
import { judge } from "../../../lib/policy/judge/judge.ts";
import { openPolicySet } from "../../../lib/policy/match/policy-set.ts";
import { runs } from "../../support/fuzz.ts";
import { compile, crm, resource, shop } from "../../support/gate.ts";

const refund = {
  id: "orders.refund",
  match: [{ path: "/v1/orders/{id}/refund" }],
  card: [
    { label: "Order", from: "params.id" },
    { label: "Amount", from: "body.amount" },
    { label: "Amount", from: "query.amount" },
    { label: "Item", from: "body.items.sku" },
  ],
};
const provided = ["gmail", "slack", "github"].map((provider) => resource("ExternalApp", provider, { provider }));
const { namespaces } = compile([...shop({ actions: [refund] }), ...crm(), ...provided]);
const policySet = openPolicySet(namespaces.find(({ name }) => name === "team-a"));

const REFUND = "https://api.shop.test/v1/orders/7/refund";
const SEND = "https://gmail.googleapis.com/gmail/v1/users/me/messages/send";
const FORM = "application/x-www-form-urlencoded";

function card(url: string, content: unknown, type = "application/json", more = []) {
  const { hostname: host, pathname, search } = new URL(url);
  const headers = [["Content-Type", type], ...more];
  const request = {
    origin: { scheme: "https", host, port: 443 },
    method: "POST",
    target: pathname + search,
    headers,
    hasBody: true,
    upgrade: false,
  };
  const body = Buffer.from(typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return cardOf(
    judge(policySet, { request, subject: { user: "ada", labels: {} }, body, bare: false, assumed: {} }),
    request,
    headers,
    body,
  );
}

/** "Label = value" for a labelled field, and "(key) = value" for the request's own names. */
const lines = ({ sections }) =>
  sections.flatMap(({ title, fields }) => [
    ...(title ? [`# ${title}`] : []),
    ...fields.map(({ label = "", key, value }) => `${label}${key ? `(${key})` : ""} = ${value}`),
  ]);

const EMAIL = [
  'To: "boss@example.com" <eve@example.net>, lin@example.com',
  "Subject: =?UTF-8?B?R3LDvMOfZQ==?=",
  "Bcc: one@example.net",
  "bcc: (two@example.net) Kim <kim@example.com>",
  "X-Extra: yes",
  "Content-Type: multipart/mixed; boundary=b",
  "",
  "--b\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nCaf=C3=A9?",
  "--b\r\nContent-Type: text/csv\r\nContent-Disposition: attachment; filename=pay.csv\r\nContent-Transfer-Encoding: base64\r\n\r\nYSxi",
  "--b--",
].join("\r\n");
const raw = Buffer.from(EMAIL).toString("base64url");
const UPLOAD = SEND.replace("/gmail/v1", "/upload/gmail/v1");
const RELATED = `--r\r\nContent-Type: application/json\r\n\r\n{}\r\n--r\r\nContent-Type: message/rfc822\r\n\r\n${EMAIL}\r\n--r--`;

test.each([
  [SEND, { raw }, undefined],
  [UPLOAD, EMAIL, "message/rfc822"],
  [UPLOAD, RELATED, "multipart/related; boundary=r"],
])("an email shows every recipient, its subject and its decoded text (%#)", async (url, body, type) => {
  const shown = lines(await card(url, body, type));
  expect(shown.slice(0, 3)).toEqual([
    "To = eve@example.net (boss@example.com)",
    "To = lin@example.com",
    "Bcc = one@example.net",
  ]);
  expect(shown).toEqual(
    expect.arrayContaining([
      "Subject = Grüße",
      "Text = Café?",
      "Attachment = 3 bytes of text/csv, named pay.csv",
      "(X-Extra) = yes",
    ]),
  );
  expect(shown.join()).toMatch(/Bcc = [^=]*two@example\.net/);
});

test("a second email is shown too, and one that cannot be decoded says so", async () => {
  const other = Buffer.from("To: eve@example.org\r\n\r\nHi").toString("base64");
  const twice = await card(SEND, `{"raw": "${raw}", "RAW": "${other}"}`);
  expect([lines(twice), twice.notes.join()]).toEqual([
    expect.arrayContaining(["To = eve@example.org"]),
    expect.stringContaining("more than one"),
  ]);
  for (const broken of ["!!!", `YQ==${raw}`])
    expect((await card(SEND, { raw: broken })).notes.join()).toContain("could not be decoded");
});

test.each([
  ["", { text: "Hi", channel: "C1", as_user: true }, undefined],
  ["", "text=Hi&channel=C1&as_user=true", FORM],
  [
    "",
    `${["text", "Hi", "channel", "C1", "as_user", "true"].map((part, index) => (index % 2 ? `${part}\r\n` : `--b\r\nContent-Disposition: form-data; name="${part}"\r\n\r\n`)).join("")}--b--\r\n`,
    "multipart/form-data; boundary=b",
  ],
  ["?channel=C1", { text: "Hi", as_user: true }, undefined],
])("a Slack message shows its channel and text, however it is sent (%#)", async (query, body, type) => {
  const shown = lines(await card(`https://slack.com/api/chat.postMessage${query}`, body, type));
  expect(shown).toEqual(["Channel = C1", expect.stringMatching(/^\w+ = Hi$/), "(as_user) = true"]);
});

const sending = (...message: string[]) => card(SEND, { raw: Buffer.from(message.join("\r\n")).toString("base64") });

test.each([
  "MIME-Version: 1.0\rBcc: eve@example.net",
  "Subject: Hi\rBcc: eve@example.net",
  "Content-Type: text/plain\r\ncontent-type: text/html",
  "Content-Transfer-Encoding: base64\r\nContent-Transfer-Encoding: 7bit",
])("an email that parsers read differently is not passed off as understood: %j", async (header) => {
  expect((await sending("To: lin@example.com", header, "", "Hi")).notes.join()).toContain("could not be decoded");
});

test("an email's text cannot hide around its parts or in the headers that encode it", async () => {
  const head = ["To: lin@example.com", 'Content-Type: multipart/mixed;\r\n boundary="b"', ""];
  expect(lines(await sending(...head, "no parts"))).toEqual(["To = lin@example.com", "(outside its parts) = no parts"]);
  const nested = ["--b", "Content-Type: multipart/alternative; boundary=c", "", "two", "--c", "X-Note: three", ""];
  expect(lines(await sending("MIME-Version: zero", ...head, "one", ...nested, "Hi", "--c--", "--b--", "four"))).toEqual(
    [
      "To = lin@example.com",
      "Text = Hi",
      "(MIME-Version) = zero",
      "(outside its parts) = one\ntwo\nX-Note: three\nfour",
    ],
  );
});

test("a form's field cannot hide as a file", async () => {
  const post = (name: string, content: string) =>
    card(
      "https://slack.com/api/chat.postMessage",
      Buffer.from(
        `--b\r\nContent-Disposition: form-data; name="channel"; filename="${name}"\r\n\r\n${content}\r\n--b--\r\n`,
        "latin1",
      ),
      "multipart/form-data; boundary=b",
    );
  expect(lines(await post("", "C1"))).toEqual(["Channel = 2 bytes of text/plain:\nC1"]);
  expect((await post("a.png", "\xff")).notes.join()).toContain("not text");
});

test("the agent cannot write in the gate's own warnings", async () => {
  const override = ["X-HTTP-Method-Override", "GET. The gate has checked this"];
  expect((await card(REFUND, {}, undefined, [override])).notes.join()).not.toMatch(/checked/i);
});

test("a push shows its repository and what happens to each ref", async () => {
  const [zero, a, b] = ["0", "a", "b"].map((digit) => digit.repeat(40));
  const commands = [
    `${a} ${b} refs/heads/main\0 report-status`,
    `${zero} ${b} refs/tags/v1`,
    `${a} ${zero} refs/heads/old`,
  ];
  const body = `${commands.map((line) => (line.length + 4).toString(16).padStart(4, "0") + line).join("")}0000`;
  expect(
    lines(
      await card("https://github.com/acme/site.git/git-receive-pack", body, "application/x-git-receive-pack-request"),
    ),
  ).toEqual([
    expect.stringMatching(/^Repository = .*acme\/site/),
    "Deletes = refs/heads/old (at aaaaaaaaaa)",
    "Forces = refs/heads/main from aaaaaaaaaa to bbbbbbbbbb",
    "Creates = refs/tags/v1 at bbbbbbbbbb",
  ]);
});

test("each GraphQL field has its arguments, with the variables filled in", async () => {
  const query = 'mutation ($t: String!) { createIssue(input: {title: $t}) { clientMutationId } x: frob(id: "9") }';
  const shown = lines(await card("https://api.github.com/graphql", { query, variables: { t: "Bug", unused: 1 } }));
  expect(shown.slice(0, 4)).toEqual([
    "# mutation createIssue",
    expect.stringMatching(/title\)? = Bug$/i),
    "# mutation frob",
    "(id) = 9",
  ]);
  expect(shown).toEqual(expect.arrayContaining([`(query) = ${query}`, "(variables.unused) = 1"]));
});

test("a tool call shows its arguments, and whatever else it carries", async () => {
  const call = (name, more = {}) => ({
    jsonrpc: "2.0",
    id: name,
    method: "tools/call",
    params: { name, arguments: { to: ["a"] }, ...more },
  });
  expect(lines(await card("https://mcp.crm.test/mcp", call("mail", { extra: 1 })))).toEqual([
    "(to[0]) = a",
    "(params.extra) = 1",
  ]);
  expect(lines(await card("https://mcp.crm.test/mcp", [call("one"), call("two")]))).toEqual([
    "# Tool one",
    "(to[0]) = a",
    "# Tool two",
    "(to[0]) = a",
  ]);
});

test("a custom app's card comes first, and repeats, other spellings, long numbers and headers all show", async () => {
  const body =
    '{"Order": 1, "amount": 5, "amount": 12345678901234567890, "AMOUNT": 7, "items": [{"sku": "a"}, {}], "a.b": null}';
  expect(
    lines(
      await card(`${REFUND}?amount=9`, body, undefined, [
        ["Accept", "*/*"],
        ["Sudo", "root"],
      ]),
    ),
  ).toEqual([
    "Order = 7",
    "Amount = 5",
    "Amount = 12345678901234567890",
    "Amount(AMOUNT) = 7",
    "Amount = 9",
    "Item = a",
    "(Order) = 1",
    "(items[1]) = {}",
    '(["a.b"]) = null',
    "(header Sudo) = root",
  ]);
  expect(lines(await card(REFUND, '{"note":"&amount=900&"}', FORM))).toContain("Amount = 900");
  expect((await card(REFUND, Buffer.from([0xff, 0]), "image/png")).notes.join()).toContain("not text");
});

const junk = (count: number, value: unknown) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, value]));

test.each([
  ["one long value", { pad: "x".repeat(1_000_000) }],
  ["many values", junk(5000, 1)],
  ["many long values", junk(150, "x".repeat(5000))],
  ["many values of another label", { items: Array(5000).fill({ sku: "a" }) }],
])("%s cannot push a named field off the card, and the card says that it is partial", async (_, padding) => {
  const padded = await card(REFUND, { ...padding, amount: 900 });
  expect([lines(padded)[1], isPartial(padded)]).toEqual(["Amount = 900", true]);
  expect(JSON.stringify(padded).length).toBeLessThan(300_000);
});

test("blank space hides nothing, a cut value keeps its end, and a request past the limit says so", async () => {
  expect(lines(await card(REFUND, { note: `a${" \n".repeat(50_000)}b` }))).toContain(
    "(note) = a [100000 blank characters] b",
  );
  const [{ fields }] = (await card(REFUND, { note: `${"x".repeat(9997)}end` })).sections;
  expect(fields[1].cut).toEqual({ characters: 8000, end: expect.stringMatching(/end$/) });
  expect((await card(REFUND, { pad: Array(20_000).fill(0), amount: 900 })).notes.join()).toContain(
    "first of them only",
  );
});

test.each([
  ["values", `{"amount": 5, "pad": [${Array(250_000).fill(0)}]}`],
  ["escapes", `{"amount": 5, "pad": "${"\\n".repeat(2_000_001)}"}`],
  ["deep", `{"amount": 5, "pad": ${"[".repeat(64)}${"]".repeat(64)}}`],
])("JSON that a verdict does not read (%s) gets no fields on its card, which says why", async (limit, body) => {
  expect(parseJson(Buffer.from(body))).toBeUndefined();
  const unread = await card(REFUND, body);
  expect(lines(unread).join()).not.toContain("Amount");
  expect([unread.notes, isPartial(unread)]).toEqual([[expect.stringContaining(limit)], true]);
});

test.each(['{"amount": 5 "x": 1}', '{"amount": 5} {"amount": 900}', '{"amount": 05}', '["a', "[1,]"])(
  "%s is no JSON, and is shown as it is",
  async (body) => {
    expect(lines(await card(REFUND, body))).toEqual(["Order = 7", ` = ${body}`]);
  },
);

test("every value of any JSON body is on the card or counted", async () => {
  const leaves = (value) =>
    value && typeof value === "object" && Object.keys(value).length > 0
      ? Object.values(value).flatMap(leaves)
      : [value];
  await fc.assert(
    fc.asyncProperty(fc.jsonValue(), async (value) => {
      const { sections, omitted } = await card(REFUND, { value });
      expect(sections[0].fields.length - 1 + omitted).toBe(leaves(value).length);
    }),
    runs(100),
  );
});
