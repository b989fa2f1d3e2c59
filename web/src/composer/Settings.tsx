import { Cpu, Gauge, GitFork, Shield, ShieldOff } from "lucide-preact";
import type { AgentMenu, Block, Usage } from "../api/types";
import { PERMISSION_MODES, update } from "../blocks/actions";
import { effortsOf, modelsOf, switchTo } from "../blocks/choices";
import { permissionItems } from "../blocks/commands";
import { openSettings } from "../blocks/dialogs";
import { describeUsage, formatCount, formatSpend, totalTokens } from "../lib/format";
import { descendantsOf } from "../state/blocks";
import { agentNamed } from "../state/server";
import { Menu } from "../ui/Menu";

const NEARLY_FULL = 85;

export function PermissionMenu({ block }: { block: Block }) {
  const { label } = PERMISSION_MODES[block.permission_mode];
  return (
    <Menu
      compact
      class="setting"
      icon={block.permission_mode === "bypass" ? ShieldOff : Shield}
      label={`Permissions: ${label}`}
      items={() => permissionItems(block)}
    >
      <span class="truncate">{label}</span>
    </Menu>
  );
}

export function ModelMenu({ block, menu }: { block: Block; menu?: AgentMenu }) {
  const agent = agentNamed(block.agent);
  const listed = modelsOf(agent, menu);
  const item = (model: string, label: string, hint?: string) => ({
    label,
    hint,
    checked: model === block.model,
    run: () => update(block, switchTo(agent, model, block.effort)),
  });
  const items = () => [
    item("", "Default model", !block.model && block.answered_by ? `Last answered by ${block.answered_by}` : undefined),
    ...listed.filter(({ name }) => name !== "default").map(({ name, description }) => item(name, name, description)),
    { label: "Another model…", divided: true, run: () => openSettings(block, "Model") },
    ...(agent?.capabilities.effort ? [{ label: "Effort…", run: () => openSettings(block, "Effort") }] : []),
  ];
  const label = block.model || "Default model";
  return (
    <Menu compact class="setting model" icon={Cpu} label={`Model: ${label}`} items={items}>
      <span class="truncate">{label}</span>
    </Menu>
  );
}

export function EffortMenu({ block }: { block: Block }) {
  const items = () =>
    [...new Set(["", ...effortsOf(agentNamed(block.agent), block.model), block.effort ?? ""])].map((effort) => ({
      label: effort || "Default effort",
      checked: effort === block.effort,
      run: () => update(block, { effort }),
    }));
  return (
    <Menu compact class="setting model" icon={Gauge} label={`Effort: ${block.effort}`} items={items}>
      <span class="truncate">{block.effort}</span>
    </Menu>
  );
}

/** How full the context is, and what the block has spent, alone and with its subagents. */
export function Spend({ block: { id, context, usage } }: { block: Block }) {
  const isUnpriced = (spent: Usage) => spent.cost_usd === null && totalTokens(spent) > 0;
  const partial =
    Boolean(usage.subtree.cost_usd) &&
    [usage, ...descendantsOf(id).map((block) => block.usage)].some(({ own }) => isUnpriced(own));
  const [own, subtree] = [formatSpend(usage.own), formatSpend(usage.subtree)];
  return (
    <span class="spend small muted numeric">
      {context && <ContextFill {...context} />}
      {own && <span title={describeUsage(usage.own)}>{own}</span>}
      {(subtree !== own || partial) && (
        <span class="spend-tree" title={`With subagents: ${describeUsage(usage.subtree)}`}>
          <GitFork /> {subtree} <span class="spend-word">with subagents{partial && ", some unpriced"}</span>
        </span>
      )}
    </span>
  );
}

function ContextFill({ used, size }: { used: number; size: number }) {
  if (size === 0) return <span>{formatCount(used)} in context</span>;
  const percent = Math.min(100, Math.ceil((100 * used) / size));
  const label = `Context: ${formatCount(used)} of ${formatCount(size)} tokens`;
  return (
    <span class="context-fill" title={label} data-tone={percent >= NEARLY_FULL ? "amber" : "grey"}>
      <svg viewBox="0 0 16 16" role="img" aria-label={label}>
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength={100} stroke-dasharray={`${percent} 100`} />
      </svg>
      {percent}%
    </span>
  );
}
