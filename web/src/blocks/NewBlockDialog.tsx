import { useState } from "preact/hooks";
import { api } from "../api/client";
import { load, save } from "../lib/storage";
import { ContinueField } from "../limits/ContinueField";
import { remember } from "../state/blocks";
import { useForm } from "../state/drafts";
import { openBlock } from "../state/navigation";
import { closeDialog, openDialog } from "../state/overlay";
import { server } from "../state/server";
import { FormDialog } from "../ui/Dialog";
import { Choice, TextField } from "../ui/fields";
import { SubagentsField } from "./AgentFields";
import { LaunchFields, launchDefaults, ToolFields, useLaunch } from "./Launch";

export function openNewBlock(directory?: string): void {
  openDialog(<NewBlockDialog directory={directory} />);
}

function NewBlockDialog({ directory }: { directory?: string }) {
  const [defaults] = useState(() => launchDefaults(directory, load<string>("agent")));
  const form = useForm(`new-block:${directory ?? ""}`, {
    ...defaults,
    name: "",
    worktree: false,
    subagents: false,
    goesOn: server.peek()?.continue_after_limit ?? false,
  });
  const { fields, change } = form;
  const launch = useLaunch(form);

  async function create() {
    const block = await remember(
      api.createBlock({
        ...launch.body(),
        name: fields.name,
        worktree: fields.worktree || undefined,
        subagents: (launch.can?.mcp && fields.subagents) || undefined,
        continue_after_limit: fields.goesOn,
        max_cost_usd: launch.cap,
      }),
    );
    save("agent", launch.fields.agent);
    // The new pane cannot take the keyboard from an open dialog.
    closeDialog();
    openBlock(block.id);
  }

  return (
    <FormDialog title="New block" submitLabel="Create" onSubmit={create} form={form}>
      <TextField
        label="Name"
        placeholder="Optional"
        value={fields.name}
        onChange={(name) => change({ name })}
        autofocus
      />
      <LaunchFields launch={launch} />
      <Choice
        label="Own git worktree"
        hint="Works on a branch of its own, so that parallel agents do not collide."
        value={fields.worktree}
        onChange={(worktree) => change({ worktree })}
      />
      {launch.can?.mcp && <SubagentsField value={fields.subagents} onChange={(subagents) => change({ subagents })} />}
      <ContinueField value={fields.goesOn} onChange={(goesOn) => change({ goesOn })} />
      <ToolFields launch={launch} />
    </FormDialog>
  );
}
