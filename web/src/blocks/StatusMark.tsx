import {
  CalendarClock,
  Circle,
  CircleCheck,
  CircleDashed,
  CircleEllipsis,
  CircleSlash,
  CircleX,
  CloudOff,
  Gauge,
  Hand,
  LoaderCircle,
  type LucideIcon,
  RefreshCw,
  RotateCw,
  TimerOff,
  TriangleAlert,
  Unplug,
  Wrench,
} from "lucide-preact";
import type { Block } from "../api/types";
import { Ago, Elapsed } from "../ui/feedback";
import { type BlockStatus, isUnread, nameOf, type StatusName, stemOf } from "./status";

const SHAPES: Record<StatusName, LucideIcon> = {
  new: Circle,
  ready: Circle,
  scheduled: CalendarClock,
  queued: CircleDashed,
  setting_up: Wrench,
  checking: Wrench,
  setup_failed: CircleX,
  working: LoaderCircle,
  waiting: CircleEllipsis,
  needs_input: Hand,
  stalled: TriangleAlert,
  rate_limited: Gauge,
  retrying: RotateCw,
  reconnecting: RefreshCw,
  worker_silent: CloudOff,
  ok: CircleCheck,
  error: CircleX,
  timeout: TimerOff,
  cancelled: CircleSlash,
  interrupted: Unplug,
};

/** A status as a shape, a colour and a word. When `terse`, the word is for screen readers and the tooltip. */
export function StatusMark({ status: { name, label, tone }, terse }: { status: BlockStatus; terse?: boolean }) {
  const Shape = SHAPES[name];
  return (
    <span class="status" data-tone={tone} title={terse ? label : undefined}>
      <Shape class={name === "working" ? "spin" : undefined} />
      <span class={terse ? "visually-hidden" : "status-label"}>{label}</span>
    </span>
  );
}

/** A name that is cut short in its stem, so that twins can be told apart. */
export function BlockName({ block }: { block: Block }) {
  const name = nameOf(block);
  const stem = stemOf(block);
  return (
    <span class="name">
      <span class="truncate">{stem}</span>
      {name.slice(stem.length)}
    </span>
  );
}

export function UnreadMark({ block }: { block: Block }) {
  return isUnread(block) ? <span class="unread" role="img" aria-label="Unread" /> : null;
}

/** How long a block has been busy, or how long ago it stopped. */
export function BlockTime({ block }: { block: Block }) {
  return block.busy_since ? <Elapsed from={block.busy_since} /> : <Ago time={block.settled_at ?? block.created_at} />;
}
