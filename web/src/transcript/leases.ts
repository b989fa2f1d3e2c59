import { useLayoutEffect, useState } from "preact/hooks";
import { api } from "../api/client";
import { socket } from "../api/socket";
import { Log } from "./log";

interface Lease {
  log: Log;
  release(): void;
}

const open = new Map<string, { log: Log; holders: number }>();

/** A block's log, shared by all who hold it and closed when the last lets go. */
export function leaseLog(blockId: string, around?: number): Lease {
  let entry = open.get(blockId);
  if (!entry) {
    const log = new Log({
      page: async (query) => (await api.events(blockId, query)).events,
      subscribe: (subscriber) => socket.subscribe(blockId, subscriber),
    });
    entry = { log, holders: 0 };
    open.set(blockId, entry);
    void log.open(around);
  }
  const held = entry;
  held.holders++;
  return {
    log: held.log,
    release() {
      if (--held.holders > 0) return;
      held.log.close();
      open.delete(blockId);
    },
  };
}

/** Holds a block's log for the life of the component, which must be keyed by the block. */
export function useLog(blockId: string, around?: number): Log {
  const [lease] = useState(() => leaseLog(blockId, around));
  useLayoutEffect(() => lease.release, [lease]);
  return lease.log;
}
