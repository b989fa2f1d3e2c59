import { Archive } from "lucide-preact";
import { api } from "../api/client";
import { BlockRow } from "../overview/BlockRow";
import { applyChanges, blocks, syncCount } from "../state/blocks";
import { usePages } from "../state/visits";
import { Empty, Loaded } from "../ui/feedback";
import { Page, ShowMore } from "../ui/Page";

export function ArchivePage() {
  const pages = usePages(
    async (cursor) => {
      const page = await api.blocks({ archived: true, parent_id: "none", cursor });
      applyChanges(page.blocks);
      return { items: page.blocks, next: page.next_cursor };
    },
    "",
    [syncCount.value],
  );
  const archived = (pages.data ?? []).flatMap(({ id }) => blocks.value.get(id) ?? []).filter((block) => block.archived);

  return (
    <Page title="Archive">
      <Loaded resource={pages}>
        {() =>
          archived.length === 0 ? (
            <Empty icon={Archive} title="Nothing is archived">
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
