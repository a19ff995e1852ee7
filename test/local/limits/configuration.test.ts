import { expect, test } from "vitest";
import { send } from "../../support/client.ts";
import { compile, crm, policy, shop } from "../../support/gate.ts";
import { startCrowd } from "./crowd.ts";

/** Policies of 512 rules each. */
const policiesOf = (rules, spec) =>
  Array.from({ length: Math.ceil(rules.length / 512) }, (_, index) =>
    policy(rules.slice(index * 512, (index + 1) * 512), spec, `part-${index}`),
  );

const summing = (of) => ({ policy: "ALWAYS", rateLimit: { amount: 1, of, perSeconds: 1 } });

test.each([
  ["2048 conditions", 2048, { when: "true" }],
  ["2048 conditions", 2048, summing("1")],
  ["131072 characters of conditions", 64, { when: "true".padEnd(2048) }],
  ["131072 characters of conditions", 64, summing("1".padEnd(2048))],
  ["32768 characters of patterns", 64, { when: 'user.matches("a{510}")' }],
  ["32768 characters of patterns", 64, summing('user.matches("a{510}") ? 1 : 2')],
])("a namespace may have %s, and is closed with more (%#)", (limit, count, rule) => {
  const closure = (length) => {
    const rules = Array(length).fill({ action: "files", policy: "DENY", ...rule });
    const { namespaces, diagnostics } = compile([...shop(), ...policiesOf(rules)]);
    return namespaces.find(({ name }) => name === "team-a").closed && diagnostics[0].message;
  };
  expect([closure(count), closure(count + 1)]).toEqual([undefined, expect.stringContaining(`until that is ${limit}`)]);
});

test("a list of what a sandbox may do that would take long is refused", async () => {
  const tools = (length) => [
    ...crm(),
    ...policiesOf(
      Array.from({ length }, (_, index) => ({ action: `tool_${index}`, policy: "DENY" })),
      { targetRef: { kind: "MCPServer", name: "crm" } },
    ),
  ];
  const { gate } = await startCrowd([]);
  gate.apply(tools(681));
  expect((await send(gate, "http://tidegate.internal/")).status).toBe(200);
  gate.apply(tools(682));
  expect((await send(gate, "http://tidegate.internal/")).text).toContain("too many actions and rules");
});
