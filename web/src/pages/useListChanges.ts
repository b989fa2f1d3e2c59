import { computed } from "@preact/signals";
import { useLayoutEffect, useState } from "preact/hooks";
import { useDebounced } from "../lib/hooks";
import { topBlocks } from "../state/blocks";

const blockCount = computed(() => topBlocks.value.length);

/** Counts the times that blocks have joined or left the overview, which outdates a page of imports or of the archive. */
export function useListChanges(): number {
  const [changes, setChanges] = useState(0);
  useLayoutEffect(() => {
    let known = blockCount.peek();
    return blockCount.subscribe((count) => {
      if (count !== known) setChanges((before) => before + 1);
      known = count;
    });
  }, []);
  return useDebounced(changes, 300);
}
