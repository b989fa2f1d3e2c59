import { CircleStop, Columns2, GitFork } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { VList } from "virtua";
import type { Block } from "../api/types";
import { askToStop } from "../blocks/confirmations";
import { StatusMark } from "../blocks/StatusMark";
import { activityOf, isBusy, nameOf, statusOf } from "../blocks/status";
import { formatSpend, formatTime } from "../lib/format";
import { Requests } from "../requests/RequestCard";
import { blocks, descendantsOf } from "../state/blocks";
import { useForm } from "../state/drafts";
import { goToBlock } from "../state/focus";
import { leaseLog, useLog } from "../transcript/leases";
import { Transcript } from "../transcript/Transcript";
import { Button, IconButton } from "../ui/Button";
import { Elapsed, Empty } from "../ui/feedback";
import { addressSelected, Broadcast } from "./Broadcast";
import { RecentLeases } from "./recent";
import { groupSubagents } from "./tree";

/** A block's tree of subagents, the transcript of one of them, and a way to message them. */
export function SubagentsView({ lead }: { lead: Block }) {
  const [recent] = useState(() => new RecentLeases(leaseLog));
  useLayoutEffect(() => () => recent.releaseAll(), [recent]);
  // It is kept as a draft is, since it is whom an unsent message is for.
  const selection = useForm(`${lead.id}/subagent`, { id: "" });

  const subagents = descendantsOf(lead.id);
  if (subagents.length === 0)
    return (
      <Empty icon={GitFork} title="No subagents">
        They appear here when this block hands out tasks.
      </Empty>
    );

  const { running, waiting, cut, finished } = groupSubagents(subagents);
  const groups = { Running: running, Waiting: waiting, Interrupted: cut, Finished: finished };
  const rows = Object.entries(groups).flatMap(([title, members]) =>
    members.length > 0 ? [`${title} · ${members.length}`, ...members] : [],
  );
  const selected = subagents.find(({ id }) => id === selection.fields.id);

  function select(id: string) {
    recent.touch(id);
    selection.change({ id });
    addressSelected(lead.id);
  }

  return (
    <>
      <div class="subagents" data-open={selected !== undefined}>
        <section class="subagent-tree" aria-label="Subagents">
          <VList data={rows}>
            {(row) =>
              typeof row === "string" ? (
                <h3 key={row}>{row}</h3>
              ) : (
                <TreeRow key={row.id} block={row} lead={lead} selected={row === selected} onSelect={select} />
              )
            }
          </VList>
        </section>
        {selected && <Drilldown key={selected.id} block={selected} />}
      </div>
      <Broadcast lead={lead} selected={selected} />
    </>
  );
}

interface TreeRowProps {
  block: Block;
  lead: Block;
  selected: boolean;
  onSelect(id: string): void;
}

function TreeRow({ block, lead, selected, onSelect }: TreeRowProps) {
  const parent = block.parent_id === lead.id ? undefined : blocks.value.get(block.parent_id ?? "");
  const about = [block.role, block.agent, parent && `under ${nameOf(parent)}`].filter(Boolean).join(" · ");
  return (
    <button
      type="button"
      class="tree-row"
      aria-pressed={selected}
      style={{ "--depth": block.depth - lead.depth - 1 }}
      onClick={() => onSelect(block.id)}
    >
      <span class="row">
        <strong class="truncate">{nameOf(block)}</strong>
        <span class="grow truncate small muted">{about}</span>
        <span class="small muted numeric">
          {block.busy_since ? <Elapsed from={block.busy_since} /> : formatTime(block.settled_at ?? block.created_at)}
        </span>
      </span>
      <span class="row small muted">
        <StatusMark status={statusOf(block)} />
        <span class="grow truncate">{activityOf(block)}</span>
        <span class="numeric">{formatSpend(block.usage.subtree)}</span>
      </span>
    </button>
  );
}

function Drilldown({ block }: { block: Block }) {
  const log = useLog(block.id);
  return (
    <section class="drilldown" aria-label={nameOf(block)}>
      <header class="row">
        <h3 class="grow truncate">{nameOf(block)}</h3>
        {isBusy(block) && (
          <Button compact variant="quiet" icon={CircleStop} onClick={() => askToStop(block)}>
            Stop
          </Button>
        )}
        <IconButton
          compact
          icon={Columns2}
          label="Open in a pane"
          onClick={() => goToBlock(block.id, { beside: true })}
        />
      </header>
      <Transcript log={log} blockId={block.id} cwd={block.cwd} working={statusOf(block).name === "working"} />
      {block.requests.length > 0 && (
        <div class="dock column">
          <div class="dock-notices">
            <Requests block={block} />
          </div>
        </div>
      )}
    </section>
  );
}
