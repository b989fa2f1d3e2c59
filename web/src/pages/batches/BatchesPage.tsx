import { Layers, Plus } from "lucide-preact";
import { api } from "../../api/client";
import type { Batch } from "../../api/types";
import { StatusMark } from "../../blocks/StatusMark";
import { formatSpend } from "../../lib/format";
import { usePolling, useResource } from "../../lib/hooks";
import { openNewBatch } from "../../shell/commands";
import { hrefOf } from "../../state/routes";
import { useVisit } from "../../state/visits";
import { Button } from "../../ui/Button";
import { Ago, Empty, Loaded } from "../../ui/feedback";
import { Page, ShowMore } from "../../ui/Page";
import { batchName, batchStatus, finishedCount } from "./batch";
import { Progress } from "./Progress";

const PAGE = 50;
/** The list is read as one page, to stay live, and this is the longest that the server gives. */
const MOST_ROWS = 1000;

export function BatchesPage() {
  const [limit, setLimit] = useVisit("rows", PAGE);
  const list = useResource(() => api.batches(limit), [limit]);
  usePolling(list, 2000);
  return (
    <Page
      title="Batches"
      actions={
        <Button icon={Plus} onClick={openNewBatch}>
          New batch
        </Button>
      }
    >
      <Loaded resource={list}>
        {({ batches, next_cursor }) =>
          batches.length === 0 ? (
            <Empty icon={Layers} title="No batches yet">
              A batch runs an agent once for every row of a file, many at a time, and collects the answers.
            </Empty>
          ) : (
            <>
              <ul class="card list">
                {batches.map((batch) => (
                  <BatchRow key={batch.id} batch={batch} />
                ))}
              </ul>
              <ShowMore onClick={next_cursor && limit < MOST_ROWS ? () => setLimit(limit + PAGE) : undefined} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function BatchRow({ batch }: { batch: Batch }) {
  return (
    <li>
      <a class="list-row" href={hrefOf({ page: "batch", id: batch.id })}>
        <div class="grow">
          <p class="truncate">
            <strong>{batchName(batch)}</strong>
          </p>
          <p class="row small muted">
            <StatusMark status={batchStatus(batch)} />
            <Ago time={batch.created_at} />
            <span>{formatSpend(batch.usage)}</span>
          </p>
        </div>
        <div class="load">
          <span class="small muted numeric">
            {finishedCount(batch)} of {batch.total}
          </span>
          <Progress batch={batch} />
        </div>
      </a>
    </li>
  );
}
