import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { AgentMenu } from "../api/types";
import { arrowTarget, hasModifier, isComposing } from "../lib/keys";
import { hasTouchScreen } from "../state/display";
import { complete, triggerAt } from "./completion";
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
  const suggestions = useSuggestions(blockId, trigger, commands);
  const selected = suggestions[highlighted];

  useLayoutEffect(() => {
    if (growsByItself || !area.current) return;
    area.current.style.height = "auto";
    if (text) area.current.style.height = `${area.current.scrollHeight}px`;
  }, [text]);

  function choose({ name }: Suggestion) {
    if (!trigger || !area.current) return;
    const completed = complete(text, trigger, name);
    area.current.value = completed.text;
    area.current.setSelectionRange(completed.caret, completed.caret);
    onChange(completed.text);
    setCaret(undefined);
  }

  /** Returns whether the key was the suggestions' to handle. */
  function steerSuggestions(event: KeyboardEvent): boolean {
    if (!selected) return false;
    const target = arrowTarget(event, highlighted, suggestions.length);
    if (target !== undefined) setHighlighted(target);
    else if (event.key === "Escape") setCaret(undefined);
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
