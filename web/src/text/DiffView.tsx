import { useContext, useMemo, useState } from "preact/hooks";
import type { Edit } from "../api/types";
import { plural, relativeTo } from "../lib/format";
import { type DiffLine, editLines } from "./diff";
import { marked, placeOf, Sought } from "./find";

const FIRST_LINES = 150;
const MORE_LINES = 1000;
const TAGS = { added: "ins", removed: "del", same: "div", hunk: "div" } as const;

export function DiffView({ lines }: { lines: DiffLine[] }) {
  const sought = useContext(Sought);
  const [shown, setShown] = useState(
    () => FIRST_LINES + (sought ? lines.findIndex(({ text }) => placeOf(text, sought) >= 0) + 1 : 0),
  );
  return (
    <div class="diff" data-numbered={lines.some((line) => line.number !== undefined)}>
      {lines.slice(0, shown).map(({ kind, text, number }, index) => {
        const Tag = TAGS[kind];
        return (
          <Tag key={index} class={`diff-line ${kind}`} data-number={number}>
            {marked(text, sought)}
          </Tag>
        );
      })}
      {lines.length > shown && (
        <button type="button" class="diff-more" onClick={() => setShown(shown + MORE_LINES)}>
          Show more ({plural(lines.length - shown, "line")} left)
        </button>
      )}
    </div>
  );
}

export function EditView({ edit, cwd }: { edit: Edit; cwd: string }) {
  const lines = useMemo(() => editLines(edit), [edit]);
  return (
    <div class="edit">
      <code class="edit-path plain-text">{relativeTo(cwd, edit.path)}</code>
      <DiffView lines={lines} />
    </div>
  );
}

export function ChangeCount({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span class="change-count numeric small">
      {additions > 0 && (
        <span class="toned" data-tone="green">
          +{additions.toLocaleString("en")}
        </span>
      )}
      {deletions > 0 && (
        <span class="toned" data-tone="red">
          −{deletions.toLocaleString("en")}
        </span>
      )}
    </span>
  );
}
