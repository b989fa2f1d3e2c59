import { useSignal } from "@preact/signals";
import { ArrowDown, History } from "lucide-preact";
import type { ComponentChildren, Ref } from "preact";
import { memo } from "preact/compat";
import { useEffect, useImperativeHandle, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import { useViewCommands } from "../panes/viewCommands";
import { withRewinds } from "../rewind/rows";
import { openRewind } from "../rewind/TurnControls";
import { useTurns } from "../rewind/useTurns";
import { blocks, syncCount } from "../state/blocks";
import { verbose } from "../state/preferences";
import { Button } from "../ui/Button";
import { Loading, Problem } from "../ui/feedback";
import { type View, ViewContext } from "./Fold";
import type { Log, Span } from "./log";
import { EventRowView, LiveRowView, type Target } from "./RowView";
import { rowIndexOf, rowsOf } from "./rows";
import { useFollow } from "./useFollow";

/** The next page is fetched when the reader comes within this many pixels of an end. */
const PREFETCH = 600;

export interface TranscriptHandle {
  jumpToLatest(): void;
}

interface TranscriptProps {
  handle?: Ref<TranscriptHandle>;
  log: Log;
  blockId: string;
  cwd: string;
  /** Whether more is on its way. */
  working: boolean;
  /** The event to show first, in place of the newest. */
  target?: Target;
  /** What to show while there are no events. */
  empty?: ComponentChildren;
}

export function Transcript({ handle, log, blockId, cwd, working, target, empty }: TranscriptProps) {
  const span = log.span.value;
  const error = log.error.value;

  const syncs = syncCount.value;
  useEffect(() => {
    if (syncs > 0 && log.error.peek()) void log.open();
  }, [log, syncs]);

  return (
    <div class="transcript">
      {error && (
        <div class="column">
          <Problem onRetry={() => log.open()}>{error}</Problem>
        </div>
      )}
      {!span && !error && <Loading />}
      {span &&
        (span.events.length > 0 ? (
          <Rows handle={handle} log={log} span={span} blockId={blockId} cwd={cwd} working={working} target={target} />
        ) : (
          empty
        ))}
    </div>
  );
}

const Rows = memo(
  ({ handle = null, log, span, blockId, cwd, working, target }: Omit<TranscriptProps, "empty"> & { span: Span }) => {
    const showAll = verbose.value;
    const { kind, created_at: createdAt = "" } = blocks.peek().get(blockId) ?? {};
    const turns = useTurns(kind === "session" ? blockId : undefined, span.events);
    const rows = useMemo(
      () => withRewinds(rowsOf(span, showAll), span, turns, createdAt),
      [span, showAll, turns, createdAt],
    );
    const list = useRef<VirtualizerHandle>(null);
    const { scroller, following, stay } = useFollow(log, target !== undefined);
    const unfolded: View["unfolded"] = useSignal(new Set());
    const view = useMemo<View>(
      () => ({ blockId, cwd, unfolded, toggleStretch: (stretch) => log.toggle(stretch).then(stay.current) }),
      [blockId, cwd, unfolded, log, stay],
    );

    useViewCommands(blockId, () => {
      const last = span.attached ? turns.findLast(({ rewound }) => !rewound) : undefined;
      return last ? [{ label: "Rewind the last turn…", icon: History, run: () => openRewind(blockId, last) }] : [];
    });

    const found = useRef(target === undefined ? undefined : rows[rowIndexOf(rows, target.seq)]?.key).current;
    // biome-ignore lint/correctness/useExhaustiveDependencies: the jump is made once, with the first rows.
    useLayoutEffect(() => {
      if (target === undefined || found === undefined) return;
      unfolded.value = new Set([found]);
      list.current?.scrollToIndex(rowIndexOf(rows, target.seq), { align: "center" });
    }, []);

    function fetchNearEnds() {
      const element = scroller.current;
      if (!element || log.error.peek()) return;
      const below = element.scrollHeight - element.scrollTop - element.clientHeight;
      // A view that is about to move to its end is at the top only for a moment.
      if (element.scrollTop < PREFETCH && (!following.peek() || below < PREFETCH)) void log.loadOlder();
      if (below < PREFETCH) void log.loadNewer();
    }
    // A page of rows that are hidden or folded may not fill the view, and then nothing scrolls.
    useEffect(() => {
      const timer = setTimeout(fetchNearEnds, 100);
      return () => clearTimeout(timer);
    });

    async function jumpToLatest() {
      if (!span.attached) await log.open();
      following.value = true;
    }
    useImperativeHandle(handle, () => ({ jumpToLatest }));

    return (
      <ViewContext.Provider value={view}>
        <div ref={scroller} class="transcript-scroller" role="log" aria-live="off" aria-label="Transcript" tabIndex={0}>
          <Virtualizer ref={list} data={rows} shift={span.shifted} bufferSize={400} onScroll={fetchNearEnds}>
            {(row) =>
              "live" in row ? (
                <LiveRowView key={row.key} item={row.live} />
              ) : (
                <EventRowView {...row} key={row.key} found={row.key === found ? target : undefined} />
              )
            }
          </Virtualizer>
          <div class="column transcript-end" data-working={working && span.attached} />
        </div>
        {!following.value && (
          <Button class="jump" compact icon={ArrowDown} onClick={jumpToLatest}>
            Jump to latest
          </Button>
        )}
      </ViewContext.Provider>
    );
  },
);
