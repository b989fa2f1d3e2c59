import { signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { CopyButton } from "../ui/Button";

const LONGEST_HIGHLIGHTED = 12_000;

const highlighter = signal<typeof import("./highlight")>();

/** The highlighter, once it has been fetched. Code stays plain until then, or if that fails. */
function loadedHighlighter() {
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

export function Code({ text, language }: { text: string; language?: string }) {
  const loaded = language && text.length <= LONGEST_HIGHLIGHTED ? loadedHighlighter() : undefined;
  const content = useMemo(
    () => (loaded && language ? loaded.highlight(text, language) : text),
    [loaded, text, language],
  );
  return (
    <div class="code">
      <pre tabIndex={0}>
        <code>{content}</code>
      </pre>
      <CopyButton text={text} label="Copy code" />
    </div>
  );
}
