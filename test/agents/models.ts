// Stand-in models that play a script of tool calls, in each vendor's wire format. They record what each tool answered.
import { WebSocketServer } from "ws";

export const LAST_WORDS = "The script has ended.";

/** `steps` are `{file, text}` or `{shell}`. `tools` spells one as a call, given the names of the tools on offer. */
export function standInModel(steps, tools) {
  const results = [];
  /** A request without the agent's tools is a side job, such as finding a title. */
  function next(offered, answered) {
    for (const [id, result] of answered) results[Number(/step_?(\d+)/.exec(id)[1])] = JSON.stringify(result);
    if (!tools(steps[0], offered)) return { text: "{}" };
    const step = steps[results.length];
    return step ? { id: `step_${results.length}`, ...tools(step, offered) } : { text: LAST_WORDS };
  }

  function anthropic({ model, tools = [], messages }) {
    const parts = messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool_result");
    const { text, id, name, input } = next(
      tools.map((tool) => tool.name),
      parts.map((part) => [part.tool_use_id, part.content]),
    );
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [block, delta] = text
      ? [
          { type: "text", text: "" },
          { type: "text_delta", text },
        ]
      : [
          { type: "tool_use", id, name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(input) },
        ];
    return [
      {
        type: "message_start",
        message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: text ? "end_turn" : "tool_use" }, usage },
      { type: "message_stop" },
    ];
  }

  /** On a WebSocket, a request that follows another sends only what is new. */
  function openai({ model, tools = [], input = [], generate, text: wanted }, offered = []) {
    const listed = [...tools, ...input.flatMap((item) => item.tools ?? [])];
    offered.push(...listed.flatMap((tool) => tool.tools ?? tool).map((tool) => tool.name));
    // Codex offers its tools for a title too, which it wants in a given format.
    const outputs = input.filter(({ type }) => type?.endsWith("_call_output"));
    const {
      text,
      id,
      name,
      input: given,
    } = next(
      wanted?.format ? [] : offered,
      outputs.map((item) => [item.call_id, item.output]),
    );
    const call = { id: `fc_${id}`, call_id: id, name, status: "completed" };
    const item = text
      ? { type: "message", id: "msg_1", role: "assistant", content: [{ type: "output_text", text, annotations: [] }] }
      : typeof given === "string"
        ? { type: "custom_tool_call", ...call, input: given }
        : { type: "function_call", ...call, arguments: JSON.stringify(given) };
    const response = { id: `resp_${id}`, created_at: 1, model };
    const output = [
      { type: "response.output_item.added", output_index: 0, item },
      ...(text ? [{ type: "response.output_text.delta", item_id: item.id, delta: text }] : []),
      { type: "response.output_item.done", output_index: 0, item },
    ];
    const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
    return [
      { type: "response.created", response },
      ...(generate === false ? [] : output),
      { type: "response.completed", response: { ...response, usage } },
    ];
  }

  function gemini({ tools = [], contents }) {
    const answers = contents.flatMap(({ parts }) => parts).flatMap((part) => part.functionResponse ?? []);
    const { text, id, name, input } = next(
      tools.flatMap((tool) => tool.functionDeclarations ?? []).map((tool) => tool.name),
      answers.map((answer, index) => [`step_${index}`, answer.response]),
    );
    const part = text ? { text } : { functionCall: { id, name, args: input } };
    const usageMetadata = { promptTokenCount: 1, candidatesTokenCount: 1, totalTokenCount: 2 };
    return { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata };
  }

  /** The events that answer a request, or one JSON value, or nothing if it is not for a model. */
  function answer(path, body) {
    if (path === "/v1/messages") return anthropic(body);
    if (path.endsWith("/responses")) return openai(body);
    if (!/:(streamG|g)enerateContent$/.test(path)) return undefined;
    // Code Assist wraps both the request and the answer.
    const reply = body.request ? { response: gemini(body.request) } : gemini(body);
    return path.includes(":stream") ? [reply] : reply;
  }

  const sockets = new WebSocketServer({ noServer: true });
  const upgrade = (request, socket, head) =>
    sockets.handleUpgrade(request, socket, head, (client) => {
      const offered = [];
      client.on("error", () => {});
      client.on("message", (data) => {
        for (const event of openai(JSON.parse(data), offered)) client.send(JSON.stringify(event));
      });
    });
  return { results, answer, upgrade };
}
