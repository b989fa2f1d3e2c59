import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { api } from "../api/client";
import type { AgentMenu } from "../api/types";
import { arrowTarget, hasModifier, isComposing } from "../lib/keys";
import { hasTouchScreen } from "../state/display";
import { attempt } from "../state/toasts";
import { complete, type Trigger, triggerAt } from "./completion";
import { type Suggestion, Suggestions, useSuggestions } from "./Suggestions";

const growsByItself = CSS.supports("field-sizing", "content");

interface MessageInputProps {
  blockId: string;
  text: string;
  placeholder: string;
  commands: AgentMenu["commands"];
  onChange(text: string): void;
  onEnter(event: KeyboardEvent): void;
}

/** A text area that grows, and completes slash commands and @files. */
export function MessageInput({ blockId, text, placeholder, commands, onChange, onEnter }: MessageInputProps) {
  const listId = useId();
  const area = useRef<HTMLTextAreaElement>(null);
  // The caret as of the last edit. It is undefined when suggestions are not wanted.
  const [caret, setCaret] = useState<number>();
  const [highlighted, setHighlighted] = useState(0);
  const trigger = caret === undefined ? undefined : triggerAt(text, caret);
  const { suggestions, stale } = useSuggestions(blockId, trigger, commands);
  const selected = suggestions[highlighted];

  useLayoutEffect(() => {
    if (growsByItself || !area.current) return;
    area.current.style.height = "auto";
    if (text) area.current.style.height = `${area.current.scrollHeight}px`;
  }, [text]);

  function put(completed: { text: string; caret: number }) {
    if (!area.current) return;
    area.current.value = completed.text;
    area.current.setSelectionRange(completed.caret, completed.caret);
    onChange(completed.text);
  }

  function choose({ name }: Suggestion) {
    if (trigger) put(complete(text, trigger, name));
    setCaret(undefined);
  }

  /** Takes the best file for what has been typed, though its list has not come yet. The person may type on meanwhile. */
  async function chooseAhead(typed: Trigger, event: KeyboardEvent) {
    setCaret(undefined);
    const [best] = (await attempt("list the files", api.files(blockId, typed.query)))?.files ?? [];
    const now = area.current?.value ?? "";
    const end = typed.start + typed.query.length + 1;
    if (!area.current || now.slice(0, end) !== text.slice(0, end)) return;
    if (best === undefined || best === typed.query) {
      if (event.key === "Enter" && now === text) onEnter(event);
      return;
    }
    const completed = complete(now.slice(0, end), typed, best).text + now.slice(end).replace(/^ /, "");
    put({ text: completed, caret: area.current.selectionStart + completed.length - now.length });
  }

  /** Returns whether the key was the suggestions' to handle. */
  function steerSuggestions(event: KeyboardEvent): boolean {
    if (!selected) return false;
    const target = arrowTarget(event, highlighted, suggestions.length);
    if (target !== undefined) setHighlighted(target);
    else if (event.key === "Escape") setCaret(undefined);
    else if (stale && trigger && (event.key === "Tab" || event.key === "Enter")) void chooseAhead(trigger, event);
    else if (event.key === "Tab" || (event.key === "Enter" && selected.name !== trigger?.query)) choose(selected);
    else return false;
    return true;
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event)) return;
    if (steerSuggestions(event)) {
      event.preventDefault();
    } else if (event.key === "Enter" && (hasModifier(event) || !(event.shiftKey || hasTouchScreen))) {
      event.preventDefault();
      setCaret(undefined);
      onEnter(event);
    }
  }

  return (
    <>
      {trigger && selected && (
        <Suggestions
          id={listId}
          sign={trigger.sign}
          suggestions={suggestions}
          selected={highlighted}
          onChoose={choose}
        />
      )}
      <textarea
        ref={area}
        class="composer-input"
        rows={1}
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls={selected && listId}
        aria-activedescendant={selected && `${listId}-${highlighted}`}
        placeholder={placeholder}
        value={text}
        onKeyDown={onKeyDown}
        onBlur={() => setCaret(undefined)}
        onInput={({ currentTarget }) => {
          onChange(currentTarget.value);
          setCaret(currentTarget.selectionStart);
          setHighlighted(0);
        }}
      />
    </>
  );
}
