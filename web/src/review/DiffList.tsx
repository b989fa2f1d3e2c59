import { type ComponentChildren, createContext, type Ref } from "preact";
import { useContext, useImperativeHandle, useMemo, useRef, useState } from "preact/hooks";
import { type CustomItemComponentProps, Virtualizer, type VirtualizerHandle } from "virtua";
import { GapView, LineView } from "./CodeRows";
import type { Range } from "./context";
import { FilePath } from "./FileHeader";
import type { ChangedFile } from "./files";
import type { Line, Side } from "./patch";
import type { Row } from "./rows";
import { useAnchor } from "./useAnchor";
import { type Place, usePicking } from "./usePicking";

/** The height of a line that does not wrap, which is the guess for a row that has not been seen. */
const LINE_HEIGHT = 20;

export interface DiffListHandle {
  show(path: string): void;
  /** Gives the keyboard to the first changed line in view. */
  focusLine(): void;
}

type RowOf<Type> = Extract<Row, { type: Type }>;

interface DiffListProps {
  handle: Ref<DiffListHandle>;
  rows: Row[];
  /** The lines that comments are about. */
  places: Place[];
  /** The path of the file that is being read. */
  current?: string;
  header(row: RowOf<"file">): ComponentChildren;
  remark(row: RowOf<"remark">): ComponentChildren;
  onExpand(file: ChangedFile, range: Range): void;
  onPick(place: Place, widen: boolean): void;
  /** The reader has scrolled to a file. */
  onReach(path: string): void;
}

/** The index of the header that stays at the top while its file scrolls by. */
const Stuck = createContext(0);

export function DiffList({ handle, rows, places, current, header, remark, onExpand, onPick, onReach }: DiffListProps) {
  const list = useRef<VirtualizerHandle>(null);
  const scroller = useRef<HTMLElement>(null);
  const [topPath, setTopPath] = useState<string>();
  const { dragged, handlers } = usePicking(onPick);
  useAnchor(list, rows);

  const stuck = useMemo(
    () =>
      Math.max(
        0,
        rows.findIndex(({ path }) => path === topPath),
      ),
    [rows, topPath],
  );
  // What is being typed keeps its caret when it is scrolled away.
  const editors = useMemo(
    () => rows.flatMap((row, index) => (row.type === "remark" && row.remark.draft ? index : [])),
    [rows],
  );

  function onScroll(offset: number) {
    if (!list.current) return;
    const { scrollSize, viewportSize } = list.current;
    const top = list.current.findItemIndex(offset + 1);
    const path = rows[top]?.path;
    setTopPath(path);
    // The last files cannot come to the top, so one of them that was chosen stays the current one.
    const chosenBelow = offset + viewportSize >= scrollSize - 1 && rows.slice(top).some((row) => row.path === current);
    if (path !== undefined && !chosenBelow) onReach(path);
  }

  useImperativeHandle(handle, () => ({
    show(path) {
      const index = rows.findIndex((row) => row.path === path);
      if (index >= 0) list.current?.scrollToIndex(index);
    },
    focusLine() {
      if (scroller.current) firstLineInView(scroller.current)?.focus({ preventScroll: true });
    },
  }));

  const picks = dragged ? [dragged, ...places] : places;
  function lineView({ file, run }: RowOf<"line" | "pair">, line?: Line, side?: Side) {
    const picked = picks.some(
      (place) => place.path === file.path && (side ?? place.side) === place.side && holds(place, line),
    );
    return <LineView file={file} run={run} line={line} side={side} picked={picked} />;
  }

  function content(row: Row): ComponentChildren {
    switch (row.type) {
      case "file":
        return header(row);
      case "elsewhere":
        return (
          <div class="review-file elsewhere">
            <FilePath path={row.path} />
            <span class="small muted">not among these changes</span>
          </div>
        );
      case "note":
        return <p class="review-note muted plain-text">{row.text}</p>;
      case "gap":
        return <GapView gap={row.gap} onExpand={(range) => onExpand(row.file, range)} />;
      case "line":
        return lineView(row, row.line);
      case "pair":
        return (
          <div class="review-pair">
            {lineView(row, row.old, "old")}
            {lineView(row, row.new, "new")}
          </div>
        );
      case "remark":
        return remark(row);
      case "end":
        return <div class="review-end" />;
    }
  }

  return (
    <section ref={scroller} class="review-diff" aria-label="Diff" tabIndex={0} {...handlers}>
      <Stuck.Provider value={stuck}>
        <Virtualizer
          ref={list}
          data={rows}
          item={Item}
          itemSize={LINE_HEIGHT}
          keepMounted={[stuck, ...editors]}
          onScroll={onScroll}
        >
          {(row) => <Keyed key={`${row.path}\0${row.key}`}>{content(row)}</Keyed>}
        </Virtualizer>
      </Stuck.Provider>
    </section>
  );
}

function Keyed({ children }: { children: ComponentChildren }) {
  return children;
}

function Item({ index, style, ...rest }: CustomItemComponentProps) {
  const isStuck = useContext(Stuck) === index;
  return <div style={isStuck ? { ...style, position: "sticky", top: 0, zIndex: 1 } : style} {...rest} />;
}

function holds({ side, first, last }: Place, line: Line | undefined): boolean {
  const number = line?.[side] ?? 0;
  return number >= first && number <= last;
}

function firstLineInView(scroller: HTMLElement): HTMLElement | undefined {
  const { top, bottom } = scroller.getBoundingClientRect();
  const inView = [...scroller.querySelectorAll<HTMLElement>(".gutter")].filter((gutter) => {
    const { y } = gutter.getBoundingClientRect();
    return y > top + 2 * LINE_HEIGHT && y < bottom - LINE_HEIGHT;
  });
  return inView.find((gutter) => !gutter.closest(".same")) ?? inView[0];
}
