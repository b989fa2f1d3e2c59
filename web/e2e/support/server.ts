import type { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { expect } from "@playwright/test";
import type { Block, BlockEvent, NewBlock } from "../../src/api/types";
import { programs } from "./programs";
import { end, type Sandbox } from "./sandbox";

export const TOKEN = "a-made-up-token-for-tests";

/** The built binary, serving from a sandbox. */
export class Server {
  /** With the base path, and a slash at the end. */
  url = "";
  /** What it printed at start-up. */
  loginUrl = "";
  private child?: ChildProcess;
  private flags: string[] = [];

  constructor(private readonly sandbox: Sandbox) {
    sandbox.env.BELAY_TOKEN = TOKEN;
  }

  /** Starts it, or starts it again on the same port with the same flags. */
  async start(...flags: string[]): Promise<void> {
    this.flags.push(...flags);
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const args = ["--listen", listen, "--data-dir", join(this.sandbox.dir, "data"), ...this.flags];
    const { child, printed } = await this.sandbox.start(programs.belay, args, /http:\S+#code=\S+(?=\s)/);
    this.child = child;
    this.loginUrl = printed;
    this.url = printed.replace(/#.*/, "");
  }

  async kill9(): Promise<void> {
    if (this.child) await end(this.child, "SIGKILL");
  }

  async api<T>(method: string, route: string, body?: unknown): Promise<T> {
    const headers = { Authorization: `Bearer ${TOKEN}` };
    const response = await fetch(`${this.url}api/v1${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    expect(response.ok, `${method} ${route}: ${text.slice(0, 500)}`).toBe(true);
    return text && JSON.parse(text);
  }

  /** Makes a block of the demo agent, unless told otherwise, and returns its id. */
  async newBlock(name: string, fields: NewBlock = {}): Promise<string> {
    return (await this.api<Block>("POST", "/blocks", { name, agent: "demo", cwd: this.sandbox.work, ...fields })).id;
  }

  block(id: string): Promise<Block> {
    return this.api("GET", `/blocks/${id}`);
  }

  /** Sends a message of these lines. */
  async send(id: string, ...lines: string[]): Promise<void> {
    await this.api("POST", `/blocks/${id}/messages`, { text: lines.join("\n") });
  }

  /** Sends a message, and waits until it is answered or needs a person. */
  async ask(id: string, ...lines: string[]): Promise<void> {
    await this.api("POST", `/blocks/${id}/messages?wait=true`, { text: lines.join("\n") });
  }

  /** Begins a turn that goes on until it is ended, and waits until the agent is in it. */
  async begin(id: string): Promise<void> {
    const said = (await this.events(id, "text")).length;
    await this.send(id, "say begun", "hang");
    await expect.poll(() => this.events(id, "text")).toHaveLength(said + 1);
  }

  async events(id: string, type: BlockEvent["type"]): Promise<BlockEvent[]> {
    const { events } = await this.api<{ events: BlockEvent[] }>("GET", `/blocks/${id}/events?after=0&limit=10000`);
    return events.filter((event) => event.type === type);
  }

  async waitFor(id: string, state: Block["state"]): Promise<void> {
    await expect.poll(async () => (await this.block(id)).state).toBe(state);
  }
}
