import { TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client";
import { hasCode, messageOf } from "../api/http";
import type { Block, BlockPatch } from "../api/types";
import { saveDraft } from "../composer/drafts";
import { useFields, useResource } from "../lib/hooks";
import { applyChanges, blocks, remember } from "../state/blocks";
import { closePane, openBlock } from "../state/navigation";
import { closeDialog, openDialog } from "../state/overlay";
import { agents, capabilitiesOf } from "../state/server";
import { CommandLine } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Callout, Loaded } from "../ui/feedback";
import { Choice, TextField } from "../ui/fields";
import { AgentField, CostCapField, ModelField, SubagentsField } from "./AgentFields";
import { DirectoryField } from "./DirectoryField";
import { FORK_SUFFIX, nameOf } from "./status";

/** A name may have 200 characters. */
const LONGEST_STEM = 185;

type Props = { block: Block };

export const openRename = (block: Block) => openDialog(<RenameDialog block={block} />);
export const openSettings = (block: Block) => openDialog(<SettingsDialog block={block} />);
export const openFork = (block: Block) => openDialog(<ForkDialog block={block} />);
export const openTerminal = (block: Block) => openDialog(<TerminalDialog block={block} />);
export const openDelete = (block: Block) => openDialog(<DeleteDialog block={block} />);

function RenameDialog({ block }: Props) {
  const [name, setName] = useState(block.name);
  return (
    <FormDialog title="Rename" submitLabel="Rename" onSubmit={() => remember(api.updateBlock(block.id, { name }))}>
      <TextField label="Name" value={name} onChange={setName} required autofocus />
    </FormDialog>
  );
}

function SettingsDialog({ block }: Props) {
  const [patch, change] = useFields<BlockPatch>({});
  const shown = { ...block, ...patch };
  const can = capabilitiesOf(block.agent);
  return (
    <FormDialog
      title={`Settings of ${nameOf(block)}`}
      submitLabel="Save"
      onSubmit={() => remember(api.updateBlock(block.id, patch))}
    >
      <DirectoryField worker={block.worker} value={shown.cwd} onChange={(cwd) => change({ cwd })} />
      <div class="fields">
        {can?.model && <ModelField value={shown.model} onChange={(model) => change({ model })} />}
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

function ForkDialog({ block }: Props) {
  const [fields, change] = useFields({ name: forkName(block), agent: block.agent });

  async function fork() {
    const { id } = await remember(api.fork(block.id, fields));
    // The new pane cannot take the keyboard from an open dialog.
    closeDialog();
    openBlock(id, { beside: true });
  }

  const hint =
    fields.agent === block.agent
      ? "The fork has the same past, and goes its own way from here."
      : "Another agent starts from a record of this conversation.";
  return (
    <FormDialog title="Fork" submitLabel="Fork" onSubmit={fork}>
      <TextField label="Name" value={fields.name} onChange={(name) => change({ name })} autofocus />
      <AgentField agents={agents.value} hint={hint} value={fields.agent} onChange={(agent) => change({ agent })} />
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

function DeleteDialog({ block }: Props) {
  // The server refuses at first if the worktree holds work, and says what.
  const [unsaved, setUnsaved] = useState<string>();
  const [worktree, setWorktree] = useState<"keep" | "discard">("keep");

  async function remove() {
    try {
      await api.deleteBlock(block.id, unsaved ? worktree : undefined);
    } catch (error) {
      if (!hasCode(error, "unsaved_work")) throw error;
      // The rest of the refusal is about the API's parameters.
      setUnsaved(/ has (\d[^;]*);/.exec(messageOf(error))?.[1] ?? messageOf(error));
      return false;
    }
    closePane(block.id);
    applyChanges([], [block.id]);
    saveDraft(block.id, undefined);
    return true;
  }

  return (
    <FormDialog title={`Delete ${nameOf(block)}?`} submitLabel="Delete" danger onSubmit={remove}>
      <p>This ends its agent, and deletes its transcript and its subagents. It cannot be undone.</p>
      {unsaved && (
        <>
          <Callout tone="amber" role="alert" icon={TriangleAlert} title="Its worktree holds work">
            {unsaved}
          </Callout>
          <Choice
            group="worktree"
            label="Keep the worktree and its branch"
            hint={block.worktree?.path}
            value={worktree === "keep"}
            onChange={() => setWorktree("keep")}
          />
          <Choice
            group="worktree"
            label="Discard the work"
            value={worktree === "discard"}
            onChange={() => setWorktree("discard")}
          />
        </>
      )}
    </FormDialog>
  );
}
