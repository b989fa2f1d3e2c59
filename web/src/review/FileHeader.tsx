import { ChevronRight, MessageSquare } from "lucide-preact";
import { plural } from "../lib/format";
import { ChangeCount } from "../text/DiffView";
import { type ChangedFile, labelOf } from "./files";
import type { Seen } from "./viewed";

interface FileHeaderProps {
  file: ChangedFile;
  open: boolean;
  seen: Seen;
  remarks: number;
  onFold(): void;
  onViewed(viewed: boolean): void;
}

export function FileHeader({ file, open, seen, remarks, onFold, onViewed }: FileHeaderProps) {
  const { label, tone } = labelOf(file);
  return (
    <div class="review-file">
      <button type="button" class="row grow" aria-expanded={open} title={file.path} onClick={onFold}>
        <ChevronRight class="fold-arrow" />
        <FilePath path={file.path} />
        {label !== "modified" && (
          <span class="tag" data-tone={tone}>
            {label}
          </span>
        )}
        <ChangeCount {...file} />
        {remarks > 0 && <RemarkCount count={remarks} />}
      </button>
      {seen === "changed" && (
        <span class="tag" data-tone="amber" title="It has changed since you viewed it">
          changed
        </span>
      )}
      <label class="viewed small">
        <input
          type="checkbox"
          aria-label={`Viewed ${file.path}`}
          checked={seen === "viewed"}
          onChange={(event) => onViewed(event.currentTarget.checked)}
        />
        Viewed
      </label>
    </div>
  );
}

/** A path whose directory gives way first where there is no room. */
export function FilePath({ path }: { path: string }) {
  const nameAt = path.lastIndexOf("/") + 1;
  return (
    <code class="file-path">
      {nameAt > 0 && <span class="truncate muted">{path.slice(0, nameAt)}</span>}
      <b class="truncate">{path.slice(nameAt)}</b>
    </code>
  );
}

export function RemarkCount({ count }: { count: number }) {
  return (
    <span class="remark-count small muted numeric" title={plural(count, "comment")}>
      <MessageSquare />
      {count}
    </span>
  );
}
