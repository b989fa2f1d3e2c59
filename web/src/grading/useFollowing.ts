import type { Batch } from "../api/types";
import { type Resource, usePolling, useResource } from "../lib/hooks";

/** Loads something that may read a whole batch, and keeps it fresh: less often the larger that is, and once more at its end. */
export function useFollowing<T>(batch: Batch, load: () => Promise<T>, inputs: unknown[]): Resource<T> {
  const { id, state, counts, usage, total } = batch;
  const isAtRest = state !== "running" && counts.running === 0;
  const resource = useResource(load, [id, isAtRest && JSON.stringify([counts, usage]), ...inputs]);
  usePolling(resource, Math.max(1000, total / 10), !isAtRest);
  return resource;
}
