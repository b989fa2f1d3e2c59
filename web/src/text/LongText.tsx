import { Download } from "lucide-preact";
import { useMemo } from "preact/hooks";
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
import { Markdown } from "./Markdown";
import { pieces } from "./pieces";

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

/** Shows the beginning of a text of any size, and the rest on demand. */
export function LongText({ as, text, language, blob }: LongTextProps) {
  const shown = useMemo(() => pieces(text, LIMITS[as]).next().value ?? "", [text, as]);
  return (
    <>
      {as === "code" && <Code text={shown} language={language} />}
      {as === "markdown" && <Markdown text={shown} />}
      {as === "plain" && <p class="plain-text">{shown}</p>}
      {(blob || shown.length < text.length) && (
        <Button compact class="show-all" onClick={() => openDialog(<WholeText text={text} blob={blob} />)}>
          Show all ({formatBytes(blob?.bytes ?? text.length)})
        </Button>
      )}
    </>
  );
}

function WholeText({ text, blob }: Pick<LongTextProps, "text" | "blob">) {
  const whole = useResource(async () => {
    const all = blob ? await (await api.blob(blob.url)).text() : text;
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
