import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Block, NewBlock } from "../api/types";
import { Outbox } from "../composer/outbox";
import { ContinueField } from "../limits/ContinueField";
import { remember } from "../state/blocks";
import { draftNamed, useForm } from "../state/drafts";
import { openBlock } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { server } from "../state/server";
import { FormDialog } from "../ui/Dialog";
import { TextField } from "../ui/fields";
import { OtherAgentsField, SubagentsField } from "./AgentFields";
import { LaunchFields, ToolFields, useLaunch, useLaunchDefaults } from "./Launch";
import { lastChoices, rememberChoices } from "./lastChoices";
import { requestsFor } from "./newBlocks";
import { useRepository, WorktreeFields } from "./WorktreeFields";

const BLANK = { prompt: "", name: "", branch: "" };

export function openNewBlock(directory?: string): void {
  openDialog(<NewBlockDialog directory={directory} />);
}

function NewBlockDialog({ directory }: { directory?: string }) {
  const formName = `new-block:${directory ?? ""}`;
  const defaults = { ...useLaunchDefaults(directory), goesOn: server.value?.continue_after_limit ?? false };
  const [draft] = useState(() => draftNamed<{ cwd?: string }>(formName));
  const form = useForm(formName, { ...defaults, ...BLANK, ...lastChoices(draft.value.value?.cwd ?? defaults.cwd) });
  const { fields, change } = form;
  const launch = useLaunch(form);
  const repository = useRepository(fields.worker, fields.cwd);

  const candidates = (launch.agents ?? []).filter((agent) => agent.available && agent !== launch.agent);
  const mode = launch.settings.permission_mode;
  const others = candidates.filter(
    ({ name, capabilities }) => fields.others.includes(name) && capabilities.permission_modes.includes(mode),
  );
  const several = others.length > 0;
  const worktree = repository !== "none" && (fields.worktree || several);

  async function create(close: () => void) {
    const first = { ...launch.body(), max_cost_usd: launch.cap, continue_after_limit: fields.goesOn };
    const made = await createAll(requestsFor({ ...fields, worktree }, first, launch.can, others));
    rememberChoices(fields);
    // The new pane cannot take the keyboard from an open dialog.
    close();
    for (const [index, { id }] of made.entries()) {
      openBlock(id, { beside: index > 0 });
      // A prompt that cannot be sent stays in the block's composer.
      const outbox = new Outbox(id);
      outbox.write(fields.prompt);
      void outbox.send("queue");
      // What was typed while the blocks were being made begins the next message.
      const { prompt } = form.latest();
      if (prompt !== fields.prompt) outbox.write(prompt);
    }
  }

  return (
    <FormDialog title="New block" submitLabel="Create" onSubmit={create} form={form}>
      <TextField
        label="Prompt"
        placeholder="What is to be done?"
        rows={3}
        value={fields.prompt}
        onChange={(prompt) => change({ prompt })}
        autofocus
      />
      <LaunchFields launch={launch}>
        <TextField
          label="Name"
          placeholder="From the prompt"
          value={fields.name}
          onChange={(name) => change({ name })}
        />
      </LaunchFields>
      <OtherAgentsField
        agents={candidates}
        mode={mode}
        value={others.map(({ name }) => name)}
        onChange={(others) => change({ others })}
      />
      {repository !== "none" && (
        <WorktreeFields repository={repository} several={several} fields={{ ...fields, worktree }} change={change} />
      )}
      {launch.can?.mcp && <SubagentsField value={fields.subagents} onChange={(subagents) => change({ subagents })} />}
      <ContinueField value={fields.goesOn} onChange={(goesOn) => change({ goesOn })} />
      <ToolFields launch={launch} />
    </FormDialog>
  );
}

/** Makes all the blocks or none, so that Create can simply be pressed again. */
async function createAll(requests: NewBlock[]): Promise<Block[]> {
  const made: Block[] = [];
  try {
    for (const request of requests) made.push(await remember(api.createBlock(request)));
    return made;
  } catch (error) {
    await Promise.allSettled(made.map(({ id }) => api.deleteBlock(id)));
    throw error;
  }
}
