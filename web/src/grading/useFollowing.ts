import type { Batch } from "../api/types";
import { type Resource, usePolling, useResource } from "../lib/hooks";
import { scanInterval } from "../pages/batches/batch";

/** Loads something that may read a whole batch, and keeps it fresh: less often the larger that is, and once more at its end. */
export function useFollowing<T>(batch: Batch, load: () => Promise<T>, question?: string): Resource<T> {
  const { id, state, counts, usage } = batch;
  const isAtRest = state !== "running" && counts.running === 0;
  const resource = useResource(load, [id, isAtRest && JSON.stringify([counts, usage])], question);
  usePolling(resource, scanInterval(batch), !isAtRest);
  return resource;
}
