import { signal } from "@preact/signals";
import { useContext, useMemo } from "preact/hooks";
import { CopyButton } from "../ui/Button";
import { marked, placeOf, Sought } from "./find";

const LONGEST_HIGHLIGHTED = 12_000;

const highlighter = signal<typeof import("./highlight")>();

/** The highlighter, once it has been fetched. Code stays plain until then, or if that fails. */
export function loadedHighlighter() {
  if (!highlighter.value) {
    import("./highlight").then(
      (module) => {
        highlighter.value = module;
      },
      () => undefined,
    );
  }
  return highlighter.value;
}

interface CodeProps {
  text: string;
  language?: string;
  /** Gets all of the code, for Copy, where `text` may be only a part. */
  whole?(): Promise<string>;
}

export function Code({ text, language, whole }: CodeProps) {
  const sought = useContext(Sought);
  const loaded = language && text.length <= LONGEST_HIGHLIGHTED ? loadedHighlighter() : undefined;
  const content = useMemo(() => {
    if (placeOf(text, sought) >= 0) return marked(text, sought);
    return loaded && language ? loaded.highlight(text, language) : text;
  }, [loaded, text, language, sought]);
  return (
    <div class="code">
      <pre tabIndex={0}>
        <code>{content}</code>
      </pre>
      <CopyButton text={whole ?? text} label="Copy code" />
    </div>
  );
}
