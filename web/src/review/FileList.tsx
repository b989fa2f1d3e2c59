import { Check } from "lucide-preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import { baseName } from "../lib/format";
import { ChangeCount } from "../text/DiffView";
import { SearchBox } from "../ui/fields";
import { RemarkCount } from "./FileHeader";
import { type ChangedFile, directoryOf, labelOf } from "./files";
import type { Remark } from "./remarks";
import type { Viewed } from "./viewed";

/** A shorter list needs no filter. */
const FILTER_FROM = 10;

interface FileListProps {
  files: ChangedFile[];
  remarks: Remark[];
  viewed: Viewed;
  /** The path of the file that is being read. */
  current?: string;
  onChoose(path: string): void;
}

/** The changed files, under their directories. */
export function FileList({ files, remarks, viewed, current, onChoose }: FileListProps) {
  const [filter, setFilter] = useState("");
  const list = useRef<VirtualizerHandle>(null);
  const entries = useMemo(() => entriesOf(files, filter), [files, filter]);
  const remarksOn = Map.groupBy(remarks, ({ path }) => path);

  // biome-ignore lint/correctness/useExhaustiveDependencies: the list follows the reader, and not the agent.
  useEffect(() => {
    const index = entries.findIndex((entry) => typeof entry !== "string" && entry.path === current);
    if (index >= 0) list.current?.scrollToIndex(index, { align: "nearest" });
  }, [current]);

  return (
    <section class="review-files" aria-label="Changed files">
      {(files.length >= FILTER_FROM || filter) && (
        <SearchBox label="Filter files" value={filter} onChange={setFilter} />
      )}
      <div class="review-files-scroller">
        {entries.length === 0 && <p class="file-directory muted">No file matches.</p>}
        <Virtualizer ref={list} data={entries} bufferSize={100}>
          {(entry) =>
            typeof entry === "string" ? (
              <p key={`${entry}/`} class="file-directory small muted truncate" title={entry}>
                <bdi>{entry}</bdi>
              </p>
            ) : (
              <Entry
                key={entry.path}
                file={entry}
                viewed={viewed.of(entry) === "viewed"}
                remarks={remarksOn.get(entry.path)?.length ?? 0}
                current={entry.path === current}
                onChoose={onChoose}
              />
            )
          }
        </Virtualizer>
      </div>
    </section>
  );
}

function entriesOf(files: ChangedFile[], filter: string): (string | ChangedFile)[] {
  const sought = filter.trim().toLowerCase();
  const matching = files.filter(({ path }) => path.toLowerCase().includes(sought));
  return [...Map.groupBy(matching, ({ path }) => directoryOf(path))].flatMap(([directory, members]) =>
    directory ? [directory, ...members] : members,
  );
}

interface EntryProps extends Pick<FileListProps, "onChoose"> {
  file: ChangedFile;
  viewed: boolean;
  remarks: number;
  current: boolean;
}

function Entry({ file, viewed, remarks, current, onChoose }: EntryProps) {
  const { label, letter, tone } = labelOf(file);
  return (
    <button
      type="button"
      class={viewed ? "file-entry muted" : "file-entry"}
      title={file.path}
      aria-current={current}
      onClick={() => onChoose(file.path)}
    >
      <span
        class="file-letter toned"
        data-tone={viewed ? "grey" : tone}
        role="img"
        aria-label={viewed ? "viewed" : label}
      >
        {viewed ? <Check /> : letter}
      </span>
      <span class="grow truncate">{baseName(file.path)}</span>
      {remarks > 0 && <RemarkCount count={remarks} />}
      <ChangeCount {...file} />
    </button>
  );
}
