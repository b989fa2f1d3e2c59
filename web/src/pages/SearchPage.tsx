import { Search, SearchX } from "lucide-preact";
import { api } from "../api/client";
import type { Hit } from "../api/types";
import { nameOf } from "../blocks/status";
import { useDebounced } from "../lib/hooks";
import { withoutColours } from "../lib/wording";
import { navigate } from "../state/navigation";
import { blockHref } from "../state/routes";
import { usePages } from "../state/visits";
import { marked, patternOf } from "../text/find";
import { Empty, Loaded } from "../ui/feedback";
import { SearchBox } from "../ui/fields";
import { Page, ShowMore } from "../ui/Page";

const KINDS: Record<string, string> = {
  user: "Prompt",
  text: "Answer",
  tool_call: "Tool call",
  tool_result: "Tool result",
};

export function SearchPage({ query }: { query: string }) {
  const settled = useDebounced(query.trim(), 150);
  const pages = usePages(
    (cursor) =>
      settled ? api.search(settled, cursor).then((page) => ({ items: page.hits, next: page.next_cursor })) : undefined,
    settled,
  );

  return (
    <Page title="Search">
      <SearchBox
        label="Search every transcript"
        autofocus
        value={query}
        onChange={(typed) => navigate({ page: "search", query: typed }, { replace: true })}
      />
      {!settled && (
        <Empty icon={Search} title="Search prompts, answers and tools">
          Put a phrase in quotes, or end a word with * to match its beginning.
        </Empty>
      )}
      <Loaded resource={pages}>
        {(hits) =>
          hits.length === 0 ? (
            <Empty icon={SearchX} title="Nothing found">
              Only whole words match. End one with * to match its beginning.
            </Empty>
          ) : (
            <ul class="card list" aria-label="Results">
              {hits.map((hit) => (
                <HitRow key={`${hit.block_id}@${hit.seq}`} hit={hit} query={settled} />
              ))}
            </ul>
          )
        }
      </Loaded>
      <ShowMore onClick={pages.more} />
    </Page>
  );
}

function HitRow({ hit, query }: { hit: Hit; query: string }) {
  return (
    <li>
      <a class="list-row hit" href={blockHref(hit.block_id, { seq: hit.seq, query })}>
        <span class="row">
          <strong class="truncate">{nameOf({ name: hit.block_name })}</strong>
          <span class="tag">{KINDS[hit.type] ?? hit.type}</span>
          {hit.rewound && <span class="tag">Rewound</span>}
        </span>
        <span class="snippet">{marked(withoutColours(hit.snippet), patternOf(query))}</span>
      </a>
    </li>
  );
}
