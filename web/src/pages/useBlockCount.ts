import { useDebounced, useSelector } from "../lib/hooks";
import { topBlocks } from "../state/blocks";

/** How many blocks the overview has. A list that an import, an archiving or a deletion can outdate is read again when it changes. */
export function useBlockCount(): number {
  const count = useSelector(() => topBlocks.value.length, []);
  return useDebounced(count, 300);
}
