import { api } from "../api/client";
import type { AgentMenu } from "../api/types";
import { useDebounced, useResource } from "../lib/hooks";
import { matching } from "../lib/match";
import type { Trigger } from "./completion";

const MOST_SHOWN = 8;

export interface Suggestion {
  name: string;
  description?: string;
}

export function useSuggestions(
  blockId: string,
  trigger: Trigger | undefined,
  commands: AgentMenu["commands"],
): Suggestion[] {
  const fileQuery = useDebounced(trigger?.sign === "@" ? trigger.query : undefined, 60);
  const files = useResource(
    () => (fileQuery === undefined ? undefined : api.files(blockId, fileQuery)),
    [blockId, fileQuery],
  );
  if (!trigger) return [];
  const all =
    trigger.sign === "/"
      ? matching(commands, trigger.query, ({ name }) => name)
      : (files.data?.files ?? []).map((name) => ({ name }));
  return all.slice(0, MOST_SHOWN);
}

interface SuggestionsProps {
  id: string;
  sign: string;
  suggestions: Suggestion[];
  selected: number;
  onChoose(suggestion: Suggestion): void;
}

export function Suggestions({ id, sign, suggestions, selected, onChoose }: SuggestionsProps) {
  return (
    <div id={id} class="suggestions floating" role="listbox" aria-label="Suggestions">
      {suggestions.map((suggestion, index) => (
        <div
          key={suggestion.name}
          id={`${id}-${index}`}
          class="option"
          role="option"
          tabIndex={-1}
          aria-selected={index === selected}
          onMouseDown={(event) => {
            // The focus stays in the text area.
            event.preventDefault();
            onChoose(suggestion);
          }}
        >
          <code class="truncate">
            {sign}
            {suggestion.name}
          </code>
          <span class="grow truncate small muted">{suggestion.description}</span>
        </div>
      ))}
    </div>
  );
}
