// Belay's extension for Pi, which has no permission modes of its own. It also
// adds the block's MCP servers, system prompt and structured output.
import { closeSync, existsSync, lstatSync, openSync, readFileSync, readSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const config = JSON.parse(readFileSync(new URL("belay.json", import.meta.url), "utf8"));
const { mode, policy } = config;

const readers = ["read", "grep", "find", "ls"];
const editors = ["edit", "write"];
// What codemode's scripts call is checked call by call.
const harmless = ["codemode", "tool_search", config.outputTool];

export default function (pi) {
  for (const [name, server] of Object.entries(config.mcpServers)) pi.registerMcpServer(name, server);
  if (config.schema) demandOutput(pi);
  if (config.resetModel) pi.on("session_start", (_, ctx) => useDefaultModel(pi, ctx));
  if (config.resetEffort) pi.on("session_start", (_, ctx) => useDefaultEffort(pi, ctx));
  if (mode !== "bypass") pi.on("tool_call", (call, ctx) => gate(pi, call, ctx));

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.appendSystemPrompt = [options.appendSystemPrompt, config.instructions].filter(Boolean).join("\n\n");
  });
  pi.on("agent_settled", (_, ctx) => ctx.hasUI || reportSilentServers(pi));
  reportClosedDialogs(pi);
  dropRefusedInput(pi);
  // Or a running command would outlive Pi.
  pi.on("session_shutdown", (_, ctx) => ctx.abort());
}

// Pi does not tell its client that a dialog has timed out or been aborted. These events
// come late, so the report waits to see whether the next dialog has already opened.
function reportClosedDialogs(pi) {
  let open = 0;
  pi.on("ui_prompt_start", () => void open++);
  pi.on("ui_prompt_end", (_, { ui }) => {
    open--;
    setImmediate(() => open > 0 || ui.setStatus(config.closedKey, undefined));
  });
}

// Pi tells only a user interface that an MCP server failed.
function reportSilentServers(pi) {
  for (const server of Object.keys(config.mcpServers)) {
    if (!pi.getAllTools().some(({ name }) => name.startsWith(`mcp__${server.replaceAll("-", "_")}__`))) {
      pi.appendEntry(config.noticeEntry, `The MCP server ${server} offered no tools. It may have failed to start.`);
    }
  }
}

async function useDefaultModel(pi, ctx) {
  if (process.argv.includes("--model")) return; // a profile's
  const { defaultProvider, defaultModel } = pi.getSettings();
  const model = ctx.modelRegistry.find(defaultProvider, defaultModel);
  if (model) await pi.setModel(model);
}

function useDefaultEffort(pi, { model }) {
  // A profile's, or one given as MODEL:EFFORT.
  if (process.argv.some((arg) => /^--thinking$|:(off|minimal|low|medium|x?high|max)$/.test(arg))) return;
  const { modelThinkingLevels, defaultThinkingLevel } = pi.getSettings();
  pi.setThinkingLevel(modelThinkingLevels?.[`${model?.provider}/${model?.id}`] ?? defaultThinkingLevel ?? "medium");
}

async function gate(pi, call, ctx) {
  const { allowed, changes = true, rule } = judge(pi, call, ctx.cwd);
  if (allowed) return undefined;

  const request = { callId: call.toolCallId, tool: call.toolName, input: call.input, rule };
  if (!ctx.hasUI) pi.appendEntry(config.deniedEntry, request);
  if (mode === "plan" && changes) return block("Plan mode: nothing may be changed. Describe the change instead.");
  if (!ctx.hasUI) return block("Nobody is here to approve this. Carry on without it.");

  if (call.toolName === "write") request.replaced = textOf(realPath(call.input.path, ctx.cwd));
  const reply = await ctx.ui.input(config.askTitle, JSON.stringify(request), { signal: ctx.signal });
  const { allow, message } = JSON.parse(reply ?? "{}");
  return allow === true ? undefined : block(message ? `The user denied this: ${message}` : "The user denied this.");
}

// textOf returns the beginning of an ordinary file, if there is one.
function textOf(file) {
  try {
    if (!statSync(file).isFile()) return undefined;
    const beginning = Buffer.alloc(1 << 20);
    const descriptor = openSync(file);
    const length = readSync(descriptor, beginning);
    closeSync(descriptor);
    return beginning.toString("utf8", 0, length);
  } catch {
    return undefined;
  }
}

const block = (reason) => ({ block: true, reason });
const matches = (pattern, text) => pattern !== "" && new RegExp(pattern).test(text);

