import { api } from "../../api/client";
import type { Batch, BatchItem } from "../../api/types";
import { StatusMark } from "../../blocks/StatusMark";
import { outcomeStatus, statusNamed } from "../../blocks/status";
import { verdictStatus } from "../../grading/verdict";
import { formatSpend } from "../../lib/format";
import { useDebounced, usePolling, useResource } from "../../lib/hooks";
import { matching } from "../../lib/match";
import { plainly } from "../../lib/wording";
import { blockHref } from "../../state/routes";
import { useVisit } from "../../state/visits";
import { describeDenials } from "../../transcript/tools";
import { Loaded } from "../../ui/feedback";
import { SearchBox, Segmented } from "../../ui/fields";
import { ShowMore } from "../../ui/Page";
import { ITEM_STATES, scanInterval } from "./batch";

const PAGE = 100;
const SCAN_PAGE = 1000;
const CELL_CHARACTERS = 400;
/** A choice beside the statuses. The server filters only by those. */
const NOT_PASSED = "not-passed";

export function Results({ batch }: { batch: Batch }) {
  const { id, state, counts, total, graded, arms = [], repeats = 1 } = batch;
  const [status, setStatus] = useVisit("status", "");
  const [typed, setTyped] = useVisit("filter", "");
  const [wanted, setWanted] = useVisit("rows", PAGE);
  const filter = useDebounced(typed.trim(), 200);
  // A filter may read the whole batch, so it is run on a timer, and not as each item finishes.
  const scans = needsScan(status, filter);
  const progress = scans ? state : Object.values(counts).join();
  const loaded = useResource(
    () => loadItems(id, status, filter, wanted),
    [id, wanted, progress],
    `${status} ${filter}`,
  );
  usePolling(loaded, scanInterval(batch), scans && state !== "done");

  const trialOf = ({ arm, repeat }: BatchItem) =>
    [arms.length > 1 && arm, repeats > 1 && `#${repeat}`].filter(Boolean).join(" ");
  const states = ITEM_STATES.filter((name) => counts[name] > 0 || name === status);
  const options = [
    { value: "", label: `All ${total}` },
    ...states.map((name) => ({ value: name, label: `${statusNamed(name).label} ${counts[name]}` })),
    ...(graded ? [{ value: NOT_PASSED, label: verdictStatus("fail").label }] : []),
  ];
  return (
    <div class="stack">
      <div class="filters">
        <Segmented label="Status" value={status} options={options} onChange={setStatus} />
        <SearchBox label="Filter by key, prompt or result" value={typed} onChange={setTyped} />
      </div>
      <Loaded resource={loaded}>
        {({ items, more }) => (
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
                  {items.map((item) => (
                    <ItemRow key={item.index} item={item} trial={trialOf(item)} />
                  ))}
                  {items.length === 0 && (
                    <tr>
                      <td colSpan={5} class="muted">
                        No rows match.
                      </td>
                    </tr>
                  )}
                </tbody>
              </table>
            </div>
            <ShowMore onClick={more ? () => setWanted(wanted + PAGE) : undefined} />
          </>
        )}
      </Loaded>
    </div>
  );
}

const needsScan = (status: string, filter: string) => filter !== "" || status === NOT_PASSED;

/** Reads on through the batch until it has the wanted number of items that match. */
async function loadItems(id: string, status: string, filter: string, wanted: number) {
  const items: BatchItem[] = [];
  const byVerdict = status === NOT_PASSED;
  const query = { status: byVerdict ? undefined : status, limit: needsScan(status, filter) ? SCAN_PAGE : PAGE };
  let cursor: string | undefined;
  do {
    const page = await api.batchItems(id, { ...query, cursor });
    const candidates = byVerdict ? page.items.filter(({ verdict }) => verdict === "fail") : page.items;
    const kept = matching(candidates, filter, (item) => `${item.key} ${item.prompt} ${outcomeOf(item)}`);
    items.push(...kept.sort((a, b) => a.index - b.index));
    cursor = page.next_cursor ?? undefined;
  } while (cursor && items.length < wanted);
  return { items: items.slice(0, wanted), more: Boolean(cursor) || items.length > wanted };
}

function outcomeOf({ error, output, text }: BatchItem): string {
  if (error) return plainly(error.message);
  return output == null ? text : JSON.stringify(output);
}

/** `trial` tells the row from the others of its item. */
function ItemRow({ item, trial }: { item: BatchItem; trial: string }) {
  const denied = item.denied ?? [];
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
        {trial && <p class="truncate small muted">{trial}</p>}
      </td>
      <td>
        <StatusMark status={item.checks ? verdictStatus(item.verdict) : outcomeStatus(item.status, denied.length)} />
      </td>
      <td class="muted">
        <p class="snippet">{item.prompt.slice(0, CELL_CHARACTERS)}</p>
      </td>
      <td>
        <p class="snippet">{outcomeOf(item).slice(0, CELL_CHARACTERS)}</p>
        {denied.length > 0 && (
          <p class="snippet small toned" data-tone="amber">
            Denied: {describeDenials(denied)}
          </p>
        )}
      </td>
      <td class="small muted numeric">{formatSpend(item.usage)}</td>
    </tr>
  );
}
