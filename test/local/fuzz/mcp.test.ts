import { Readable } from "node:stream";
import { text as textIn } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Reservation } from "../../../dataplane/limits/reservation.ts";
import { EventRelay } from "../../../dataplane/protocols/mcp/event-relay.ts";
import { disagreement } from "../../../lib/policy/protocols/mcp/headers.ts";
import { classifyMcp, keptOf } from "../../../lib/policy/protocols/mcp/messages.ts";
import { filterTools } from "../../../lib/policy/protocols/mcp/tool-list.ts";
import {
  attempt,
  chunked,
  edited,
  edits,
  holds,
  JSON_PIECES,
  joined,
  jsonObject,
  jsonText,
  mostly,
  mutated,
  oneOf,
  SIZES,
  textOf,
} from "../../support/fuzz.ts";
import { shop, startGate } from "../../support/gate.ts";

const args = jsonObject(["a", "b", "id", "_meta"], jsonText(["a", "_meta"], ["1", '"1"', "null"], 1));
const calls = joined(
  '{"id":1,"method":"',
  mostly("tools/call", "ping", "tools\\/call", "sampling/createMessage"),
  '","params":{"name":"find","_meta":{},"arguments":',
  args,
  mostly("", ',"name":"drop"', ',"arguments":{}'),
  mostly("}}", '},"method":"tools/call"}', '},"params":{"name":"drop"}}'),
);
const messageIn = (text) => classifyMcp(Buffer.from(text)).messages?.[0];
const meaningOf = (message) => keptOf({ messages: [message] }, true).messages[0].fingerprint.whole;

test("a message is judged as the method and tool that JSON.parse finds, and only an equal one is its retry", () =>
  holds(800, fc.tuple(calls, edits(JSON_PIECES)), ["call", "plumbing", "foreign", "retry"], ([text, changes]) => {
    const changed = edited(text, changes);
    const message = messageIn(changed);
    if (!message || message.kind === "foreign") return message?.kind;
    const meaning = (json) => {
      const { id: _, params, ...rest } = JSON.parse(json);
      return { ...rest, params: { ...params, _meta: undefined } };
    };
    const { method, params } = meaning(changed);
    expect([message.method, message.kind === "call"]).toEqual([method, method === "tools/call"]);
    if (message.kind === "call") expect(message.name).toBe(params.name);
    if (changed === text || meaningOf(message) !== meaningOf(messageIn(text))) return message.kind;
    expect(meaning(changed)).toEqual(meaning(text));
    return "retry";
  }));

test("Mcp-Name agrees with a call only if a router that decodes it finds the call's tool", () => {
  const cases = fc.tuple(textOf([..."aé?= ", "find"], 3, 1), fc.boolean(), edits([..."=A-_ ?"], 1));
  return holds(400, cases, [true, false], ([name, encode, changes]) => {
    const sent = encode ? `=?base64?${Buffer.from(name).toString("base64")}?=` : Buffer.from(name).toString("latin1");
    const header = edited(sent, changes);
    const message = messageIn(JSON.stringify({ id: 1, method: "tools/call", params: { name } }));
    const agrees = disagreement([["Mcp-Name", header]], [message]) === undefined;
    const bytes = header.startsWith("=?base64?") ? attempt(() => atob(header.slice(9, -2))) : header;
    if (agrees) expect(Buffer.from(bytes, "latin1").toString()).toBe(name);
    else expect(header).not.toBe(sent);
    return agrees;
  });
});

test("a list of tools loses those that are denied, and nothing else", () => {
  const tool = joined('{"name":', oneOf('"find"', '"drop"', '"dr\\u006fp"', "7"), ',"inputSchema":', args, "}");
  const list = fc.array(tool, { maxLength: 3 }).map((tools) => `{"id":1, "result": {"tools":[${tools}],"next":"é"}}`);
  const texts = fc.oneof(list, joined("[null,", list, "]"));
  const offers = (name) => name === "find";
  return holds(400, mutated(texts, JSON_PIECES, 1), ["filtered", "whole", "not JSON"], (text) => {
    const filtered = filterTools(text, offers);
    const expected = attempt(() => JSON.parse(text));
    // A lenient client could take such a key for the true one, and so find a list that has not been filtered.
    if (!filtered && /"(?!result"|tools")\W*(result|tools)\W*" *:/i.test(text)) return "respelt";
    let outcome = expected === undefined ? "not JSON" : "whole";
    for (const result of [expected].flat().map((reply) => reply?.result)) {
      if (!Array.isArray(result?.tools) || result.tools.every((any) => offers(any?.name))) continue;
      Object.assign(result, { tools: result.tools.filter((any) => offers(any?.name)), cacheScope: "private" });
      outcome = "filtered";
    }
    expect(filtered && JSON.parse(filtered.text)).toEqual(expected);
    return outcome;
  });
});

/** As the HTML standard has a client interpret an event stream. */
function eventsIn(stream) {
  const events = [];
  let [type, data] = ["", []];
  for (const line of stream
    .replace(/^\uFEFF/, "")
    .split(/\r\n|\n|\r/)
    .slice(0, -1)) {
    const [, field, value] = /^([^:]*):? ?(.*)$/s.exec(line);
    if (field === "event") type = value;
    if (field === "data") data.push(value);
    if (line !== "") continue;
    if (data.length > 0) events.push([type || "message", data.join("\n")]);
    [type, data] = ["", []];
  }
  return events;
}

test("a client finds the same events after the relay as before it, and the editor has seen each, however it is cut", async () => {
  const { plane, sandbox } = await startGate(shop());
  const field = oneOf("data: ", "data:", "data", "event: ", "id: ", "retry: 5", ":", "", "", "");
  const line = joined(field, textOf([" ", "é", "\u2028", "data: x", "\0"], 2), mostly("\n", "\r\n", "\r", "\n\n"));
  const streams = joined(
    mostly("", "\uFEFF"),
    fc.array(line).map((lines) => lines.join("")),
    "\n\n",
  );
  return holds(400, fc.tuple(streams, SIZES), [0, 1, 2], async ([stream, sizes]) => {
    const seen = [];
    const edit = async ({ event, data }) => seen.push([event || "message", data]) && data;
    const relay = new EventRelay({ edit, end() {} }, new Reservation(plane.limits, sandbox.uid));
    const relayed = await textIn(Readable.from(chunked(Buffer.from(stream), sizes)).pipe(relay));
    expect([seen, eventsIn(relayed)]).toEqual([eventsIn(stream), eventsIn(stream)]);
    return seen.length;
  });
});
