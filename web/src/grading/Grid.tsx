import { Check, ChevronLeft, ChevronRight, Minus, X } from "lucide-preact";
import type { Batch, GridCell, GridRow } from "../api/types";
import { openDialog } from "../state/overlay";
import { useVisit } from "../state/visits";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/feedback";
import { gradingApi } from "./api";
import { TrialDialog } from "./TrialDialog";
import { useFollowing } from "./useFollowing";
import { verdictStatus } from "./verdict";

const PAGE = 100;

/** A batch's items by its arms. It holds one page at a time, so a batch of any size costs the same to show and refresh. */
export function Grid({ batch, disagree }: { batch: Batch; disagree: boolean }) {
  // The cursors of the pages so far, which lead back too.
  const [cursors, setCursors] = useVisit<string[]>(disagree ? "disputed-pages" : "pages", []);
  const cursor = cursors.at(-1);
  const page = useFollowing(batch, () => gradingApi.grid(batch.id, { disagree, cursor, limit: PAGE }), cursor);
  const arms = batch.arms && batch.arms.length > 1 ? batch.arms : [undefined];

  function turnTo(pages: string[], event: Event) {
    setCursors(pages);
    (event.currentTarget as Element).closest("section")?.scrollIntoView();
  }

  return (
    <Loaded resource={page}>
      {({ items, next_cursor: next }) => (
        <>
          <div class="card table" tabIndex={0}>
            <table class="verdicts">
              <thead>
                <tr>
                  <th>Item</th>
                  {arms.map((arm) => (
                    <th key={arm}>{arm ?? "Verdict"}</th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {items.map((item) => (
                  <Row key={item.index} item={item} arms={arms} />
                ))}
                {items.length === 0 && (
                  <tr>
                    <td colSpan={arms.length + 1} class="muted">
                      {disagree ? "The arms agree on every item that is graded." : "No trial has finished yet."}
                    </td>
                  </tr>
                )}
              </tbody>
            </table>
          </div>
          {(cursor || next) && (
            <div class="row pager">
              <Button icon={ChevronLeft} disabled={!cursor} onClick={(event) => turnTo(cursors.slice(0, -1), event)}>
                Previous
              </Button>
              <span class="muted numeric">Page {cursors.length + 1}</span>
              <Button
                icon={ChevronRight}
                disabled={!next}
                onClick={(event) => next && next !== cursor && turnTo([...cursors, next], event)}
              >
                Next
              </Button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}

function Row({ item, arms }: { item: GridRow; arms: (string | undefined)[] }) {
  return (
    <tr>
      <th scope="row" class="truncate" title={item.key}>
        {item.key}
      </th>
      {item.arms.map((cell, index) => (
        <td key={arms[index]}>
          {cell.finished.length > 0 && <Cell cell={cell} title={[item.key, arms[index]].filter(Boolean).join(" · ")} />}
        </td>
      ))}
    </tr>
  );
}

function Cell({ cell: { passes, trials, finished }, title }: { cell: GridCell; title: string }) {
  const verdict = passes > 0 ? "pass" : "fail";
  const { label, tone } = verdictStatus(trials > 0 ? verdict : null);
  const Shape = trials > 0 ? { pass: Check, fail: X }[verdict] : Minus;
  const isCount = trials > 0 && finished.length > 1;
  const ungraded = finished.length - trials;
  const count = `${passes} of ${trials} passed${ungraded > 0 ? `, ${ungraded} not graded` : ""}`;
  const outcome = isCount ? count : label;
  return (
    <button
      type="button"
      class="verdict numeric"
      data-tone={passes > 0 && passes < trials ? "amber" : tone}
      aria-label={`${title}: ${outcome}`}
      title={outcome}
      onClick={() => openDialog(<TrialDialog title={title} trials={finished} />)}
    >
      {isCount ? `${passes}/${trials}` : <Shape />}
      {isCount && ungraded > 0 && "*"}
    </button>
  );
}
