// Commands for the scripted CLI that print frames of Claude Code's protocol.

const out = (frame: object) => `out ${JSON.stringify({ ...frame, session_id: "{id}" })}`;

const assistant = (part: object, usage?: object) =>
  out({
    type: "assistant",
    message: { id: crypto.randomUUID(), role: "assistant", model: "claude-sonnet-4-5", content: [part], usage },
  });

export const text = (markdown: string, contextTokens?: number) =>
  assistant(
    { type: "text", text: markdown },
    contextTokens ? { input_tokens: contextTokens, output_tokens: 0 } : undefined,
  );

export const thinking = (thought: string) => assistant({ type: "thinking", thinking: thought });

export const call = (id: string, name: string, input: object) => assistant({ type: "tool_use", id, name, input });

export const callResult = (id: string, content: unknown, failed = false) =>
  out({
    type: "user",
    message: { role: "user", content: [{ type: "tool_result", tool_use_id: id, content, is_error: failed }] },
  });

export function tool(name: string, input: object, output: unknown, failed = false): string {
  const id = crypto.randomUUID();
  return `${call(id, name, input)}\n${callResult(id, output, failed)}`;
}

/** Calls a tool, asks permission for it, and waits for the answer. */
export function request(name: string, input: object): string {
  const id = crypto.randomUUID();
  const asking = out({
    type: "control_request",
    request_id: id,
    request: { subtype: "can_use_tool", tool_name: name, tool_use_id: id, input },
  });
  return [call(id, name, input), asking, "read"].join("\n");
}

/** Says that the model's API answered 429, and will be tried again. */
export const rateLimited = (seconds: number) =>
  out({
    type: "system",
    subtype: "api_retry",
    error: "rate_limit",
    error_status: 429,
    attempt: 1,
    max_retries: 10,
    retry_delay_ms: seconds * 1000,
  });

/** Ends the turn at a usage limit that lifts at this time. */
export const usageLimit = (until: Date) =>
  [
    out({
      type: "rate_limit_event",
      rate_limit_info: { status: "rejected", rateLimitType: "five_hour", resetsAt: Math.floor(+until / 1000) },
    }),
    result("Claude AI usage limit reached", 0, { error: true }),
    "no-result",
  ].join("\n");

/** Ends the turn at a cost, as a failure if `error` is given. */
export function result(answer: string, costUSD: number, { error = false, model = "claude-sonnet-4-5" } = {}): string {
  const tokens = (perDollar: number) => Math.round(costUSD * perDollar);
  const usage = {
    inputTokens: tokens(9000),
    outputTokens: tokens(21_000),
    cacheReadInputTokens: tokens(800_000),
    costUSD,
    contextWindow: 200_000,
  };
  return out({
    type: "result",
    subtype: "success",
    is_error: error,
    result: answer,
    total_cost_usd: costUSD,
    modelUsage: { [model]: usage },
  });
}

/** A PNG of one pixel, in base64. */
export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkyJv+HwADvwIGZ0cGfAAAAABJRU5ErkJggg==";
