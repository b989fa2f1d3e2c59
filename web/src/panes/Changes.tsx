import { ChevronRight, FileCheck, FolderX, RefreshCw } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { api } from "../api/client";
import { hasCode } from "../api/http";
import type { Block, Diff, FileDiff } from "../api/types";
import { isBusy } from "../blocks/status";
import { plural } from "../lib/format";
import { usePolling, useResource } from "../lib/hooks";
import { ChangeCount, DiffView } from "../text/DiffView";
import { patchLines } from "../text/diff";
import { IconButton } from "../ui/Button";
import { Empty, Loaded, type Tone } from "../ui/feedback";

const FILES_OPEN_AT_FIRST = 8;
const TONES: Record<FileDiff["status"], Tone> = { added: "green", modified: "grey", deleted: "red", renamed: "blue" };

/** The working tree's diff against where the block began. */
export function Changes({ block }: { block: Block }) {
  const busy = isBusy(block);
  const diff = useResource(
    () => api.diff(block.id).catch((error) => (hasCode(error, "not_a_repository") ? null : Promise.reject(error))),
    [block.id, busy],
  );
  usePolling(diff, 4000, busy);

  return (
    <div class="changes" tabIndex={0}>
      <Loaded resource={diff}>
        {(data) =>
          data ? (
            <Files diff={data} onRefresh={diff.reload} />
          ) : (
            <Empty icon={FolderX} title="Not a git repository">
              Changes are shown for blocks that work in one.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}

function Files({ diff: { files, base, truncated }, onRefresh }: { diff: Diff; onRefresh(): void }) {
  const refresh = <IconButton compact icon={RefreshCw} label="Refresh" onClick={onRefresh} />;
  if (files.length === 0)
    return (
      <Empty icon={FileCheck} title="No changes" actions={refresh}>
        The working tree is as it was when this block began.
      </Empty>
    );

  const sum = (field: "additions" | "deletions") => files.reduce((total, file) => total + file[field], 0);
  return (
    <>
      <div class="row">
        <strong>{plural(files.length, "file")} changed</strong>
        <ChangeCount additions={sum("additions")} deletions={sum("deletions")} />
        <span class="grow truncate small muted" title={base}>
          since this block began
        </span>
        {refresh}
      </div>
      {files.map((file, index) => (
        <ChangedFile key={file.path} file={file} openAtFirst={index < FILES_OPEN_AT_FIRST} />
      ))}
      {truncated && <p class="muted">There are more changes than can be shown here.</p>}
    </>
  );
}

function ChangedFile({ file, openAtFirst }: { file: FileDiff; openAtFirst: boolean }) {
  const [open, setOpen] = useState(openAtFirst);
  const lines = useMemo(() => (open && !file.binary ? patchLines(file.patch) : []), [open, file.binary, file.patch]);
  return (
    <div class="edit">
      <button type="button" class="changed-file" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight class="fold-arrow" />
        <code class="grow plain-text">
          {file.old_path && `${file.old_path} → `}
          {file.path}
        </code>
        <ChangeCount {...file} />
        <span class="tag" data-tone={TONES[file.status]}>
          {file.status}
        </span>
      </button>
      {lines.length > 0 && <DiffView lines={lines} />}
      {open && (file.binary || file.truncated) && (
        <p class="file-note muted">{file.binary ? "A binary file." : "The rest is too large to show."}</p>
      )}
    </div>
  );
}
