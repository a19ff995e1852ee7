import fc from "fast-check";
import { expect, test } from "vitest";
import { card, outcome, table } from "../../../cli/approvals/card.ts";
import { runs } from "../../support/fuzz.ts";

const body = (content: string, more = {}) => ({ content, encoding: "utf8", bytes: content.length, ...more });

const withFields = (...fields) => ({ card: { sections: [{ fields }], notes: [], omitted: 0 } });

function approval(request = {}, fields = {}) {
  return {
    id: "0123abcd-0000-4000-8000-000000000000",
    namespace: "team-a",
    sandbox: "agent",
    user: "ada",
    session: "run-1",
    target: { kind: "ExternalApp", name: "shop", displayName: "Shop" },
    actions: [{ id: "orders.refund", policy: "ASK", rule: "shop#1", approvers: [{ groups: ["finance"] }] }],
    request: { method: "POST", url: "https://api.shop.test/refund", headers: [], ...request },
    card: { sections: [], notes: [], omitted: 0 },
    state: "rejected",
    decision: "REJECTED",
    decidedVia: "USER",
    decidedBy: "lin",
    reason: "too much",
    ...fields,
  };
}

test("a card says who wants to do what", () => {
  const fields = [
    { label: "Amount", value: "90" },
    { label: "Refunded to", value: "card" },
    { key: "To", value: "a\nb" },
  ];
  expect(card(approval({}, { card: { sections: [{ fields }], notes: ["Mind this."], omitted: 2 } }))).toBe(
    `┌ Approval 0123abcd, rejected
│ From      team-a/agent, for ada
│ Session   run-1
│ Target    Shop (ExternalApp shop)
│ Action    orders.refund (ASK, rule shop#1)
│ Approvers the group finance
│ Request   POST https://api.shop.test/refund
│
│ Amount    90
│           Refunded to: card
│ ·         To: a
│           b
├ Mind this.
├ NOT SHOWN: 2 more fields (see the whole request)
│ Decision  rejected by lin (too much)
└
`,
  );
});

test.each([
  approval({ url: `https://api.shop.test/${"a".repeat(900)}/🔚` }),
  approval({}, withFields({ label: "Text", value: `${"a\n".repeat(100)}🔚` })),
  approval({}, withFields({ key: "note", value: `${"a".repeat(2000)}🔚` })),
])("a card says when it cuts a field, and a full one does not cut (%#)", (long) => {
  expect(card(long)).toMatch(/^├ NOT SHOWN: \d+ more lines/m);
  expect(card(long)).not.toContain("🔚");
  expect(card(long, { full: true })).toContain("🔚");
  expect(card(long, { full: true })).not.toContain("NOT SHOWN");
});

test("a body that was not kept whole says so", () => {
  const text = card(approval({ body: body("AAEC", { encoding: "base64", bytes: 5000, truncated: true }) }), {
    full: true,
  });
  expect(text).toContain("├ TRUNCATED: only 3 of the body's 5000 bytes");
  expect(text).toContain("├ The body is binary");
});

test("no text of the sandbox's can drive the terminal, overflow a line or pass for a line of ours", () => {
  const pieces = [
    "\x1b[2J",
    "\r",
    "\n",
    "\x9b",
    "\u202e",
    "\u2028",
    "\0",
    "\ud800",
    "\t",
    "└",
    "界",
    " ".repeat(70),
    "x",
  ];
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 40 }), (text) => {
      const actions = [{ id: text, description: text, policy: "ASK", rule: "default", approvers: [] }];
      const hostile = approval(
        { method: text, url: text, headers: [[text, text]], body: body(text) },
        {
          user: text,
          sandbox: text,
          session: text,
          reason: text,
          actions,
          ...withFields({ label: text, key: text, value: text }),
        },
      );
      const lines = card(hostile, { full: true }).split("\n").slice(1, -2);
      expect(lines.filter((line) => !/^│( |$)/.test(line) || line.replaceAll("界", "xx").length > 78)).toEqual([]);
      const row = (run) =>
        table([{ approval: hostile, run }])
          .replace("\n", "")
          .slice(0, -1);
      const printed = [...lines, outcome(hostile).slice(0, -1), row(undefined), row(text)];
      expect(printed.join("")).not.toMatch(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}]/u);
    }),
    runs(100),
  );
});
