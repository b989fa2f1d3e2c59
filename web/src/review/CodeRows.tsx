import { ArrowDownToLine, ArrowUpToLine, type UnfoldVertical } from "lucide-preact";
import { memo } from "preact/compat";
import { useState } from "preact/hooks";
import { plural } from "../lib/format";
import { loadedHighlighter } from "../text/Code";
import type { Token } from "../text/highlight";
import { type Gap, type Range, rangeOf, STEP } from "./context";
import type { ChangedFile } from "./files";
import type { Line, Side } from "./patch";
import { cutAt, languageOf, tokensOf } from "./syntax";
import { changedWords } from "./words";

/** Of a longer line only so much is shown at first. */
const LONGEST_SHOWN = 2000;
const TAGS = { added: "ins", removed: "del", same: "span" } as const;
/** A line that git wrote where it could not merge. */
const MARKER = /^(?:<{7}|\|{7}|>{7})(?: |$)|^={7}\r?$/;

interface LineProps {
  file: ChangedFile;
  run: Line[];
  line?: Line;
  /** The one side that it shows, where there are two. */
  side?: Side;
  /** Whether a comment is about it. */
  picked: boolean;
}

/** A line and its numbers. `usePicking` handles presses on them, by their data attributes. */
export const LineView = memo(({ file, run, line, side, picked }: LineProps) => {
  if (!line) return <div class="review-line absent" />;
  const own = side ?? (line.kind === "removed" ? "old" : "new");
  const isMarker = file.conflict && MARKER.test(line.text);
  return (
    <div
      class={`review-line ${isMarker ? "marker" : line.kind}`}
      data-picked={picked || undefined}
      data-path={file.path}
      data-side={own}
      data-old={side === "new" ? undefined : line.old}
      data-new={side === "old" ? undefined : line.new}
    >
      <button
        type="button"
        class="gutter"
        tabIndex={-1}
        aria-label={`Comment on ${own === "old" ? "old " : ""}line ${line[own]}`}
        data-before={side ? undefined : (line.old ?? "")}
        data-number={line[side ?? "new"] ?? ""}
      />
      <LineText file={file} run={run} line={line} />
    </div>
  );
});

function LineText({ file, run, line }: { file: ChangedFile; run: Line[]; line: Line }) {
  const [whole, setWhole] = useState(false);
  const hidden = whole ? 0 : line.text.length - LONGEST_SHOWN;
  const highlighter = loadedHighlighter();
  const plain = [{ text: hidden > 0 ? line.text.slice(0, LONGEST_SHOWN) : line.text }];
  const tokens = (highlighter && tokensOf(line, run, languageOf(file.path), highlighter)) ?? plain;
  const spans = file.conflict ? [] : changedWords(line, run);
  const Tag = TAGS[line.kind];
  return (
    <Tag class="review-code" data-ending={file.expandable ? endingOf(line, spans.at(-1)?.[1]) : undefined}>
      {cutAt(tokens, spans).map((stretch, index) =>
        index % 2 === 0 ? stretch.map(colour) : <mark key={index}>{stretch.map(colour)}</mark>,
      )}
      {hidden > 0 && (
        <button type="button" class="link rest-of-line" onClick={() => setWhole(true)}>
          {plural(hidden, "more character")}
        </button>
      )}
    </Tag>
  );
}

/** Names the end of a line where that is what changed, since it cannot be seen. */
function endingOf({ kind, text, unended }: Line, changedUpTo: number | undefined): string | undefined {
  if (unended && kind !== "same") return "no newline at the end";
  return text.endsWith("\r") && changedUpTo === text.length ? "CRLF" : undefined;
}

function colour({ text, scope }: Token) {
  return scope ? <span class={scope}>{text}</span> : text;
}

export function GapView({ gap, onExpand }: { gap: Gap; onExpand(range: Range): void }) {
  const { length, heading } = gap;
  const long = length === undefined || length > STEP;
  const step = (part: "top" | "bottom", label: string, Icon: typeof UnfoldVertical) => (
    <button type="button" aria-label={label} title={label} onClick={() => onExpand(rangeOf(gap, part))}>
      <Icon />
    </button>
  );
  return (
    <div class="review-gap">
      <span class="gap-steps">
        {long && gap.old > 1 && step("top", `Show the next ${STEP} lines`, ArrowDownToLine)}
        {long && heading !== undefined && step("bottom", `Show the ${STEP} lines before`, ArrowUpToLine)}
      </span>
      <button type="button" class="gap-all" onClick={() => onExpand(rangeOf(gap, "all"))}>
        {length === undefined ? "Show the rest" : `Show ${plural(length, "line")}`}
      </button>
      <code class="truncate">{heading}</code>
    </div>
  );
}
