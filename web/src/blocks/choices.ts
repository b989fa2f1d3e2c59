import type { Agent, AgentMenu, Block, McpServers, Model } from "../api/types";
import { fieldsOf } from "../transcript/tools";

/** The levels of effort that a model has: its own where the CLI lists them, or else any of the agent's. */
export function effortsOf(agent: Agent | undefined, model: string): string[] {
  if (!agent?.capabilities.effort) return [];
  return agent.models.find(({ name }) => name === model)?.efforts ?? agent.efforts;
}

/** The models that a block's own agent has listed, or else its CLI. A description that only repeats a name is left out. */
export function modelsOf(agent: Agent | undefined, menu: AgentMenu | undefined): Model[] {
  const listed = menu?.models.length ? menu.models : (agent?.models ?? []);
  return listed.map(({ name, description = "" }) => ({
    name,
    description: name.endsWith(description) ? "" : description,
  }));
}

/** The change to another model, which drops an effort that the model is known to lack. */
export function switchTo(agent: Agent | undefined, model: string, effort = ""): { model: string; effort?: string } {
  const levels = agent?.models.find(({ name }) => name === model)?.efforts;
  return effort && levels && !levels.includes(effort) ? { model, effort: "" } : { model };
}

/** The model that last answered, if it is not the chosen one by another name: with a provider or a date, or an alias. */
export function substituteOf({ model, answered_by }: Pick<Block, "model" | "answered_by">): string | undefined {
  if (!model || !answered_by) return undefined;
  const bare = (name: string) => name.replace(/^.*\/|\[.*\]$/g, "").replace(/-\d{4}-?\d\d-?\d\d$/, "");
  const [chosen, answered] = [bare(model), bare(answered_by)];
  return answered === chosen || answered.split("-").includes(chosen) ? undefined : answered_by;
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
