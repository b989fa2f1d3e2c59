import { FileText, FileX, X } from "lucide-preact";
import { formatBytes } from "../lib/format";
import { isImageType } from "../transcript/Attachments";
import { Button, IconButton } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { type FileRef, fileOf } from "./files";

/** The files that are attached to an unsent message. */
export function DraftFiles({ files, onRemove }: { files: FileRef[]; onRemove(files: FileRef[]): void }) {
  if (files.length === 0) return null;
  const lost = files.filter((file) => !fileOf(file));
  return (
    <ul class="draft-files" aria-label="Attachments">
      {files.map((file) => (
        <DraftFile key={file.id} file={file} onRemove={() => onRemove([file])} />
      ))}
      {lost.length > 0 && (
        <li class="lost-files">
          <Callout
            tone="amber"
            role="status"
            icon={FileX}
            actions={<Button onClick={() => onRemove(lost)}>Dismiss</Button>}
          >
            The browser could not keep {lost.map(({ name }) => name).join(", ")}. Attach what you need again.
          </Callout>
        </li>
      )}
    </ul>
  );
}

function DraftFile({ file, onRemove }: { file: FileRef; onRemove(): void }) {
  const upload = fileOf(file);
  if (!upload) return null;
  const size = file.bytes === undefined ? "" : formatBytes(file.bytes);
  const remove = { compact: true, icon: X, label: `Remove ${file.name}`, onClick: onRemove };
  return isImageType(upload.media_type) ? (
    <li class="draft-image" title={`${file.name} ${size}`}>
      <img src={`data:${upload.media_type};base64,${upload.data}`} alt={file.name} />
      <IconButton variant="outlined" {...remove} />
    </li>
  ) : (
    <li class="file-chip" title={file.name}>
      <FileText />
      <span class="truncate">{file.name}</span>
      <span class="small muted numeric">{size}</span>
      <IconButton {...remove} />
    </li>
  );
}
