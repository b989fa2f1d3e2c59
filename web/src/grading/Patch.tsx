import { Download } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { saveFile } from "../lib/browser";
import { plural } from "../lib/format";
import { useResource } from "../lib/hooks";
import { DiffView } from "../text/DiffView";
import { patchLines } from "../text/diff";
import { Button } from "../ui/Button";
import { Problem } from "../ui/feedback";
import { Section, ShowMore } from "../ui/Page";
import { gradingApi } from "./api";
import { type PatchFile, splitPatch } from "./patchFiles";

const FILES_AT_ONCE = 10;

/** What a run changed in its copy or worktree, if it had one. */
export function Patch({ runId }: { runId: string }) {
  const { data: patch, error, reload } = useResource(() => gradingApi.patch(runId), [runId]);
  const { files, note } = useMemo(() => splitPatch(patch?.text ?? ""), [patch]);
  const [shown, setShown] = useState(FILES_AT_ONCE);
  if (error) return <Problem onRetry={reload}>{error}</Problem>;
  if (patch == null) return null;

  const download = patch.text && (
    <Button compact icon={Download} onClick={() => saveFile(`${runId}.patch`, patch.bytes)}>
      Download
    </Button>
  );
  return (
    <Section title="Patch" note={patch.text ? plural(files.length, "file") : "It changed nothing"} actions={download}>
      {note && <p class="muted">{note}</p>}
      {files.slice(0, shown).map((file, index) => (
        <FileChanges key={index} file={file} />
      ))}
      <ShowMore onClick={shown < files.length ? () => setShown(shown + FILES_AT_ONCE) : undefined} />
    </Section>
  );
}

function FileChanges({ file: { path, hunks } }: { file: PatchFile }) {
  const lines = useMemo(() => patchLines(hunks), [hunks]);
  return (
    <div class="edit">
      <code class="edit-path plain-text">{path}</code>
      <DiffView lines={lines} />
    </div>
  );
}
