import { type Signal, signal } from "@preact/signals";
import { ChevronRight } from "lucide-preact";
import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Stretch } from "../rewind/stretches";

export interface View {
  blockId: string;
  cwd: string;
  /** The rows that are unfolded. They are kept here because a row is unmounted when it scrolls away. */
  unfolded: Signal<ReadonlySet<number | string>>;
  /** Folds or unfolds the turns that a rewind dropped. */
  toggleStretch(stretch: Stretch): void;
}

export const ViewContext = createContext<View>({
  blockId: "",
  cwd: "",
  unfolded: signal(new Set()),
  toggleStretch: () => undefined,
});

/** A one-line row that opens. */
export function Fold({
  id,
  summary,
  children,
}: {
  id: number | string;
  summary: ComponentChildren;
  children(): ComponentChildren;
}) {
  const { unfolded } = useContext(ViewContext);
  const open = unfolded.value.has(id);

  function toggle() {
    const next = new Set(unfolded.value);
    if (!next.delete(id)) next.add(id);
    unfolded.value = next;
  }

  return (
    <>
      <button type="button" class="line fold" aria-expanded={open} onClick={toggle}>
        {summary}
        <ChevronRight class="fold-arrow" />
      </button>
      {open && <div class="fold-body">{children()}</div>}
    </>
  );
}
