import { ChevronRight, Circle, CircleCheck, CircleDot, ListChecks } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Todo } from "../api/types";
import { Meter } from "../ui/feedback";
import { progressOf } from "./work";

const MARKS = {
  pending: { icon: Circle, label: "To do" },
  in_progress: { icon: CircleDot, label: "In progress" },
  completed: { icon: CircleCheck, label: "Done" },
};

/** One line about the agent's checklist, which opens the whole of it. */
export function Checklist({ todos = [] }: { todos?: Todo[] }) {
  const [open, setOpen] = useState(false);
  if (todos.length === 0) return null;

  const { done, total, current } = progressOf(todos);
  return (
    <div class="checklist">
      <button type="button" class="work-strip" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ListChecks />
        <span>Checklist</span>
        <span class="grow truncate">{!open && current}</span>
        <Meter label={`${done} of ${total} done`} total={total} parts={[{ value: done, tone: "green" }]} />
        <span class="numeric" aria-hidden>
          {done}/{total}
        </span>
        <ChevronRight class="fold-arrow" />
      </button>
      {open && (
        <ol aria-label="Checklist" tabIndex={0}>
          {todos.map(({ text, status }, index) => {
            const { icon: Icon, label } = MARKS[status];
            return (
              <li key={index} data-status={status}>
                <Icon />
                <span class="visually-hidden">{label}: </span>
                <span class="plain-text">{text}</span>
              </li>
            );
          })}
        </ol>
      )}
    </div>
  );
}

/** The progress of a checklist that is unfinished, for a row of a list. */
export function ChecklistTag({ todos = [] }: { todos?: Todo[] }) {
  const { done, total, current } = progressOf(todos);
  if (done === total) return null;
  return (
    <span class="tag checklist-tag numeric" title={current}>
      <ListChecks />
      <span class="visually-hidden">Checklist: </span>
      {done}/{total}
    </span>
  );
}
