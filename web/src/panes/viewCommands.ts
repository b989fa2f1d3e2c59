import { useLayoutEffect } from "preact/hooks";
import type { MenuItem } from "../ui/Menu";

const offered = new Set<{ blockId: string; commands(): MenuItem[] }>();

/** Adds to the palette and the shortcuts, for as long as a view is in a block's pane. */
export function useViewCommands(blockId: string, commands: () => MenuItem[]): void {
  useLayoutEffect(() => {
    const offer = { blockId, commands };
    offered.add(offer);
    return () => void offered.delete(offer);
  });
}

export function viewCommands(blockId: string | undefined): MenuItem[] {
  return [...offered].flatMap((offer) => (offer.blockId === blockId ? offer.commands() : []));
}
