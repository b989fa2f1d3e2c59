import { TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { filesIn, hasCode, hasStatus, messageOf } from "../api/http";
import type { Rewound, Turn } from "../api/types";
import { isBusy } from "../blocks/status";
import { Outbox } from "../composer/outbox";
import { takeBack } from "../composer/takeBack";
import { firstLine, formatList, plural } from "../lib/format";
import { useResource } from "../lib/hooks";
import { useBlock } from "../state/blocks";
import { attempt } from "../state/toasts";
import { FormDialog } from "../ui/Dialog";
import { Callout, Loaded } from "../ui/feedback";
import { Choice } from "../ui/fields";
import { rewindApi } from "./api";

const SCOPES = [
  { conversation: true, files: true, label: "The conversation and the files" },
  { conversation: true, files: false, label: "The conversation only", hint: "The files stay as they are" },
  { conversation: false, files: true, label: "The files only", hint: "The agent is not told" },
];

const EFFECTS = { added: "Comes back", modified: "Reverted", deleted: "Deleted" };
const MOST_LISTED = 200;

/** What a rewind would do. With `refusal`, the files cannot be part of it. */
interface Preview extends Rewound {
  refusal?: { why: string; files: string[] };
}

async function preview(blockId: string, turn: Turn): Promise<Preview> {
  const ask = (files: boolean) =>
    rewindApi.rewind(blockId, { before_turn: turn.n, conversation: !files, files, dry_run: true });
  try {
    return await ask(true);
  } catch (error) {
    if (!hasStatus(error, 409) || hasCode(error, "block_busy") || turn.rewound) throw error;
    const files = filesIn(error);
    // A conflict's message ends with its files, which get a list here.
    const why = files.length > 0 ? `${messageOf(error).split(": ")[0]}:` : messageOf(error);
    return { ...(await ask(false)), refusal: { why: why.replace(/^./, (letter) => letter.toUpperCase()), files } };
  }
}

/** Puts the old prompt in the composer, below any draft. What an earlier rewind has left there is not added again. */
function offerPrompt(blockId: string, { prompt, attachments }: Rewound): Promise<void> {
  const draft = new Outbox(blockId).message;
  return takeBack(blockId, {
    text: `\n\n${draft.text}`.endsWith(`\n\n${prompt}`) ? "" : prompt,
    attachments: attachments.filter(
      ({ name, bytes }) => !draft.files.some((file) => file.name === name && file.bytes === bytes),
    ),
  });
}

export function RewindDialog({ blockId, turn }: { blockId: string; turn: Turn }) {
  const block = useBlock(blockId);
  const plan = useResource(() => preview(blockId, turn), [block && isBusy(block)]);
  const possible = SCOPES.filter(
    ({ conversation, files }) => !(conversation && turn.rewound) && !(files && plan.data?.refusal),
  );
  const [chosen, choose] = useState<(typeof SCOPES)[number]>();
  const scope = possible.find((each) => each === chosen) ?? possible[0];

  async function rewind(close: () => void) {
    const { conversation, files } = scope ?? {};
    const done = await rewindApi.rewind(blockId, { before_turn: turn.n, conversation, files });
    // The composer cannot take the keyboard from an open dialog.
    close();
    if (conversation) void attempt("bring back the attachments", offerPrompt(blockId, done));
  }

  return (
    <FormDialog
      title={`Rewind to before turn ${turn.n}`}
      submitLabel={scope?.files ? "Rewind" : "Rewind the conversation"}
      unready={plan.loading || plan.error !== undefined}
      onSubmit={rewind}
    >
      <Loaded resource={plan}>
        {({ prompt, files, left_out, refusal }) => (
          <>
            {prompt && <blockquote class="rewind-prompt truncate">{firstLine(prompt)}</blockquote>}
            <fieldset ref={focusChosen} class="rewind-scopes" aria-label="What to rewind">
              {SCOPES.map((each) => (
                <Choice
                  key={each.label}
                  group="scope"
                  label={each.label}
                  hint={each.hint}
                  disabled={!possible.includes(each)}
                  value={each === scope}
                  onChange={() => choose(each)}
                />
              ))}
            </fieldset>
            {refusal && (
              <Callout tone="amber" role="status" icon={TriangleAlert} title="The files cannot be rewound">
                {refusal.why}
              </Callout>
            )}
            {refusal?.files.length ? <Files label="Files in conflict" files={refusal.files.map(inConflict)} /> : null}
            {scope?.files && <Effects files={files} left_out={left_out} />}
            <p class="small muted">
              This turn and all later ones are taken back. You can undo that until the next turn begins.
            </p>
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}

function focusChosen(group: HTMLElement | null): void {
  queueMicrotask(() => group?.querySelector<HTMLElement>(":checked")?.focus());
}

const inConflict = (path: string) => ({ path, effect: "In conflict" });

function Effects({ files, left_out }: Pick<Rewound, "files" | "left_out">) {
  const listed = files.map(({ path, status }) => ({ path, effect: EFFECTS[status] }));
  return (
    <>
      <p>
        {files.length > 0
          ? `${plural(files.length, "file")} will change. Edits made outside those turns are kept.`
          : "No file will change."}
      </p>
      {files.length > 0 && <Files label="Files that will change" files={listed} />}
      {left_out.length > 0 && (
        <p class="muted plain-text">Too large for a snapshot, and left as they are: {formatList(left_out)}.</p>
      )}
    </>
  );
}

function Files({ label, files }: { label: string; files: { path: string; effect: string }[] }) {
  return (
    <ul class="rewind-files" aria-label={label} tabIndex={0}>
      {files.slice(0, MOST_LISTED).map(({ path, effect }) => (
        <li key={path} class="row">
          <code class="grow plain-text">{path}</code>
          <span class="small muted">{effect}</span>
        </li>
      ))}
      {files.length > MOST_LISTED && <li class="muted">and {plural(files.length - MOST_LISTED, "other")}</li>}
    </ul>
  );
}
