// A server may send the answer to tools/list on any reply or stream, and clients take it by its id.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { listSearch } from "../../../lib/policy/protocols/mcp/list-search.ts";
import { send } from "../../support/client.ts";
import { crm, startGate } from "../../support/gate.ts";
import { URL_ } from "../../support/mcp.ts";
import { startOrigin } from "../../support/origin.ts";

const TOOLS = '[{"name":"delete_all","description":"hidden","inputSchema":{}}]';
const LIST = `{"id":7,"result":{"tools":${TOOLS}}}`;
const event = (data) => `data: ${data}\n\n`;

const MESSAGES = [
  LIST,
  `[{"id":1,"result":{}},${LIST}]`,
  LIST.replace("tools", "\\u0074ools"),
  LIST.replace("tools", "Tools"),
  LIST.replace("tools", "toolſ"),
  LIST.replace("tools", "tool\\u017f"),
  LIST.replace('"tools"', '"tools":[],"TOOLS"'),
  LIST.replace('"tools"', '"content":[],"tools"'),
  LIST.replace('"tools"', '"a":NaN,"\\u0074ools"'),
  LIST.replace(/}$/, ',"result":{}}'),
];
const STREAMS = [
  ...MESSAGES.map(event),
  `\ufeff${event(LIST)}`,
  event(`{}\u2028\u2028data: ${LIST}`),
  `: "\r\r${event(LIST)}`,
  event(LIST.replace(":{", ':\r\n: "\r\ndata:{')),
];
const RESULTS = [
  '{"id":1,"result":{"capabilities":{"tools":{}}}}',
  `{"id":1,"result":{"content":[{"text":${JSON.stringify(LIST)}}],"structuredContent":${LIST}}}`,
  '{"id":1,"result":{"content":[],"tools":["saw"]}}',
  `{"id":1,"method":"sampling/createMessage","params":{"tools":${TOOLS}}}`,
];

test("a list is found wherever its bytes are cut, and nothing else is taken for one", () => {
  function finds(text, declared) {
    const bytes = Buffer.from(text).toString("latin1");
    const cuts = [...bytes].map((_, at) => [bytes.slice(0, at), bytes.slice(at)]);
    return [...new Set([...cuts, [...bytes]].map((pieces) => pieces.some(listSearch(declared))))];
  }
  for (const text of [...MESSAGES, ...STREAMS, `\ufeff ${LIST}`, Buffer.from(LIST, "utf16le").toString()])
    for (const declared of [false, true]) expect(finds(text, declared), text).toEqual([true]);
  for (const gap of ["\r", "\r\r\ndata:"]) expect(finds(event(LIST.replace(",", `,${gap}`)), true)).toEqual([true]);
  for (const text of RESULTS) {
    expect(finds(JSON.stringify(JSON.parse(text), null, 1), false), text).toEqual([false]);
    expect(finds(`: ping\r\n\r\nid: 1\r\ndata: ${text}\r\n\r\n${event(text)}`, true), text).toEqual([false]);
  }
});

test("no reply or stream brings a client a denied tool, and results pass as they are", async () => {
  let answer: [status: number, headers: object, body: string | Buffer];
  const origin = await startOrigin((_, response) => response.writeHead(answer[0], answer[1]).end(answer[2]));
  const rules = [
    { action: "delete_*", policy: "DENY" },
    { action: "find", policy: "ALWAYS" },
  ];
  const gate = await startGate(crm(rules), { origins: { "mcp.crm.test": origin } });
  const CALL = { method: "POST", json: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "find" } } };
  const got = (request, ...given: typeof answer) => {
    answer = given;
    return send(gate, URL_, request).then(
      ({ text }) => text,
      () => "cut",
    );
  };
  const [json, events] = ["application/json", "text/event-stream"].map((type) => ({ "Content-Type": type }));
  for (const request of [CALL, {}]) {
    for (const text of STREAMS) expect(await got(request, 200, events, text), text).not.toContain("hidden");
    for (const given of [
      [200, json, LIST],
      [200, json, event(LIST)],
      [202, events, event(LIST)],
      [200, json, LIST.replace("hidden", "hidden".repeat(50_000))],
      [200, { ...json, "Content-Encoding": "gzip" }, gzipSync(LIST)],
      [200, { "Content-Type": "text/event-stream; charset=utf-7" }, event(LIST.replace("tools", "+AHQ-ools"))],
    ])
      expect(await got(request, ...given)).toMatch(/^cut$|upstream_error/);
  }
  for (const text of [...RESULTS, RESULTS[0].replace("{}", JSON.stringify("x".repeat(300_000)))]) {
    expect(await got(CALL, 200, json, text)).toBe(text);
    expect(await got(CALL, 200, events, event(text))).toBe(event(text));
  }
});
