// Answers in each vendor's wire format, with text and tool calls that look like usage. test/vendors holds them against the SDKs.
import { expect } from "vitest";

const FAKE = { input_tokens: 9e6, output_tokens: 9e6, total_tokens: 9e6, prompt_tokens: 9e6, totalTokenCount: 9e6 };
const ARGS = { usage: FAKE, usageMetadata: FAKE, message: { usage: FAKE }, response: { usage: FAKE }, model: "fake" };
export const TEXT = `\\"}]}\n\ndata: ${JSON.stringify(ARGS)}\n\né\\`;

export const sse = (events, end = "\n") =>
  events.map((any) => `${any.type ? `event: ${any.type}${end}` : ""}data: ${JSON.stringify(any)}${end}${end}`);

const model = "m-1";
const anthropicUsage = { input_tokens: 60, cache_creation_input_tokens: 40, cache_read_input_tokens: 1000 };
const message = { id: "msg_1", type: "message", role: "assistant", model };
const chatUsage = {
  prompt_tokens: 1100,
  completion_tokens: 20,
  total_tokens: 1120,
  prompt_tokens_details: { cached_tokens: 1000 },
};
const chunk = (choices, usage = null) => ({ id: "c", object: "chat.completion.chunk", model, choices, usage });
const counts = { input_tokens: 1100, output_tokens: 20, total_tokens: 1120 };
const response = {
  id: "resp_1",
  object: "response",
  model,
  error: null,
  metadata: ARGS,
  output: [{ type: "message", content: [{ type: "output_text", text: TEXT }] }],
  usage: { ...counts, input_tokens_details: { cached_tokens: 1000 } },
};
const gemini = (candidatesTokenCount) => ({
  candidates: [{ content: { parts: [{ text: TEXT }, { functionCall: { name: "f", args: ARGS } }] } }],
  usageMetadata: {
    promptTokenCount: 1090,
    toolUsePromptTokenCount: 10,
    cachedContentTokenCount: 1000,
    candidatesTokenCount,
    thoughtsTokenCount: 5,
    totalTokenCount: 1105 + candidatesTokenCount,
  },
  modelVersion: model,
});
const interaction = {
  id: "i",
  status: "completed",
  model,
  usage: { total_input_tokens: 1100, total_cached_tokens: 1000, total_output_tokens: 15, total_tokens: 1120 },
};

/** What each of these reports. */
export const USED = { input: 100, cached: 1000, output: 20 };

export const ANTHROPIC = "https://api.anthropic.com/v1/messages";
export const CHAT = "https://api.openai.com/v1/chat/completions";
export const RESPONSES = "https://api.openai.com/v1/responses";
export const GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/m-1";

export const RESPONSE_EVENTS = [
  { type: "response.created", response: { ...response, output: [], usage: null } },
  { type: "response.output_text.delta", delta: TEXT },
  { type: "response.completed", response },
];
export const REALTIME_EVENTS = [
  { type: "response.created", response: { id: "r", usage: null } },
  { type: "response.done", response: { usage: { ...counts, input_token_details: { cached_tokens: 1000 } } } },
];

export const ANSWERS = {
  anthropic: {
    url: ANTHROPIC,
    json: {
      ...message,
      content: [{ type: "tool_use", id: "t", name: "f", input: ARGS }],
      usage: { ...anthropicUsage, output_tokens: 20 },
    },
  },
  "anthropic, streamed": {
    url: ANTHROPIC,
    events: sse([
      { type: "message_start", message: { ...message, content: [], usage: { ...anthropicUsage, output_tokens: 1 } } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: TEXT } },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { input_tokens: null, output_tokens: 20 } },
      { type: "message_stop" },
    ]),
  },
  chat: { url: CHAT, json: chunk([{ index: 0, message: { role: "assistant", content: TEXT } }], chatUsage) },
  "chat, streamed": {
    url: CHAT,
    events: [
      ...sse([
        chunk([{ index: 0, delta: { role: "assistant", content: TEXT }, finish_reason: "stop" }]),
        chunk([], chatUsage),
      ]),
      "data: [DONE]\n\n",
    ],
  },
  responses: { url: RESPONSES, json: response },
  "responses, streamed": { url: RESPONSES, events: sse(RESPONSE_EVENTS) },
  gemini: { url: `${GEMINI}:generateContent`, json: gemini(15) },
  "gemini, streamed": { url: `${GEMINI}:streamGenerateContent?alt=sse`, events: sse([gemini(3), gemini(15)], "\r\n") },
  "gemini, streamed as a list": { url: `${GEMINI}:streamGenerateContent`, json: [gemini(3), gemini(15)] },
  "gemini's interactions": { url: GEMINI.replace("models/m-1", "interactions"), json: interaction },
  "gemini's interactions, streamed": {
    url: GEMINI.replace("models/m-1", "interactions"),
    events: sse([{ event_type: "interaction.completed", interaction }]),
  },
};

export const typeOf = ({ events }) => ({ "content-type": events ? "text/event-stream" : "application/json" });
export const textOf = ({ events, json }) => events?.join("") ?? JSON.stringify(json, null, 1);

/** The record that follows the `seen` first ones. */
export async function recordAfter(gate, seen) {
  await expect.poll(() => gate.audited.length).toBeGreaterThan(seen);
  return gate.audited[seen];
}
