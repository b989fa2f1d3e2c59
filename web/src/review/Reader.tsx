import {
  ArrowDown,
  ArrowUp,
  Check,
  ListTree,
  MessageSquarePlus,
  RefreshCw,
  SquareSplitHorizontal,
} from "lucide-preact";
import type { ComponentChildren, Ref } from "preact";
import { useImperativeHandle, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Block } from "../api/types";
import { useWidth } from "../lib/hooks";
import { stored } from "../lib/storage";
import { useViewCommands } from "../panes/viewCommands";
import type { DiffSource } from "../state/routes";
import { IconButton } from "../ui/Button";
import { DiffList, type DiffListHandle } from "./DiffList";
import { FileHeader } from "./FileHeader";
import { FileList } from "./FileList";
import { type ChangedFile, isGenerated, type ReadDiff } from "./files";
import { RemarkView } from "./RemarkView";
import { useRemarks } from "./remarks";
import { rowsOf } from "./rows";
import { CompareMenu, SourceMenu, Totals } from "./Toolbar";
import type { Comments } from "./useChanges";
import { useContexts } from "./useContexts";
import { useViewed } from "./viewed";

/** The widths, in pixels, from which a pane has room for the files beside the diff, and for two sides. */
const ROOM_FOR_FILES = 860;
const ROOM_FOR_SIDES = 680;

const sidesWanted = stored("side-by-side", false);
const filesWanted = stored("file-list", true);

/** Where the reader of each diff was, for when they come back from the conversation. */
const bookmarks = new Map<string, string>();

export interface ReaderHandle {
  /** Unfolds a file and scrolls to it. */
  show(path: string): void;
}

interface ReaderProps {
  handle: Ref<ReaderHandle>;
  block: Block;
  source: DiffSource;
  base?: string;
  diff: ReadDiff;
  comments: Comments;
  onRefresh(): void;
  /** What stands in for a diff that has nothing to show. */
  empty: ComponentChildren;
}

/** A diff with its files and its comments. */
export function Reader({ handle, block, source, base, diff, comments, onRefresh, empty }: ReaderProps) {
  const { files } = diff;
  const body = useRef<HTMLDivElement>(null);
  const list = useRef<DiffListHandle>(null);
  const width = useWidth(body);
  const narrow = width < ROOM_FOR_FILES;
  const [filesOver, setFilesOver] = useState(false);
  const filesShown = narrow ? filesOver : filesWanted.value && files.length > 1;
  const sideBySide = sidesWanted.value && width >= ROOM_FOR_SIDES;

  const viewed = useViewed(`${block.id}/viewed/${typeof source === "number" ? source : ""}`);
  const [folds, setFolds] = useState<ReadonlyMap<string, boolean>>(new Map());
  const { contextOf, expand } = useContexts(block.id, source);
  const { remarks, begin, actions } = useRemarks({ blockId: block.id, source, comments, files, contextOf });
  const rows = useMemo(() => {
    const isOpen = (file: ChangedFile) =>
      !(folds.get(file.path) ?? (viewed.of(file) === "viewed" || isGenerated(file)));
    return rowsOf(files, remarks, { sideBySide, isOpen, contextOf });
  }, [files, remarks, sideBySide, folds, viewed, contextOf]);

  const bookmark = `${block.id} ${source}`;
  const [reached, setReached] = useState(bookmarks.get(bookmark));
  const current = files.find(({ path }) => path === reached) ?? files[0];

  // It is scrolled to once its rows are there.
  const [target, setTarget] = useState<{ path: string } | undefined>(reached ? { path: reached } : undefined);
  useLayoutEffect(() => target && list.current?.show(target.path), [target]);
  useImperativeHandle(handle, () => ({
    show(path) {
      fold(path, false);
      go(path);
    },
  }));

  function reach(path: string) {
    bookmarks.set(bookmark, path);
    setReached(path);
  }

  /** Undefined leaves it to the viewed mark. */
  function fold(path: string, folded: boolean | undefined) {
    const next = new Map(folds);
    if (folded === undefined) next.delete(path);
    else next.set(path, folded);
    setFolds(next);
  }

  function mark(file: ChangedFile, isViewed: boolean) {
    viewed.set(file, isViewed);
    fold(file.path, undefined);
  }

  function go(path: string) {
    reach(path);
    setFilesOver(false);
    setTarget({ path });
  }

  function step(by: 1 | -1) {
    const next = current && files[files.indexOf(current) + by];
    if (next) go(next.path);
  }

  function markAndGoOn() {
    if (current) mark(current, true);
    step(1);
  }

  function toggleSides() {
    sidesWanted.value = !sidesWanted.value;
  }

  function toggleFiles() {
    if (narrow) setFilesOver(!filesOver);
    else filesWanted.value = !filesWanted.value;
  }

  useViewCommands(block.id, () => [
    { label: "Next file", icon: ArrowDown, keys: "]", run: () => step(1) },
    { label: "Previous file", icon: ArrowUp, keys: "[", run: () => step(-1) },
    { label: "Mark the file as viewed, and go on", icon: Check, keys: "v", run: markAndGoOn },
    { label: "Comment on a line", icon: MessageSquarePlus, keys: "c", run: () => list.current?.focusLine() },
  ]);

  return (
    <>
      <div class="review-bar">
        {files.length > 1 && (
          <IconButton compact icon={ListTree} label="Files" aria-expanded={filesShown} onClick={toggleFiles} />
        )}
        <SourceMenu block={block} source={source} base={base} />
        {files.length > 0 && <Totals diff={diff} viewed={viewed} />}
        <span class="grow" />
        <span class="review-tools">
          <CompareMenu block={block} />
          {width >= ROOM_FOR_SIDES && files.length > 0 && (
            <IconButton
              compact
              icon={SquareSplitHorizontal}
              label="Side by side"
              aria-pressed={sideBySide}
              onClick={toggleSides}
            />
          )}
          <IconButton compact icon={RefreshCw} label="Refresh" onClick={onRefresh} />
        </span>
      </div>
      <div ref={body} class="review-body" data-narrow={narrow}>
        {filesShown && (
          <FileList files={files} remarks={remarks} viewed={viewed} current={current?.path} onChoose={go} />
        )}
        {rows.length === 0 ? (
          empty
        ) : (
          <DiffList
            handle={list}
            rows={rows}
            places={remarks.filter(({ misplaced, sent }) => !misplaced && !sent)}
            current={current?.path}
            header={(row) => (
              <FileHeader
                file={row.file}
                open={row.open}
                remarks={row.remarks}
                seen={viewed.of(row.file)}
                onFold={() => fold(row.path, row.open)}
                onViewed={(isViewed) => mark(row.file, isViewed)}
              />
            )}
            remark={(row) => <RemarkView remark={row.remark} adrift={row.adrift} actions={actions} />}
            onExpand={expand}
            onPick={begin}
            onReach={reach}
          />
        )}
      </div>
    </>
  );
}
