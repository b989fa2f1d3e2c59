import { Download } from "lucide-preact";
import { useEffect, useMemo } from "preact/hooks";
import { api } from "../api/client";
import type { Attachment } from "../api/types";
import { saveFile } from "../lib/browser";
import { formatBytes } from "../lib/format";
import { useResource } from "../lib/hooks";
import { openDialog } from "../state/overlay";
import { attempt } from "../state/toasts";
import { Dialog } from "../ui/Dialog";

// An SVG opened from an object URL would run its scripts on this origin, so only these are shown.
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function isImageType(type = ""): boolean {
  return IMAGE_TYPES.includes(type);
}

export function Attachments({ attachments }: { attachments?: Attachment[] | null }) {
  if (!attachments?.length) return null;
  return (
    <div class="attachments">
      {attachments.map((attachment, index) =>
        isImageType(attachment.media_type) ? (
          <Thumbnail key={index} attachment={attachment} />
        ) : (
          <FileChip key={index} attachment={attachment} />
        ),
      )}
    </div>
  );
}

function FileChip({ attachment: { url, name, bytes } }: { attachment: Attachment }) {
  const fileName = name || "attachment";
  const download = async () => saveFile(fileName, await api.blob(url));
  return (
    <button
      type="button"
      class="file-chip"
      title={`Download ${fileName}`}
      onClick={() => attempt(`download ${fileName}`, download())}
    >
      <Download />
      <span class="truncate">{fileName}</span>
      <span class="small muted numeric">{formatBytes(bytes)}</span>
    </button>
  );
}

function Thumbnail({ attachment }: { attachment: Attachment }) {
  const name = attachment.name || "Image";
  const enlarge = () =>
    openDialog(
      <Dialog title={name} wide>
        <StoredImage attachment={attachment} />
      </Dialog>,
    );
  return (
    <button type="button" class="thumbnail" aria-label={`Enlarge ${name}`} onClick={enlarge}>
      <StoredImage attachment={attachment} />
    </button>
  );
}

/** An image is fetched by script, because the request must carry the token. */
function StoredImage({ attachment: { url, name, media_type: type } }: { attachment: Attachment }) {
  const { data, error } = useResource(() => api.blob(url), [url]);
  const source = useMemo(() => data && URL.createObjectURL(new Blob([data], { type })), [data, type]);
  useEffect(() => () => source && URL.revokeObjectURL(source), [source]);
  return source ? (
    <img class="stored-image" src={source} alt={name || "Attachment"} />
  ) : (
    <span class="small muted">{error}</span>
  );
}
