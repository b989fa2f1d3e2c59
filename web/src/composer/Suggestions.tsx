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

/** What completes the word being typed. While `stale`, they are still those of an earlier word. */
export function useSuggestions(
  blockId: string,
  trigger: Trigger | undefined,
  commands: AgentMenu["commands"],
): { suggestions: Suggestion[]; stale: boolean } {
  const query = useDebounced(trigger?.sign === "@" ? trigger.query : undefined, 60);
  const { data } = useResource(
    () => (query === undefined ? undefined : api.files(blockId, query).then(({ files }) => ({ files, query }))),
    [blockId, query],
  );
  if (!trigger) return { suggestions: [], stale: false };
  const all =
    trigger.sign === "/"
      ? matching(commands, trigger.query, ({ name }) => name)
      : (data?.files ?? []).map((name) => ({ name }));
  return { suggestions: all.slice(0, MOST_SHOWN), stale: trigger.sign === "@" && data?.query !== trigger.query };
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
