import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import type { PermissionMode } from "../api/types";
import { useResource } from "../lib/hooks";
import { blocks, projects, syncCount } from "../state/blocks";
import { activePane } from "../state/navigation";
import { agents as localAgents, OWN_WORKER, server, shortPath } from "../state/server";
import { MoreFields, SelectField } from "../ui/fields";
import { AgentField, AllowedToolsField, CostCapField, EffortField, McpServersField, ModelField } from "./AgentFields";
import { PERMISSION_MODES } from "./actions";
import { effortsOf, parseServers, parseTools } from "./choices";
import { DirectoryField } from "./DirectoryField";

/** Where and how an agent is to run: what a new block and a new batch both ask. */
export function useLaunchDefaults(directory?: string) {
  // A form can be opened before the page has loaded. Its directory is empty until then, and does not move after.
  const loaded = server.value !== undefined && syncCount.value > 0;
  const cwd = useMemo(() => (loaded ? shortPath(directory ?? likelyDirectory()) : ""), [loaded, directory]);
  return {
    cwd,
    agent: "",
    worker: "",
    model: "",
    effort: "",
    tools: "",
    mode: "default" as PermissionMode,
    cap: undefined as number | undefined,
  };
}

type Choices = ReturnType<typeof useLaunchDefaults>;

export function useLaunch({ fields, change }: { fields: Choices; change(change: Partial<Choices>): void }) {
  const { worker } = fields;
  const remote = useResource(() => (worker && worker !== "any" ? api.agents(worker) : undefined), [worker]);
  const agents = remote.data?.agents ?? localAgents.value;

  // A choice that the worker or the agent cannot honour gives way to one that it can.
  const agent =
    agents?.find(({ name, available }) => name === fields.agent && (available || worker === "any")) ??
    agents?.find((candidate) => candidate.default);
  const can = agent?.capabilities;
  // The agents may be slow to come. Until then what was chosen stands, for the server to judge.
  const modes = can?.permission_modes ?? [fields.mode];
  const takesModel = can?.model ?? true;
  const efforts = effortsOf(agent, fields.model);
  const takesEffort = can?.effort !== false && (efforts.length === 0 || efforts.includes(fields.effort));
  const tools = can?.allowed_tools === false ? [] : parseTools(fields.tools);
  const [servers, setServers] = useState("");
  const settings = {
    agent: agent?.name ?? (fields.agent || undefined),
    cwd: fields.cwd,
    permission_mode: modes.includes(fields.mode) ? fields.mode : (modes[0] ?? fields.mode),
    model: (takesModel && fields.model) || undefined,
    effort: (takesEffort && fields.effort) || undefined,
    allowed_tools: tools.length > 0 ? tools : undefined,
    worker: worker || undefined,
  };
  /** The settings to send. It throws if the MCP servers cannot be read. */
  const body = () => ({ ...settings, mcp_servers: can?.mcp ? parseServers(servers) : undefined });
  const cap = can?.cost === false ? undefined : fields.cap;
  return { fields, change, agents, agent, can, modes, takesModel, efforts, servers, setServers, settings, body, cap };
}

/** The project in view, or else the latest, or else where the server was started. */
function likelyDirectory(): string {
  const inView = blocks.value.get(activePane.value?.id ?? "");
  return inView?.project ?? projects.value[0]?.path ?? server.value?.cwd ?? "";
}

/** Its children are further short fields. */
export function LaunchFields({
  launch: { fields, change, agents, agent, can, modes, takesModel, efforts, settings },
  unattended,
  children,
}: {
  launch: ReturnType<typeof useLaunch>;
  /** Whether nobody will be there to answer a request. */
  unattended?: boolean;
  children?: ComponentChildren;
}) {
  const modeOptions = modes.map((value) => ({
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
          onChange={(agent) => change({ agent, model: "", effort: "" })}
        />
        <SelectField
          label="Permissions"
          hint={
            unattended &&
            settings.permission_mode !== "bypass" &&
            "A batch never asks. What would need your approval is denied."
          }
          options={modeOptions}
          value={settings.permission_mode}
          onChange={(mode) => change({ mode })}
        />
        {takesModel && (
          <ModelField models={agent?.models} value={fields.model} onChange={(model) => change({ model })} />
        )}
        {can?.effort && (
          <EffortField efforts={efforts} value={settings.effort ?? ""} onChange={(effort) => change({ effort })} />
        )}
        {can?.cost && <CostCapField value={fields.cap} onChange={(cap) => change({ cap })} />}
        {children}
      </div>
    </>
  );
}

/** What the agent may use besides its defaults. It goes last in a form. */
export function ToolFields({
  launch: { fields, change, can, servers, setServers },
}: {
  launch: ReturnType<typeof useLaunch>;
}) {
  if (!can?.allowed_tools && !can?.mcp) return null;
  return (
    <MoreFields label="Tools" filled={fields.tools !== ""}>
      {can.allowed_tools && <AllowedToolsField value={fields.tools} onChange={(tools) => change({ tools })} />}
      {can.mcp && <McpServersField value={servers} onChange={setServers} />}
    </MoreFields>
  );
}

/** Shown only where there are workers to choose from. */
function WorkerField(field: { value: string; onChange(worker: string): void }) {
  const all = useResource(api.workers, []).data?.workers ?? [];
  const workers = all.filter(({ name }) => name !== OWN_WORKER || name === field.value);
  if (workers.length === 0 && !field.value) return null;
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
