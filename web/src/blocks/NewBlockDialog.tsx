import { api } from "../api/client";
import type { PermissionMode } from "../api/types";
import { useFields } from "../lib/hooks";
import { load, save } from "../lib/storage";
import { blocks, projects, remember } from "../state/blocks";
import { activePane, openBlock } from "../state/navigation";
import { closeDialog, openDialog } from "../state/overlay";
import { server, shortPath } from "../state/server";
import { FormDialog } from "../ui/Dialog";
import { Choice, TextField } from "../ui/fields";
import {
  AgentField,
  CostCapField,
  ModelField,
  offeredMode,
  PermissionField,
  SubagentsField,
  useAgents,
  WorkerField,
} from "./AgentFields";
import { DirectoryField } from "./DirectoryField";

export function openNewBlock(directory?: string): void {
  openDialog(<NewBlockDialog directory={directory} />);
}

/** The project in view, or else the latest, or else where the server was started. */
export function likelyDirectory(): string {
  const inView = blocks.value.get(activePane.value?.id ?? "");
  return shortPath(inView?.project ?? projects.value[0]?.path ?? server.value?.cwd ?? "~");
}

function NewBlockDialog({ directory }: { directory?: string }) {
  const [fields, change] = useFields({
    name: "",
    cwd: directory ? shortPath(directory) : likelyDirectory(),
    agent: load<string>("agent") ?? "",
    worker: "",
    model: "",
    mode: "default" as PermissionMode,
    worktree: false,
    subagents: false,
    cap: undefined as number | undefined,
  });
  const { agents, agent } = useAgents(fields.worker, fields.agent);
  const can = agent?.capabilities;
  const mode = offeredMode(agent, fields.mode);

  async function create() {
    const block = await remember(
      api.createBlock({
        name: fields.name,
        cwd: fields.cwd,
        agent: agent?.name,
        permission_mode: mode,
        model: can?.model ? fields.model : undefined,
        worker: fields.worker || undefined,
        worktree: fields.worktree || undefined,
        subagents: (can?.mcp && fields.subagents) || undefined,
        max_cost_usd: can?.cost ? fields.cap : undefined,
      }),
    );
    save("agent", fields.agent);
    // The new pane cannot take the keyboard from an open dialog.
    closeDialog();
    openBlock(block.id);
  }

  return (
    <FormDialog title="New block" submitLabel="Create" onSubmit={create}>
      <TextField
        label="Name"
        placeholder="Optional"
        value={fields.name}
        onChange={(name) => change({ name })}
        autofocus
      />
      <WorkerField value={fields.worker} onChange={(worker) => change({ worker })} />
      <DirectoryField worker={fields.worker} value={fields.cwd} onChange={(cwd) => change({ cwd })} />
      <div class="fields pairs">
        <AgentField
          agents={agents}
          anywhere={fields.worker === "any"}
          value={agent?.name ?? ""}
          onChange={(name) => change({ agent: name })}
        />
        <PermissionField agent={agent} value={mode} onChange={(chosen) => change({ mode: chosen })} />
        {can?.model && <ModelField value={fields.model} onChange={(model) => change({ model })} />}
        {can?.cost && <CostCapField value={fields.cap} onChange={(cap) => change({ cap })} />}
      </div>
      <Choice
        label="Own git worktree"
        hint="Works on a branch of its own, so that parallel agents do not collide."
        value={fields.worktree}
        onChange={(worktree) => change({ worktree })}
      />
      {can?.mcp && <SubagentsField value={fields.subagents} onChange={(subagents) => change({ subagents })} />}
    </FormDialog>
  );
}
