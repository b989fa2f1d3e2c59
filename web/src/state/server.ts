import { signal } from "@preact/signals";
import { api } from "../api/client";
import { messageOf } from "../api/http";
import { socket } from "../api/socket";
import type { Agent, Capabilities, ServerInfo } from "../api/types";
import { applyChanges, resync } from "./blocks";
import { toast } from "./toasts";

export const server = signal<ServerInfo>();
/** Undefined until the server has looked for them, which can take seconds. */
export const agents = signal<Agent[]>();

/** Keeps the page in step with the server until the returned function is called. */
export function connect(): () => void {
  return socket.start({
    onBlocks: applyChanges,
    // Listing after connecting misses no change.
    onOpen: () => void Promise.all([resync(), loadServer(), loadAgents()]).catch(reportLoadFailure),
    // A browser hides why a WebSocket was refused. A plain request finds out, and signs out if the token is stale.
    onLost: () => void loadServer().catch(() => undefined),
  });
}

async function loadServer(): Promise<void> {
  server.value = await api.server();
}

export async function loadAgents(): Promise<void> {
  agents.value = (await api.agents()).agents;
}

function reportLoadFailure(error: unknown): void {
  if (socket.status.value !== "open") return;
  toast({
    title: "Could not load your blocks",
    detail: messageOf(error),
    failed: true,
    action: { label: "Try again", run: socket.reconnect },
  });
}

export function agentNamed(agent: string): Agent | undefined {
  return agents.value?.find(({ name }) => name === agent);
}

export function capabilitiesOf(agent: string): Capabilities | undefined {
  return agentNamed(agent)?.capabilities;
}

/** A path with the server's home directory as `~`. */
export function shortPath(path: string): string {
  const home = server.value?.home;
  return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

/** The worker of `--keep-agents`. It is this machine, and cannot be drained, invited or removed. */
export const OWN_WORKER = "local";
