import { api } from "../api/client";
import type { Block, BlockPatch, PermissionMode } from "../api/types";
import { beforeSending } from "../composer/preparations";
import { saveFile } from "../lib/browser";
import { remember } from "../state/blocks";
import { closePane } from "../state/navigation";
import { attempt, toast } from "../state/toasts";
import { FLAGS, isBusy, nameOf } from "./status";

// Each of these says why if it fails.

export const PERMISSION_MODES: Record<PermissionMode, { label: string; hint: string }> = {
  default: { label: "Ask first", hint: "Asks before it changes anything" },
  accept_edits: { label: "Accept edits", hint: "Edits files, and asks for the rest" },
  plan: { label: "Plan only", hint: "Reads and plans, and changes nothing" },
  bypass: { label: "Never ask", hint: "Runs any command without asking" },
};

const DISMISSALS = {
  interrupted: { [FLAGS.interrupted]: null },
  resumeFailed: { [FLAGS.resumeFailed]: null },
  failure: { [FLAGS.failureDismissed]: true },
};

export function dismiss(block: Block, what: (keyof typeof DISMISSALS)[]) {
  return attempt(
    "dismiss it",
    remember(api.updateMeta(block.id, Object.assign({}, ...what.map((key) => DISMISSALS[key])))),
  );
}

export const resume = (block: Block) => attempt(`resume ${nameOf(block)}`, api.resume(block.id));
// The id makes a second click, or a second tab, send nothing more.
export const carryOn = (block: Block) =>
  attempt(
    `continue ${nameOf(block)}`,
    api.sendMessage(block.id, { id: `continue-${block.last_seq}`, text: "Continue." }),
  );
export const cancelTurn = (block: Block) => attempt("cancel the turn", remember(api.cancel(block.id)));
export const stop = (block: Block) => attempt(`stop ${nameOf(block)}`, remember(api.stop(block.id)));
export const update = (block: Block, patch: BlockPatch) =>
  beforeSending(block.id, attempt(`change ${nameOf(block)}`, remember(api.updateBlock(block.id, patch))));

export async function archive(block: Block): Promise<void> {
  if (!(await update(block, { archived: true }))) return;
  closePane(block.id);
  // What has happened so far is put away with it. What happens from now on comes to the inbox.
  if (block.attention && !isBusy(block)) void dismiss(block, ["interrupted", "resumeFailed", "failure"]);
  toast({
    title: `Archived ${nameOf(block)}`,
    action: { label: "Undo", run: () => update(block, { archived: false }) },
  });
}

export async function exportBlock(block: Block, format: "markdown" | "jsonl"): Promise<void> {
  const content = await attempt("export it", api.exportBlock(block.id, format));
  if (content) saveFile(`${nameOf(block)}.${format === "markdown" ? "md" : format}`, content);
}
