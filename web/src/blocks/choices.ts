import type { Agent, McpServers } from "../api/types";
import { fieldsOf } from "../transcript/tools";

/** The levels of effort that a model has: its own where the CLI lists them, or else any of the agent's. */
export function effortsOf(agent: Agent | undefined, model: string): string[] {
  if (!agent?.capabilities.effort) return [];
  return agent.models.find(({ name }) => name === model)?.efforts ?? agent.efforts;
}

/** Reads tools that are typed one to a line. A comma may be part of a command, so it parts nothing. */
export function parseTools(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

/** Reads servers by name, or a whole `.mcp.json`, which has them under `mcpServers`. The server checks each. */
export function parseServers(text: string): McpServers | undefined {
  if (!text.trim()) return undefined;
  try {
    const parsed = JSON.parse(text);
    return fieldsOf(parsed).mcpServers ?? parsed;
  } catch (cause) {
    throw new Error(`MCP servers: that is not JSON. ${(cause as SyntaxError).message}`, { cause });
  }
}