// judge says whether a call may run unasked, and what "always allow" would cover.
function judge(pi, { toolName: tool, input }, cwd) {
  if (harmless.includes(tool) || tool.startsWith(config.ownTools)) return { allowed: true };
  const listed = matches(policy.tools, tool.toLowerCase());

  if (tool === "bash") {
    return { allowed: onlyReads(input.command) || matches(policy.commands, input.command), rule: `command ${input.command}` };
  }
  if (readers.includes(tool)) {
    const file = realPath(input.path ?? ".", cwd);
    const skills = pi.getCommands().filter(({ source }) => source === "skill");
    const roots = [cwd, ...skills.map(({ sourceInfo }) => dirname(sourceInfo.path))];
    return { allowed: listed || attached(file) || roots.some((root) => within(root, file) !== undefined), changes: false, rule: `read ${file ?? input.path}` };
  }
  if (editors.includes(tool)) {
    const file = realPath(input.path, cwd);
    const name = within(cwd, file);
    const ordinary = name !== undefined && !attached(file) && !matches(policy.guarded, name.toLowerCase());
    return { allowed: ordinary && policy.edits, rule: ordinary ? "edits" : `edit ${file ?? input.path}` };
  }
  return { allowed: listed, rule: `tool ${tool}` };
}

// onlyReads is permit.Policy.OnlyReads.
function onlyReads(command) {
  for (const opening of policy.attachments ? [" ", " '", ' "'] : []) {
    command = command.replaceAll(`${opening}${policy.attachments}/`, `${opening}attached/`);
  }
  return matches(policy.reading, command) && !matches(policy.veto, command);
}

const attached = (file) => existsSync(policy.attachments) && within(policy.attachments, file) !== undefined;

// within returns a file's name relative to a directory, if it is below it.
function within(directory, file) {
  if (file === undefined) return undefined;
  const name = relative(realpathSync(directory), file);
  return name === ".." || name.startsWith("../") ? undefined : name;
}

// realPath returns the file that Pi's tools take a name to mean, if that can be told.
function realPath(name, cwd) {
  const plain = name.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
  try {
    let existing = resolve(cwd, plain.startsWith("file://") ? fileURLToPath(plain) : plain.replace(/^~(?=\/|$)/, homedir()));
    let rest = "";
    while (!lstatSync(existing, { throwIfNoEntry: false })) {
      rest = join(basename(existing), rest);
      existing = dirname(existing);
    }
    return join(realpathSync(existing), rest);
  } catch {
    return undefined; // a dangling link, for one
  }
}

// dropRefusedInput takes what the model has refused, as too long or as a bad image, out of its
// context, once Pi's own compaction has not helped. Pi would send it again with every later message.
function dropRefusedInput(pi) {
  const kept = 2000;
  const refusal = new RegExp(`${config.tooLong}|\\b400\\b.*image`, "i");
  let error = "";
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") error = message.errorMessage ?? "";
  });
  pi.on("agent_before_settle", ({ entries }, ctx) => {
    if (!refusal.test(error) || /rate.?limit|per.?min/i.test(error)) return undefined;
    error = "";
    const branch = ctx.sessionManager.getBranch();
    const accepted = branch.findLastIndex(({ message }) => message?.role === "assistant" && !message.errorMessage);
    const edits = [];
    for (const { id, message } of branch.slice(accepted + 1)) {
      if (message?.role !== "user" && message?.role !== "toolResult") continue;
      const parts = typeof message.content === "string" ? [{ text: message.content }] : message.content;
      const text = parts.map((part) => part.text ?? "").join("\n");
      if (text.length <= kept && !parts.some(({ type }) => type === "image")) continue;
      const content = `${text.slice(0, kept).toWellFormed()}\n[The rest, and any image, was refused by the model and is left out.]`;
      edits.push({ type: "context_edit", targetId: id, replacement: { content } });
    }
    if (edits.length === 0) return undefined;
    pi.appendEntry(config.noticeEntry, "What the model refused has been left out of its context, so that the conversation can go on.");
    return { entries: [...entries, ...edits] };
  });
}

// demandOutput has the model give its answer to a tool, whose input Pi checks against the schema.
function demandOutput(pi) {
  let settled = false;
  pi.registerTool({
    name: config.outputTool,
    label: "Answer",
    description: "Gives your final answer. Call it exactly once, as the last thing that you do.",
    parameters: config.schema,
    async execute(_, output) {
      settled = true;
      return { content: [{ type: "text", text: "Recorded." }], details: { output }, terminate: true };
    },
  });
  pi.on("agent_before_settle", ({ entries, outcome }) => {
    if (settled || outcome !== "completed") return undefined;
    settled = true; // one reminder is enough
    const content = `Give your answer by calling ${config.outputTool}.`;
    return { entries: [...entries, { type: "custom_message", customType: "belay", content, display: false }], continue: true };
  });
}
