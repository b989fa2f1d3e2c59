import { expect, test } from "vitest";
import type { Agent } from "../api/types";
import { effortsOf, parseServers, parseTools, substituteOf, switchTo } from "./choices";

test("a model's own efforts come before the agent's, and an agent without the capability has none", () => {
  const agent = (effort: boolean) =>
    ({ capabilities: { effort }, efforts: ["low", "max"], models: [{ name: "small", efforts: ["low"] }] }) as Agent;
  expect(effortsOf(agent(true), "small")).toEqual(["low"]);
  expect(effortsOf(agent(true), "typed")).toEqual(["low", "max"]);
  expect(effortsOf(agent(false), "small")).toEqual([]);
});

test("another model keeps the effort, unless it is known to lack it", () => {
  const agent = { models: [{ name: "small", efforts: ["low"] }] } as Agent;
  expect(switchTo(agent, "small", "max")).toEqual({ model: "small", effort: "" });
  expect(switchTo(agent, "small", "low")).toEqual({ model: "small" });
  expect(switchTo(agent, "typed", "max")).toEqual({ model: "typed" });
});

test.each([
  ["", "claude-opus-5", false],
  ["sonnet", "claude-sonnet-5-6", false],
  ["opus[1m]", "claude-opus-5", false],
  ["claude-haiku-4-5", "claude-haiku-4-5-20251001", false],
  ["ollama/qwen3", "qwen3", false],
  ["opus", "claude-sonnet-5-6", true],
  ["gpt-5", "gpt-5-mini", true],
  ["auto", "gemini-2.5-pro", true],
])("%j answered by %j is a substitution: %s", (model, answered_by, differs) => {
  expect(substituteOf({ model, answered_by })).toBe(differs ? answered_by : undefined);
});

test("tools are one to a line", () => {
  expect(parseTools(" Edit\r\n\nBash(echo a, b)\n")).toEqual(["Edit", "Bash(echo a, b)"]);
});

test("servers are read bare, or from a whole file", () => {
  const servers = { docs: { command: "serve" } };
  expect(parseServers(JSON.stringify(servers))).toEqual(servers);
  expect(parseServers(JSON.stringify({ mcpServers: servers }))).toEqual(servers);
  expect(parseServers(" \n")).toBeUndefined();
  expect(() => parseServers("{docs}")).toThrow("MCP servers: that is not JSON");
});
