import type { BlockEvent, Turn } from "../api/types";
import { usePolling, useResource } from "../lib/hooks";
import { syncCount } from "../state/blocks";
import { now } from "../state/clock";
import { rewindApi } from "./api";

/** The longest that the server works on a snapshot after its turn has ended. */
const SNAPSHOT_MS = 60_000;
const NONE: Turn[] = [];

const changesTurns = ({ type, rewind }: BlockEvent) => type === "user" || type === "result" || rewind !== undefined;

const awaitsSnapshot = ({ ended_at, changes, no_snapshot }: Turn) =>
  ended_at !== null && !changes && !no_snapshot && now() - Date.parse(ended_at) < SNAPSHOT_MS;

/** The turns that some of a session's events belong to, oldest first. Without them a transcript only lacks its controls. */
export function useTurns(sessionId: string | undefined, events: readonly BlockEvent[]): Turn[] {
  const [first, last] = [events[0]?.seq ?? 1, events.at(-1)?.seq ?? 1];
  const turns = useResource(
    () => (sessionId ? rewindApi.turns(sessionId, first, last) : undefined),
    [sessionId, first, events.findLast(changesTurns)?.seq, syncCount.value],
  );
  usePolling(turns, 2000, turns.data?.some(awaitsSnapshot) ?? false);
  return turns.data ?? NONE;
}
