import { ChevronDown, GitCompareArrows } from "lucide-preact";
import type { Block } from "../api/types";
import { nameOf } from "../blocks/status";
import { plural } from "../lib/format";
import { topBlocks } from "../state/blocks";
import { navigate, showView } from "../state/navigation";
import type { DiffSource } from "../state/routes";
import { ChangeCount } from "../text/DiffView";
import { Menu, type MenuItem } from "../ui/Menu";
import type { ReadDiff } from "./files";
import type { Viewed } from "./viewed";

// The parts of the bar above a diff.

const MOST_RIVALS = 8;

/** Says which changes are shown, and offers the others. `base` is the name of the block's base, if it has one. */
export function SourceMenu({ block, source, base }: { block: Block; source: DiffSource; base?: string }) {
  const choices = [
    ...(base ? [{ source: "base" as const, label: `Against ${base}`, hint: "What merging would bring" }] : []),
    { source: "start" as const, label: "Since it began", hint: "All that has changed there, by anyone" },
    ...(typeof source === "number" ? [{ source, label: `Turn ${source}`, hint: "What that turn changed" }] : []),
  ];
  if (choices.length === 1) return null;
  const items = (): MenuItem[] =>
    choices.map((choice) => ({
      ...choice,
      checked: choice.source === source,
      run: () => showView(block.id, "changes", choice.source),
    }));
  return (
    <Menu compact variant="outlined" label="Which changes" items={items}>
      <span class="truncate">{choices.find((choice) => choice.source === source)?.label}</span>
      <ChevronDown />
    </Menu>
  );
}

export function Totals({ diff, viewed }: { diff: ReadDiff; viewed: Viewed }) {
  const { files, total_files: total = files.length, additions = 0, deletions = 0 } = diff;
  const seen = files.filter((file) => viewed.of(file) === "viewed").length;
  return (
    <>
      <strong class="numeric">
        {plural(total, "file")}
        <span class="if-roomy"> changed</span>
      </strong>
      <ChangeCount additions={additions} deletions={deletions} />
      {seen > 0 && <span class="if-roomy truncate small muted">{seen === total ? "all" : seen} viewed</span>}
    </>
  );
}

/** Opens the changes of another of the project's worktrees beside this one's. Those begun with it come first. */
export function CompareMenu({ block }: { block: Block }) {
  const apart = ({ created_at }: Block) => Math.abs(Date.parse(created_at) - Date.parse(block.created_at));
  const rivals = topBlocks.value
    .filter(({ project, worktree }) => project === block.project && worktree && worktree.path !== block.worktree?.path)
    .sort((a, b) => apart(a) - apart(b))
    .slice(0, MOST_RIVALS);
  if (rivals.length === 0) return null;
  const items = (): MenuItem[] =>
    rivals.map((rival) => ({
      label: nameOf(rival),
      hint: `${rival.agent} · ${rival.worktree?.branch}`,
      run: () => navigate({ page: "panes", panes: [block, rival].map(({ id }) => ({ id, view: "changes" })) }),
    }));
  return <Menu compact icon={GitCompareArrows} label="Compare with" items={items} />;
}
