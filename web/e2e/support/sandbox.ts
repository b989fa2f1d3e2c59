import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { programs } from "./programs";

const SYSTEM = ["/usr/bin", "/bin"];
const AGENTS = ["claude", "codex", "pi", "gemini"];

/** A scratch home, and an environment built from nothing, with no agent CLI but those installed in it. */
export class Sandbox {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "belay-ui-")));
  readonly home = this.mkdir("home");
  readonly work = this.mkdir("home/project");
  readonly env: Record<string, string> = {
    HOME: this.home,
    TMPDIR: this.mkdir("tmp"),
    PATH: this.mkdir("bin"),
    LANG: "C.UTF-8",
  };
  private readonly children: ChildProcess[] = [];

  constructor() {
    const commands = new Map(SYSTEM.flatMap((dir) => readdirSync(dir).map((name) => [name, join(dir, name)])));
    if (AGENTS.some((name) => commands.has(name))) {
      for (const [name, program] of commands) if (!AGENTS.includes(name)) this.install(name, program);
    } else {
      this.env.PATH = [this.env.PATH, ...SYSTEM].join(":");
    }
  }

  mkdir(name: string): string {
    mkdirSync(join(this.dir, name), { recursive: true });
    return join(this.dir, name);
  }

  write(path: string, content: string): string {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  install(name: string, program: string): void {
    symlinkSync(program, join(this.dir, "bin", name));
  }

  /** Installs the real Claude Code, logged in to a mock model. Returns the model's URL. */
  async installClaude(): Promise<string> {
    const { printed: url } = await this.start(programs.mockModel, [], /http:\S+/);
    this.install("claude", realpathSync(programs.claude));
    Object.assign(this.env, {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "made-up",
      HTTPS_PROXY: url,
      NO_PROXY: "127.0.0.1,localhost",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    });
    return url;
  }

  /** Installs the real Codex, beside Claude Code and on the same mock model. */
  installCodex(model: string): void {
    for (const name of ["codex", "node"] as const) this.install(name, realpathSync(programs[name]));
    this.env.MOCK_KEY = "made-up";
    const config = [
      'model = "m1"',
      'model_provider = "mock"',
      "check_for_update_on_startup = false",
      "analytics.enabled = false",
      "features = { plugins = false, apps = false, shell_snapshot = false }",
      `model_providers.mock = { name = "mock", base_url = "${model}/v1", wire_api = "responses", env_key = "MOCK_KEY" }`,
    ];
    this.write(join(this.home, ".codex/config.toml"), config.join("\n"));
  }

  /** Saves a conversation of one prompt, as Claude Code does in a terminal, and returns its id. */
  conversation(cwd: string, prompt: string, timestamp = new Date()): string {
    const sessionId = crypto.randomUUID();
    const message = { role: "user", content: prompt };
    const line = { type: "user", uuid: crypto.randomUUID(), sessionId, cwd, timestamp, message };
    const file = join(this.home, ".claude/projects", cwd.replace(/\W/g, "-"), `${sessionId}.jsonl`);
    utimesSync(this.write(file, `${JSON.stringify(line)}\n`), timestamp, timestamp);
    return sessionId;
  }

  /** Makes a directory a git repository that holds these files. */
  repository(dir: string, files: Record<string, string>): string {
    for (const [name, content] of Object.entries(files)) this.write(join(dir, name), content);
    this.git(dir, "init", "-qb", "main");
    this.git(dir, "add", ".");
    this.git(dir, "commit", "-qm", "Begin");
    return dir;
  }

  /** Runs git in a directory, and returns what it prints. */
  git(dir: string, ...args: string[]): string {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    return execFileSync("git", [...identity, ...args], { cwd: dir, env: this.env, encoding: "utf8" });
  }

  /** Starts a program that ends with the sandbox, and waits until it prints something that matches. */
  start(program: string, args: string[], ready: RegExp): Promise<{ child: ChildProcess; printed: string }> {
    const child = spawn(program, args, { cwd: this.work, env: this.env, stdio: ["ignore", "pipe", "pipe"] });
    this.children.push(child);
    return new Promise((resolve, reject) => {
      let output = "";
      const read = (chunk: Buffer) => {
        output = (output + chunk).slice(-10_000);
        const [printed] = ready.exec(output) ?? [];
        if (printed) resolve({ child, printed });
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("error", reject).on("close", () => reject(new Error(`${program} ended: ${output}`)));
    });
  }

  async close(): Promise<void> {
    for (const child of this.children.toReversed()) await end(child, "SIGTERM");
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}

export async function end(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const overdue = setTimeout(() => child.kill("SIGKILL"), 15_000);
  child.kill(signal);
  await once(child, "exit");
  clearTimeout(overdue);
}
