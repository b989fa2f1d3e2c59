import { expect, test } from "vitest";
import type { Agent } from "../api/types";
import { effortsOf, parseServers, parseTools } from "./choices";

test("a model's own efforts come before the agent's, and an agent without the capability has none", () => {
  const agent = (effort: boolean) =>
    ({ capabilities: { effort }, efforts: ["low", "max"], models: [{ name: "small", efforts: ["low"] }] }) as Agent;
  expect(effortsOf(agent(true), "small")).toEqual(["low"]);
  expect(effortsOf(agent(true), "typed")).toEqual(["low", "max"]);
  expect(effortsOf(agent(false), "small")).toEqual([]);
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
