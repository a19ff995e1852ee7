// OpenAI's own WebSocket clients through the gate.
import OpenAI from "openai";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { ResponsesWS } from "openai/resources/responses/ws";
import { expect, test } from "vitest";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { openTls } from "../../support/client.ts";
import { policy, resource, secret, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { echoing } from "../../support/web-socket.ts";
import { PLACEHOLDER } from "./stage.ts";

const HOST = "api.openai.com";
const client = new OpenAI({ apiKey: PLACEHOLDER, baseURL: `https://${HOST}/v1` });
const next = (emitter, event) => new Promise((resolve) => emitter.once(event, resolve));

async function setUp(when) {
  const origin = await startOrigin(undefined, { protocol: "https", ...(await issueLeaf(originAuthority, [HOST])) });
  echoing(origin, (_, peer) => peer.send('{"type": "response.created"}'));
  const gate = await startGate(
    [
      secret("shop", { access_token: TOKEN }),
      resource("ExternalApp", "shop", { provider: "openai", credentials: { secretRef: { name: "shop" } } }),
      policy([{ action: "openai.inference", policy: "DENY", when }]),
    ],
    { origins: { [HOST]: origin } },
  );
  const socket = await openTls(gate, HOST);
  return { origin, options: { createConnection: () => socket } };
}

test("the Responses client shows a refusal, and goes on", async () => {
  const { origin, options } = await setUp('body.model == "dear"');
  const responses = new ResponsesWS(client, options);
  responses.send({ type: "response.create", model: "dear" });
  expect((await next(responses, "error")).message).toMatch(/openai.inference.* is denied by policy/);
  responses.send({ type: "response.create", model: "cheap" });
  await next(responses, "response.created");
  expect(origin.messages).toEqual(['{"type":"response.create","model":"cheap"}']);
});

test("the Realtime client shows a refusal, and goes on", async () => {
  const { origin, options } = await setUp('body.type == "session.update"');
  const realtime = new OpenAIRealtimeWS({ model: "any", options }, client);
  await next(realtime.socket, "open");
  realtime.send({ type: "session.update", event_id: "e1", session: {} });
  expect((await next(realtime, "error")).message).toMatch(/is denied by policy.* event_id=e1/);
  realtime.send({ type: "response.create" });
  await next(realtime, "response.created");
  expect(origin.messages).toEqual(['{"type":"response.create"}']);
});
