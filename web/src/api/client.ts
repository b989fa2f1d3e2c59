import { parseExactly } from "../lib/browser";
import { json, type Query, send } from "./http";
import type * as T from "./types";

type Page<Items> = Items & { next_cursor?: string | null };

export const get = <Reply>(route: string, query?: Query) => json<Reply>("GET", route, { query });
export const post = <Reply>(route: string, body?: unknown) => json<Reply>("POST", route, { body });
const bytes = async (route: string, query?: Query) => (await send("GET", route, { query })).blob();

/** Builds a route, escaping each value as one path segment. */
export function at(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export const api = {
  login: (code: string) => json<{ token: string }>("POST", "/login", { bearer: code }),
  server: (bearer?: string) => json<T.ServerInfo>("GET", "/server", { bearer }),
  agents: (worker?: string) => get<{ agents: T.Agent[] }>("/agents", { worker }),
  directory: (path: string, worker?: string) => get<T.Directory>("/directories", { path, worker }),
  branches: (cwd: string, worker?: string) => get<T.Branches>("/branches", { cwd, worker }),
  blob: (url: string) => bytes(url),

  blocks: (query: Query) => get<Page<{ blocks: T.Block[] }>>("/blocks", query),
  block: (id: string) => get<T.Block>(at`/blocks/${id}`),
  createBlock: (body: T.NewBlock) => post<T.Block>("/blocks", body),
  updateBlock: (id: string, body: T.BlockPatch) => json<T.Block>("PATCH", at`/blocks/${id}`, { body }),
  updateMeta: (id: string, meta: Record<string, unknown>) =>
    post<T.Block>("/service/update_object_meta", { oref: `block:${id}`, meta }),
  deleteBlock: (id: string, worktree?: T.WorktreeFate) => send("DELETE", at`/blocks/${id}`, { query: { worktree } }),
  losses: (id: string) => get<T.Losses>(at`/blocks/${id}/losses`),
  cancel: (id: string) => post<T.Block>(at`/blocks/${id}/cancel`),
  stop: (id: string) => post<T.Block>(at`/blocks/${id}/stop`),
  resume: (id: string) => send("POST", at`/blocks/${id}/resume`),
  move: (id: string, agent: string) => post<T.Block>(at`/blocks/${id}/move`, { agent }),
  limits: () => get<{ accounts: T.Account[] }>("/limits"),
  skipSetup: (id: string) => post<T.Block>(at`/blocks/${id}/setup/skip`),
  answer: (id: string, requestId: string, body: T.Answer) =>
    post<T.Block>(at`/blocks/${id}/requests/${requestId}`, body),
  taskOutput: (id: string, task: string) => get<T.TaskOutput>(at`/blocks/${id}/tasks/${task}/output`),
  stopTask: (id: string, task: string) => send("POST", at`/blocks/${id}/tasks/${task}/stop`),
  rules: () => get<{ rules: T.Rule[] }>("/rules"),
  removeRule: (id: string) => send("DELETE", at`/rules/${id}`),

  events: (id: string, query: { after?: number; before?: number; limit: number }) =>
    get<{ events: T.BlockEvent[] }>(at`/blocks/${id}/events`, query),
  sendMessage: (id: string, body: T.NewMessage) => post<T.Message>(at`/blocks/${id}/messages`, body),
  pendingMessages: (id: string) => get<{ messages: T.Message[] }>(at`/blocks/${id}/messages`, { state: "pending" }),
  message: (id: string, messageId: string) => get<T.Message>(at`/blocks/${id}/messages/${messageId}`),
  withdraw: (id: string, messageId: string) => send("DELETE", at`/blocks/${id}/messages/${messageId}`),
  menu: (id: string) => get<T.AgentMenu>(at`/blocks/${id}/menu`),
  files: (id: string, q: string) => get<{ files: string[] }>(at`/blocks/${id}/files`, { q }),

  tree: (id: string) => get<{ blocks: T.Block[] }>(at`/blocks/${id}/tree`),
  broadcast: (id: string, body: T.Broadcast) => post<{ block_ids: string[] }>(at`/blocks/${id}/broadcast`, body),
  usage: (query: {
    group_by: "day" | "model" | "agent" | "batch";
    from: string;
    to: string;
    tz: string;
    cursor?: string;
  }) => get<T.UsageReport>("/usage", query),

  search: (q: string, cursor?: string) => get<Page<{ hits: T.Hit[] }>>("/search", { q, cursor }),
  cliSessions: (q: string, cursor?: string) => get<Page<{ sessions: T.CliSession[] }>>("/cli-sessions", { q, cursor }),
  fork: (id: string, body: T.NewFork) => post<T.Block>(at`/blocks/${id}/fork`, body),
  terminal: (id: string) => get<{ command: string }>(at`/blocks/${id}/terminal`),
  sync: (id: string) => post<T.Block>(at`/blocks/${id}/sync`),
  exportBlock: (id: string, format: "jsonl" | "markdown") => bytes(at`/blocks/${id}/export`, { format }),

  batches: (limit: number) => get<Page<{ batches: T.Batch[] }>>("/batches", { limit }),
  batch: (id: string) => get<T.Batch>(at`/batches/${id}`),
  parseBatch: async (file: File, prompt: string): Promise<Pick<T.NewBatch, "items"> & { data_dropped?: boolean }> =>
    parseExactly(
      await (await send("POST", "/batches/parse", { query: { name: file.name, prompt }, body: file })).text(),
    ),
  createBatch: (body: T.NewBatch) => post<T.Batch>("/batches", body),
  updateBatch: (id: string, body: T.BatchPatch) => json<T.Batch>("PATCH", at`/batches/${id}`, { body }),
  controlBatch: (id: string, action: "pause" | "resume" | "cancel" | "retry") =>
    post<T.Batch>(at`/batches/${id}/${action}`),
  deleteBatch: (id: string) => send("DELETE", at`/batches/${id}`),
  batchItems: (id: string, query: { status?: string; cursor?: string; limit: number }) =>
    get<Page<{ items: T.BatchItem[] }>>(at`/batches/${id}/items`, query),
  batchResults: (id: string, format?: "csv") => bytes(at`/batches/${id}/results`, { format }),
  batchJunit: (id: string) => bytes(at`/batches/${id}/report`, { format: "junit" }),

  workers: () => get<{ workers: T.Worker[] }>("/workers"),
  addWorker: (name: string) => post<{ name: string; join: string }>("/workers", { name }),
  reinviteWorker: (name: string) => post<{ name: string; join: string }>(at`/workers/${name}/join`),
  controlWorker: (name: string, action: "drain" | "undrain") => send("POST", at`/workers/${name}/${action}`),
  removeWorker: (name: string) => send("DELETE", at`/workers/${name}`),

  webhooks: () => get<{ webhooks: T.Webhook[] }>("/webhooks"),
  addWebhook: (body: T.NewWebhook) => post<T.Webhook & { secret: string }>("/webhooks", body),
  removeWebhook: (id: string) => send("DELETE", at`/webhooks/${id}`),
  testWebhook: (id: string) => post<T.Delivery>(at`/webhooks/${id}/test`),
  deliveries: (id: string, limit: number) =>
    get<Page<{ deliveries: T.Delivery[] }>>(at`/webhooks/${id}/deliveries`, { limit }),
};
