import { Ellipsis } from "lucide-preact";
import { memo } from "preact/compat";
import type { Block } from "../api/types";
import { BranchState } from "../blocks/BranchState";
import { blockCommands } from "../blocks/commands";
import { BlockName, BlockTime, StatusMark, UnreadMark } from "../blocks/StatusMark";
import { activityOf, kindOf, nameOf, statusOf } from "../blocks/status";
import { describeUsage, formatSpend } from "../lib/format";
import { blockHref } from "../state/routes";
import { Menu } from "../ui/Menu";
import { ChecklistTag } from "../work/Checklist";

export const BlockRow = memo(({ block }: { block: Block }) => (
  <li class="block-row">
    <a class="list-row" href={blockHref(block.id)}>
      <StatusMark status={statusOf(block)} />
      <span class="block-name row">
        <BlockName block={block} />
        {kindOf(block) && <span class="tag">{kindOf(block)}</span>}
        <ChecklistTag todos={block.todos} />
        <UnreadMark block={block} />
      </span>
      <span class="block-action truncate muted">{activityOf(block)}</span>
      <BranchState block={block} />
      <span class="block-agent truncate small muted">{block.agent}</span>
      <span class="block-time small muted">
        <BlockTime block={block} />
      </span>
      <span class="block-cost small muted numeric" title={describeUsage(block.usage.subtree)}>
        {formatSpend(block.usage.subtree)}
      </span>
    </a>
    <Menu compact icon={Ellipsis} label={`Actions for ${nameOf(block)}`} items={() => blockCommands(block)} />
  </li>
));
