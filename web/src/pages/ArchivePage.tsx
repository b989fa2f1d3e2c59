import { Archive } from "lucide-preact";
import { api } from "../api/client";
import { useDebounced } from "../lib/hooks";
import { BlockRow } from "../overview/BlockRow";
import { applyChanges, blocks, syncCount } from "../state/blocks";
import { usePages, useVisit } from "../state/visits";
import { Empty, Loaded } from "../ui/feedback";
import { SearchBox } from "../ui/fields";
import { Page, ShowMore } from "../ui/Page";
import { useListChanges } from "./useListChanges";

export function ArchivePage() {
  const [typed, setTyped] = useVisit("filter", "");
  const filter = useDebounced(typed.trim(), 200);
  const listChanges = useListChanges();
  const pages = usePages(
    async (cursor) => {
      // Subagents are archived with their lead, and would crowd a list that is not filtered.
      const page = await api.blocks({
        archived: true,
        batch_id: "any",
        q: filter,
        parent_id: filter ? undefined : "none",
        cursor,
      });
      applyChanges(page.blocks);
      return { items: page.blocks, next: page.next_cursor };
    },
    filter,
    [syncCount.value, listChanges],
  );
  const archived = (pages.data ?? []).flatMap(({ id }) => blocks.value.get(id) ?? []).filter((block) => block.archived);

  return (
    <Page title="Archive">
      <SearchBox label="Filter by name" value={typed} onChange={setTyped} />
      <Loaded resource={pages}>
        {() =>
          archived.length === 0 ? (
            <Empty icon={Archive} title={filter ? "Nothing archived has that name" : "Nothing is archived"}>
              Archiving takes a block out of the overview, and keeps everything in it.
            </Empty>
          ) : (
            <ul class="card list">
              {archived.map((block) => (
                <BlockRow key={block.id} block={block} />
              ))}
            </ul>
          )
        }
      </Loaded>
      <ShowMore onClick={pages.more} />
    </Page>
  );
}
