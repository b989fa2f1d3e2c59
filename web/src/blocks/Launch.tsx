import type { ComponentChildren } from "preact";
import { api } from "../api/client";
import type { PermissionMode } from "../api/types";
import { useResource } from "../lib/hooks";
import { blocks, projects } from "../state/blocks";
import { activePane } from "../state/navigation";
import { agents as localAgents, server, shortPath } from "../state/server";
import { SelectField } from "../ui/fields";
import { AgentField, CostCapField, ModelField } from "./AgentFields";
import { PERMISSION_MODES } from "./actions";
import { DirectoryField } from "./DirectoryField";

/** Where and how an agent is to run: what a new block and a new batch both ask. */
export function launchDefaults(directory = likelyDirectory(), agent = "") {
  return {
    cwd: shortPath(directory),
    agent,
    worker: "",
    model: "",
    mode: "default" as PermissionMode,
    cap: undefined as number | undefined,
  };
}

type Choices = ReturnType<typeof launchDefaults>;

export function useLaunch({ fields, change }: { fields: Choices; change(change: Partial<Choices>): void }) {
  const { worker } = fields;
  const remote = useResource(() => (worker && worker !== "any" ? api.agents(worker) : undefined), [worker]);
  const agents = remote.data?.agents ?? localAgents.value;

  // A choice that the worker or the agent cannot honour gives way to one that it can.
  const agent =
    agents?.find(({ name, available }) => name === fields.agent && (available || worker === "any")) ??
    agents?.find((candidate) => candidate.default);
  const can = agent?.capabilities;
  const modes = can?.permission_modes ?? [];
  const settings = {
    agent: agent?.name,
    cwd: fields.cwd,
    permission_mode: modes.includes(fields.mode) ? fields.mode : (modes[0] ?? fields.mode),
    model: (can?.model && fields.model) || undefined,
    worker: worker || undefined,
  };
  return { fields, change, agents, can, settings, cap: can?.cost ? fields.cap : undefined };
}

/** The project in view, or else the latest, or else where the server was started. */
function likelyDirectory(): string {
  const inView = blocks.value.get(activePane.value?.id ?? "");
  return inView?.project ?? projects.value[0]?.path ?? server.value?.cwd ?? "~";
}

/** Its children are further short fields. */
export function LaunchFields({
  launch: { fields, change, agents, can, settings },
  unattended,
  children,
}: {
  launch: ReturnType<typeof useLaunch>;
  /** Whether nobody will be there to answer a request. */
  unattended?: boolean;
  children?: ComponentChildren;
}) {
  const modes = (can?.permission_modes ?? []).map((value) => ({
    value,
    label: unattended && value === "default" ? "Deny changes" : PERMISSION_MODES[value].label,
  }));
  return (
    <>
      <WorkerField value={fields.worker} onChange={(worker) => change({ worker })} />
      <DirectoryField worker={fields.worker} value={fields.cwd} onChange={(cwd) => change({ cwd })} />
      <div class="fields">
        <AgentField
          agents={agents}
          anywhere={fields.worker === "any"}
          value={settings.agent ?? ""}
          onChange={(agent) => change({ agent })}
        />
        <SelectField
          label="Permissions"
          hint={
            unattended &&
            settings.permission_mode !== "bypass" &&
            "A batch never asks. What would need your approval is denied."
          }
          options={modes}
          value={settings.permission_mode}
          onChange={(mode) => change({ mode })}
        />
        {can?.model && <ModelField value={fields.model} onChange={(model) => change({ model })} />}
        {can?.cost && <CostCapField value={fields.cap} onChange={(cap) => change({ cap })} />}
        {children}
      </div>
    </>
  );
}

/** Shown only where there are workers to choose from. */
function WorkerField(field: { value: string; onChange(worker: string): void }) {
  const workers = useResource(api.workers, []).data?.workers ?? [];
  if (workers.length === 0) return null;
  const named = workers.map(({ name, online, draining, used, slots }) => {
    const load = draining ? "draining" : `${used} of ${slots} busy`;
    return { value: name, label: `${name} (${online ? load : "offline"})`, disabled: !online || draining };
  });
  return (
    <SelectField
      label="Worker"
      options={[{ value: "", label: "This machine" }, { value: "any", label: "Any with a free slot" }, ...named]}
      {...field}
    />
  );
}
