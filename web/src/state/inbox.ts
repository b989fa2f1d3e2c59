import { computed } from "@preact/signals";
import type { Block } from "../api/types";
import { needsYou } from "../blocks/status";
import { blocks } from "./blocks";

/**
 * What needs the person: open requests first, in the order they came, so that a new one moves no other.
 * Archiving ends no agent, so what happens to an archived block counts too.
 */
export const inbox = computed(() => {
  const since = (block: Block) => Date.parse(block.requests[0]?.time ?? block.created_at);
  return [...blocks.value.values()]
    .filter(needsYou)
    .sort((a, b) => Math.sign(b.requests.length) - Math.sign(a.requests.length) || since(a) - since(b));
});
