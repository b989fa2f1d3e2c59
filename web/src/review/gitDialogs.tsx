import { TriangleAlert } from "lucide-preact";
import type { Block, GitStatus } from "../api/types";
import { formatList } from "../lib/format";
import { capitalized } from "../lib/wording";
import { type Form, useForm } from "../state/drafts";
import { closeDialog } from "../state/overlay";
import { toast } from "../state/toasts";
import { FormDialog } from "../ui/Dialog";
import { Callout } from "../ui/feedback";
import { Choice, TextField } from "../ui/fields";
import { reviewApi } from "./api";
import { takeStep } from "./gitActions";

type Props = { block: Block; git: GitStatus };

/** Closes a dialog at once, since the pane shows how its step goes. What was typed is kept until that succeeds. */
async function handOver<T>(
  step: Promise<T | undefined>,
  form?: Pick<Form<unknown>, "discard">,
  onDone?: (reply: T) => void,
): Promise<false> {
  closeDialog();
  const reply = await step;
  if (reply === undefined) return false;
  form?.discard();
  onDone?.(reply);
  return false;
}

export function CommitDialog({ block, git }: Props) {
  const offered =
    git.operation === "merge" && git.base ? `Merge ${git.base}` : block.name.replace(` (${block.agent})`, "");
  const form = useForm(`${block.id}/commit`, { message: offered });
  const { message } = form.fields;
  const commit = () =>
    handOver(
      takeStep(block.id, "commit", () => reviewApi.commit(block.id, message)),
      form,
      (reply) => toast({ title: `Committed ${reply.commit.slice(0, 7)}` }),
    );
  return (
    <FormDialog
      title={git.branch ? `Commit to ${git.branch}` : "Commit"}
      submitLabel="Commit"
      form={form}
      onSubmit={commit}
    >
      <TextField
        label="Commit message"
        hint={
          block.worktree
            ? "It takes all that is not committed."
            : "It takes only what shows as changed since this block began."
        }
        rows={4}
        required
        autofocus
        value={message}
        onChange={(message) => form.change({ message })}
      />
    </FormDialog>
  );
}

export function MergeDialog({ block, git }: Props) {
  const form = useForm(`${block.id}/merge`, { message: "", strategy: "squash" as "squash" | "merge" });
  const { message, strategy } = form.fields;
  const obstacle =
    (git.unmergeable && capitalized(git.unmergeable)) ||
    (git.would_conflict.length > 0
      ? `It conflicts with ${git.base} in ${formatList(git.would_conflict)}. Update from ${git.base} first.`
      : undefined);
  const merge = () =>
    handOver(
      takeStep(block.id, "merge", () => reviewApi.merge(block.id, form.fields)),
      form,
    );
  return (
    <FormDialog
      title={`Merge into ${git.base}`}
      submitLabel="Merge"
      form={form}
      unready={Boolean(git.unmergeable)}
      onSubmit={merge}
    >
      {obstacle && (
        <Callout tone="amber" icon={TriangleAlert}>
          {obstacle}
        </Callout>
      )}
      <Choice
        group="strategy"
        label="Squash"
        hint={`One new commit on ${git.base}`}
        value={strategy === "squash"}
        onChange={() => form.change({ strategy: "squash" })}
      />
      <Choice
        group="strategy"
        label="Keep its commits"
        hint="A merge commit joins them"
        value={strategy === "merge"}
        onChange={() => form.change({ strategy: "merge" })}
      />
      <TextField
        label="Commit message"
        placeholder="By default, made from the block's name and its commits"
        hint={git.dirty ? `What is not committed is first committed to ${git.branch}.` : undefined}
        rows={3}
        autofocus
        value={message}
        onChange={(message) => form.change({ message })}
      />
    </FormDialog>
  );
}

export function AbortDialog({ block, git }: Props) {
  const abort = () => handOver(takeStep(block.id, "abort", () => reviewApi.abort(block.id)));
  return (
    <FormDialog title={`Abort the ${git.operation}?`} submitLabel="Abort" danger onSubmit={abort}>
      <p>
        {git.branch} goes back to how it was before the {git.operation}. Whatever has been done to resolve the conflicts
        is lost.
      </p>
    </FormDialog>
  );
}
