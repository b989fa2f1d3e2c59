import { useState } from "preact/hooks";
import { api } from "../../api/client";
import type { Batch, BatchItem } from "../../api/types";
import { StatusMark } from "../../blocks/StatusMark";
import { statusNamed } from "../../blocks/status";
import { formatSpend } from "../../lib/format";
import { useResource } from "../../lib/hooks";
import { matching } from "../../lib/match";
import { blockHref } from "../../state/routes";
import { Loaded } from "../../ui/feedback";
import { SearchBox, Segmented } from "../../ui/fields";
import { ShowMore } from "../../ui/Page";
import { ITEM_STATES } from "./Progress";

const PAGE = 100;
const CELL_CHARACTERS = 400;

export function Results({ batch: { id, counts, total } }: { batch: Batch }) {
  const [status, setStatus] = useState("");
  const [filter, setFilter] = useState("");
  const [pages, setPages] = useState(1);
  const loaded = useResource(() => loadItems(id, status, pages), [id, status, pages, ...Object.values(counts)]);

  const states = ITEM_STATES.filter((state) => counts[state] > 0 || state === status);
  const options = [
    { value: "", label: `All ${total}` },
    ...states.map((state) => ({ value: state, label: `${statusNamed(state).label} ${counts[state]}` })),
  ];
  return (
    <div class="stack">
      <div class="filters">
        <Segmented label="Status" value={status} options={options} onChange={setStatus} />
        <SearchBox label="Filter the rows shown" value={filter} onChange={setFilter} />
      </div>
      <Loaded resource={loaded}>
        {({ items, more }) => {
          const kept = new Set(matching(items, filter, (item) => `${item.key} ${item.prompt} ${outcomeOf(item)}`));
          return (
            <>
              <div class="card table" tabIndex={0}>
                <table class="results">
                  <thead>
                    <tr>
                      <th>Key</th>
                      <th>Status</th>
                      <th>Prompt</th>
                      <th>Result</th>
                      <th>Spent</th>
                    </tr>
                  </thead>
                  <tbody>
                    {items.map((item) => kept.has(item) && <ItemRow key={item.index} item={item} />)}
                    {kept.size === 0 && (
                      <tr>
                        <td colSpan={5} class="muted">
                          No rows match.
                        </td>
                      </tr>
                    )}
                  </tbody>
                </table>
              </div>
              <ShowMore onClick={more ? () => setPages(pages + 1) : undefined} />
            </>
          );
        }}
      </Loaded>
    </div>
  );
}

async function loadItems(id: string, status: string, pages: number): Promise<{ items: BatchItem[]; more: boolean }> {
  const items: BatchItem[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.batchItems(id, { status, cursor, limit: PAGE });
    items.push(...page.items);
    cursor = page.next_cursor ?? undefined;
  } while (cursor && items.length < pages * PAGE);
  return { items, more: Boolean(cursor) };
}

function outcomeOf({ error, output, text }: BatchItem): string {
  return error?.message ?? (output == null ? text : JSON.stringify(output));
}

function ItemRow({ item }: { item: BatchItem }) {
  return (
    <tr>
      <td class="truncate">
        {item.block_id ? (
          <a class="link" href={blockHref(item.block_id)}>
            {item.key}
          </a>
        ) : (
          item.key
        )}
      </td>
      <td>
        <StatusMark status={statusNamed(item.status)} />
      </td>
      <td class="muted">
        <p class="snippet">{item.prompt.slice(0, CELL_CHARACTERS)}</p>
      </td>
      <td>
        <p class="snippet">{outcomeOf(item).slice(0, CELL_CHARACTERS)}</p>
      </td>
      <td class="small muted numeric">{formatSpend(item.usage)}</td>
    </tr>
  );
}
