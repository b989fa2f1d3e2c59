import { Download } from "lucide-preact";
import { useCallback, useContext, useMemo } from "preact/hooks";
import { VList } from "virtua";
import { api } from "../api/client";
import type { BlobRef } from "../api/types";
import { saveFile } from "../lib/browser";
import { formatBytes } from "../lib/format";
import { useResource } from "../lib/hooks";
import { withoutColours } from "../lib/wording";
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
  output: { characters: 4000, lines: 40 },
  log: { characters: 6000, lines: 60 },
  plain: { characters: 6000, lines: 60 },
  markdown: { characters: 40_000, lines: 800 },
};

/** Output, and an answer that quotes it, may have codes for a terminal. A command to approve, or a message, stays whole. */
const readable = (as: keyof typeof LIMITS, text: string) =>
  as === "code" || as === "plain" ? text : withoutColours(text);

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

function Excerpt({ as, text: raw, language, blob, sought }: LongTextProps & { sought?: RegExp }) {
  const text = useMemo(() => readable(as, raw), [as, raw]);
  const { shown, start, line } = useMemo(() => excerpt(text, LIMITS[as], placeOf(text, sought)), [text, as, sought]);
  const cut = blob !== undefined || shown.length < text.length;
  const whole = useCallback(async () => readable(as, await wholeOf(text, blob)), [as, text, blob]);
  return (
    <>
      {start > 0 && <p class="small muted">From line {line + 1}</p>}
      {(as === "code" || as === "output") && <Code text={shown} language={language} whole={cut ? whole : undefined} />}
      {as === "markdown" && <Markdown text={shown} whole={cut ? whole : undefined} firstLine={line} />}
      {(as === "plain" || as === "log") && <p class="plain-text">{marked(shown, sought)}</p>}
      {cut && (
        <Button compact class="show-all" onClick={() => openDialog(<WholeText load={whole} />)}>
          Show all ({formatBytes(blob?.bytes ?? text.length)})
        </Button>
      )}
    </>
  );
}

function WholeText({ load }: { load(): Promise<string> }) {
  const whole = useResource(async () => {
    const all = await load();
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
