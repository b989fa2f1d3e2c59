import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { VirtualizerHandle } from "virtua";
import type { Row } from "./rows";

/**
 * Keeps what the reader sees where it is when rows come and go above it.
 * The first row in view that is still there holds its place. If none is, as when a file is folded, its header does.
 */
export function useAnchor(list: { current: VirtualizerHandle | null }, rows: Row[]): void {
  const shown = useRef(rows);

  // This runs before the list has the new rows, while its measures are still those of the old.
  const anchor = useMemo(() => {
    const before = shown.current;
    shown.current = rows;
    return list.current && list.current.scrollOffset > 0 ? anchorOf(list.current, before, rows) : undefined;
  }, [list, rows]);

  useLayoutEffect(() => {
    if (anchor) list.current?.scrollToIndex(anchor.index, { offset: anchor.offset });
  }, [list, anchor]);
}

function anchorOf(list: VirtualizerHandle, before: Row[], after: Row[]): { index: number; offset: number } | undefined {
  const top = list.findItemIndex(list.scrollOffset);
  const bottom = list.findItemIndex(list.scrollOffset + list.viewportSize);
  const { path } = before[top] ?? {};
  const indexOf = (row: Row | undefined) => after.findIndex(({ path, key }) => path === row?.path && key === row.key);

  for (let was = top; was <= bottom; was++) {
    const row = before[was];
    if (row?.path !== path && after.some((each) => each.path === path)) break;
    const index = row?.type === "gap" || row?.type === "end" ? -1 : indexOf(row);
    if (index === was) return undefined;
    if (index >= 0) return { index, offset: list.scrollOffset - list.getItemOffset(was) };
  }
  const header = after.findIndex((row) => row.path === path);
  return header < 0 ? undefined : { index: header, offset: 0 };
}
