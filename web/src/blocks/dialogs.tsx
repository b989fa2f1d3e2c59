import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Block, BlockPatch, Turn } from "../api/types";
import { useFields, useResource } from "../lib/hooks";
import { ContinueField } from "../limits/ContinueField";
import { blocks, remember } from "../state/blocks";
import { useForm } from "../state/drafts";
import { openBlock } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { agentNamed, agents, shortPath } from "../state/server";
import { CommandLine } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Loaded } from "../ui/feedback";
import { Choice, MoreFields, TextField } from "../ui/fields";
import { AgentField, AllowedToolsField, CostCapField, EffortField, ModelField, SubagentsField } from "./AgentFields";
import { effortsOf, modelsOf, parseTools } from "./choices";
import { DirectoryField } from "./DirectoryField";
import { nameOf } from "./status";

/** A name may have 200 characters. */
const LONGEST_STEM = 185;
const FORK_SUFFIX = / \(fork(?: \d+)?\)$/;

type Props = { block: Block };

export const openRename = (block: Block) => openDialog(<RenameDialog block={block} />);
/** `startAt` is the label of the field to begin in. */
export const openSettings = (block: Block, startAt?: string) =>
  openDialog(<SettingsDialog block={block} startAt={startAt} />);
export const openFork = (block: Block, after?: Turn) => openDialog(<ForkDialog block={block} after={after} />);
export const openTerminal = (block: Block) => openDialog(<TerminalDialog block={block} />);

function RenameDialog({ block }: Props) {
  const [name, setName] = useState(block.name);
  return (
    <FormDialog title="Rename" submitLabel="Rename" onSubmit={() => remember(api.updateBlock(block.id, { name }))}>
      <TextField label="Name" value={name} onChange={setName} required autofocus />
    </FormDialog>
  );
}

function SettingsDialog({ block, startAt }: Props & { startAt?: string }) {
  const form = useForm<BlockPatch & { tools?: string }>(`${block.id}/settings`, {});
  const { change } = form;
  const { tools, ...patch } = form.fields;
  const allowed_tools = tools === undefined ? undefined : parseTools(tools);
  const shownTools = tools ?? block.allowed_tools?.join("\n") ?? "";
  const shown = { ...block, ...patch };
  const agent = agentNamed(block.agent);
  const can = agent?.capabilities;
  const menu = useResource(() => api.menu(block.id), [block.id]).data;
  return (
    <FormDialog
      title={`Settings of ${nameOf(block)}`}
      submitLabel="Save"
      form={form}
      startAt={startAt}
      onSubmit={() => remember(api.updateBlock(block.id, { ...patch, allowed_tools }))}
    >
      <DirectoryField worker={block.worker} value={shown.cwd} onChange={(cwd) => change({ cwd })} />
      <div class="fields">
        {can?.model !== false && (
          <ModelField models={modelsOf(agent, menu)} value={shown.model} onChange={(model) => change({ model })} />
        )}
        {can?.effort && (
          <EffortField
            efforts={effortsOf(agent, shown.model)}
            value={shown.effort ?? ""}
            onChange={(effort) => change({ effort })}
          />
        )}
        {can?.cost && (
          <CostCapField value={shown.max_cost_usd} onChange={(cap) => change({ max_cost_usd: cap ?? null })} />
        )}
      </div>
      {can?.system_prompt && (
        <TextField
          label="System prompt"
          hint="Added to the agent's own. Changes apply from the next turn."
          rows={4}
          value={shown.system_prompt}
          onChange={(system_prompt) => change({ system_prompt })}
        />
      )}
      {can?.mcp && !block.parent_id && (
        <SubagentsField value={Boolean(shown.subagents)} onChange={(subagents) => change({ subagents })} />
      )}
      {!block.parent_id && (
        <ContinueField
          value={Boolean(shown.continue_after_limit)}
          onChange={(continue_after_limit) => change({ continue_after_limit })}
        />
      )}
      {can?.allowed_tools && (
        <MoreFields label="Tools" filled={shownTools !== ""}>
          <AllowedToolsField value={shownTools} onChange={(typed) => change({ tools: typed })} />
        </MoreFields>
      )}
      {block.mcp_server_names?.length ? (
        <p class="small muted">MCP servers: {block.mcp_server_names.join(", ")}</p>
      ) : null}
    </FormDialog>
  );
}

/** "Name (fork)", or else the first of "Name (fork 2)" and so on that no block has. */
function forkName(block: Block): string {
  const taken = new Set([...blocks.peek().values()].map(nameOf));
  const stem = nameOf(block).replace(FORK_SUFFIX, "").slice(0, LONGEST_STEM);
  let name = `${stem} (fork)`;
  for (let number = 2; taken.has(name); number++) name = `${stem} (fork ${number})`;
  return name;
}

function ForkDialog({ block, after }: Props & { after?: Turn }) {
  const [fields, change] = useFields({ name: forkName(block), agent: block.agent, worktree: false });

  async function fork(close: () => void) {
    const { id } = await remember(api.fork(block.id, { ...fields, after_turn: after?.n }));
    // The new pane cannot take the keyboard from an open dialog.
    close();
    openBlock(id, { beside: true });
  }

  const hint =
    agentNamed(fields.agent)?.driver === agentNamed(block.agent)?.driver
      ? `The fork has the same past, and goes its own way from ${after ? "the end of that turn" : "here"}.`
      : "Another agent starts from a record of this conversation.";
  const ownFiles = after
    ? `It gets files of its own, as turn ${after.n} left them.`
    : "It gets files of its own, as of the last commit. Uncommitted changes stay with the original.";
  const sharedFiles = `Without one, both work on the same files in ${shortPath(block.cwd)}${after ? ", as they are now" : ""}.`;
  return (
    <FormDialog title={after ? `Fork after turn ${after.n}` : "Fork"} submitLabel="Fork" onSubmit={fork}>
      <TextField label="Name" value={fields.name} onChange={(name) => change({ name })} autofocus />
      <AgentField agents={agents.value} hint={hint} value={fields.agent} onChange={(agent) => change({ agent })} />
      <Choice
        label="Own git worktree"
        hint={fields.worktree ? ownFiles : [after?.no_snapshot?.message, sharedFiles].filter(Boolean).join(" ")}
        disabled={after?.no_snapshot !== undefined}
        value={fields.worktree}
        onChange={(worktree) => change({ worktree })}
      />
    </FormDialog>
  );
}

function TerminalDialog({ block }: Props) {
  const terminal = useResource(() => api.terminal(block.id), [block.id]);
  return (
    <Dialog title="Continue in a terminal">
      <Loaded resource={terminal}>{({ command }) => <CommandLine command={command} />}</Loaded>
      <p class="muted">Turns that you add there appear here when you come back.</p>
    </Dialog>
  );
}
