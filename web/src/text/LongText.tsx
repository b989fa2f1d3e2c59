import { Download } from "lucide-preact";
import { useContext, useMemo } from "preact/hooks";
import { VList } from "virtua";
import { api } from "../api/client";
import type { BlobRef } from "../api/types";
import { saveFile } from "../lib/browser";
import { formatBytes } from "../lib/format";
import { useResource } from "../lib/hooks";
import { openDialog } from "../state/overlay";
import { Button, CopyButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/feedback";
import { Code } from "./Code";
import { marked, placeOf, Sought } from "./find";
import { Markdown } from "./Markdown";
import { excerpt, pieces } from "./pieces";

/** The most characters and lines that each way of showing text puts in the page. */
const LIMITS = {
  code: { characters: 4000, lines: 40 },
  plain: { characters: 6000, lines: 60 },
  markdown: { characters: 40_000, lines: 800 },
};

interface LongTextProps {
  as: keyof typeof LIMITS;
  text: string;
  language?: string;
  /** Where the whole is, if `text` is only its beginning. */
  blob?: BlobRef;
}

/** Fetches the whole of a text, if the event holds only its beginning. */
export async function wholeOf(text: string, blob: BlobRef | undefined): Promise<string> {
  return blob ? (await api.blob(blob.url)).text() : text;
}

/** Shows the beginning of a text of any size, or the part that a search found, and the rest on demand. */
export function LongText(props: LongTextProps) {
  const sought = useContext(Sought);
  return sought ? <FoundText {...props} sought={sought} /> : <Excerpt {...props} />;
}

function FoundText({ sought, ...props }: LongTextProps & { sought: RegExp }) {
  const { text, blob } = props;
  const { data } = useResource(() => (placeOf(text, sought) < 0 ? wholeOf(text, blob) : undefined), [text, sought]);
  return <Excerpt {...props} {...(data && { text: data, blob: undefined })} sought={sought} />;
}

function Excerpt({ as, text, language, blob, sought }: LongTextProps & { sought?: RegExp }) {
  const { shown, start, line } = useMemo(() => excerpt(text, LIMITS[as], placeOf(text, sought)), [text, as, sought]);
  const cut = blob !== undefined || shown.length < text.length;
  const whole = useMemo(() => (cut ? () => wholeOf(text, blob) : undefined), [cut, text, blob]);
  return (
    <>
      {start > 0 && <p class="small muted">From line {line + 1}</p>}
      {as === "code" && <Code text={shown} language={language} whole={whole} />}
      {as === "markdown" && <Markdown text={shown} whole={whole} firstLine={line} />}
      {as === "plain" && <p class="plain-text">{marked(shown, sought)}</p>}
      {cut && (
        <Button compact class="show-all" onClick={() => openDialog(<WholeText text={text} blob={blob} />)}>
          Show all ({formatBytes(blob?.bytes ?? text.length)})
        </Button>
      )}
    </>
  );
}

function WholeText({ text, blob }: Pick<LongTextProps, "text" | "blob">) {
  const whole = useResource(async () => {
    const all = await wholeOf(text, blob);
    return { all, parts: [...pieces(all, LIMITS.code)] };
  }, []);

  return (
    <Dialog title="Full text" wide>
      <Loaded resource={whole}>
        {({ all, parts }) => (
          <>
            <div class="whole-text">
              <VList data={parts} tabIndex={0}>
                {(part) => <pre class="plain-text">{part}</pre>}
              </VList>
            </div>
            <div class="row">
              <Button icon={Download} onClick={() => saveFile("output.txt", new Blob([all]))}>
                Download
              </Button>
              <CopyButton text={all} label="Copy all" />
            </div>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
