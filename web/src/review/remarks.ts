import { useMemo, useRef } from "preact/hooks";
import type { Comment } from "../api/types";
import { randomId } from "../lib/browser";
import { draftNamed } from "../state/drafts";
import type { DiffSource } from "../state/routes";
import { attempt, toast } from "../state/toasts";
import { reviewApi } from "./api";
import { type Context, stretchesOf } from "./context";
import type { ChangedFile } from "./files";
import type { Line } from "./patch";
import type { Comments } from "./useChanges";
import type { Place } from "./usePicking";

/** A comment that the server has, or one that is being written. */
export interface Remark extends Place {
  id: string;
  text: string;
  quote: string;
  stored: boolean;
  sent: boolean;
  outdated: boolean;
  /** Its line numbers are not those of the diff in view. */
  misplaced: boolean;
  /** Names the draft of its text, while that is being edited. */
  draft?: string;
}

/** An open editor. With no place, it rewords the stored comment that has its id. */
interface Editor {
  id: string;
  place?: Place & { quote: string; keys: string[]; digest?: string; source: DiffSource };
}

export interface RemarkActions {
  edit(remark: Remark): void;
  close(remark: Remark): void;
  save(remark: Remark, text: string): Promise<void>;
  remove(remark: Remark): Promise<void>;
  /** Is true once, after the reader has opened or widened it. */
  takeFocus(remark: Remark): boolean;
}

interface Scope {
  blockId: string;
  source: DiffSource;
  comments: Comments;
  files: ChangedFile[];
  contextOf(file: ChangedFile): Context | undefined;
}

/** The remarks on a diff. An editor stays with its lines while the agent edits others, and outlasts a reload. */
export function useRemarks(scope: Scope) {
  const { blockId, source, comments, files, contextOf } = scope;
  const kept = useMemo(() => draftNamed<Editor[]>(`${blockId}/editors`), [blockId]);
  const editors = kept.value.value;
  const toFocus = useRef<string>(undefined);

  // biome-ignore lint/correctness/useExhaustiveDependencies: these are the parts of `scope` that it reads.
  const remarks = useMemo(() => remarksOf(scope, editors ?? []), [source, comments.list, files, contextOf, editors]);

  function close(id: string): void {
    const others = kept.value.peek()?.filter((editor) => editor.id !== id);
    kept.set(others?.length ? others : undefined);
  }

  function open(editor: Editor): void {
    close(editor.id);
    kept.set([...(kept.value.peek() ?? []), editor]);
    toFocus.current = editor.id;
  }

  /** Opens an editor on some lines, or widens the last one to take them in. */
  function begin(picked: Place, widen: boolean): void {
    const writing = remarks.filter(
      ({ stored, misplaced, path, side }) => !stored && !misplaced && path === picked.path && side === picked.side,
    );
    const last = widen ? writing.at(-1) : writing.find(({ last }) => last === picked.last);
    const ends = [picked.first, picked.last, ...(last ? [last.first, last.last] : [])];
    const place = { ...picked, first: Math.min(...ends), last: Math.max(...ends) };
    const { file, lines } = shownOf(scope, place);
    const covered = lines.filter(
      (line) => (line[place.side] ?? 0) >= place.first && (line[place.side] ?? 0) <= place.last,
    );
    if (covered.length <= place.last - place.first) {
      toast({ title: "Show the lines in between first", detail: "A comment covers only lines that are shown." });
      return;
    }
    const quote = covered.map(({ text }) => text).join("\n");
    for (const other of remarks) if (other !== last && isUntouched(other)) close(other.id);
    const keys = covered.map(({ key }) => key);
    open({ id: last?.id ?? randomId(), place: { ...place, quote, keys, digest: file?.digest, source } });
  }

  function add({ path, side, first, last, quote }: Remark, text: string, from = source): Promise<Comment> {
    const against = from === "base" ? from : "start";
    return reviewApi.addComment(blockId, { path, side, line: first, end_line: last, against, quote, text });
  }

  const actions: RemarkActions = {
    edit: ({ id }) => open({ id }),
    close: ({ id }) => close(id),
    async save(remark, text) {
      const from = editors?.find(({ id }) => id === remark.id)?.place?.source;
      const saved = await (remark.stored ? reviewApi.rewordComment(blockId, remark.id, text) : add(remark, text, from));
      comments.put(saved);
    },
    async remove(remark) {
      if (!(await attempt("delete the comment", reviewApi.deleteComment(blockId, remark.id)))) return;
      comments.drop(remark.id);
      const undo = () => attempt("bring the comment back", add(remark, remark.text).then(comments.put));
      if (!remark.sent) toast({ title: "Deleted the comment", action: { label: "Undo", run: undo } });
    },
    takeFocus({ id }) {
      if (toFocus.current !== id) return false;
      toFocus.current = undefined;
      return true;
    },
  };
  return { remarks, begin, actions };
}

/** Whether it is an editor in which nothing has been typed. */
function isUntouched({ draft }: Remark): boolean {
  return draft !== undefined && draftNamed(draft).value.peek() === undefined;
}

function remarksOf(scope: Scope, editors: Editor[]): Remark[] {
  const draftOf = (id: string) =>
    editors.some((editor) => editor.id === id) ? `${scope.blockId}/comment/${id}` : undefined;
  const stored = [...Map.groupBy(scope.comments.list, ({ path }) => path)].flatMap(([named, comments]) => {
    const file = scope.files.find(({ path, old_path }) => path === named || old_path === named);
    const path = file?.path ?? named;
    const numbered = (side: Place["side"]) =>
      new Map(shownOf(scope, { path, side }).lines.map((line) => [line[side], line.text]));
    const shown = { old: numbered("old"), new: numbered("new") };
    // One that the agent has had is history, once its file is no longer among the changes.
    const current = comments.filter(({ sent }) => file || !sent);
    return current.map(({ id, side, line: first, end_line: last, text, quote, sent, outdated }): Remark => {
      const misplaced = outdated || shown[side].get(last)?.replace(/\r$/, "") !== quote.split("\n").at(-1);
      const draft = sent ? undefined : draftOf(id);
      return { id, path, side, first, last, text, quote, stored: true, sent, outdated, misplaced, draft };
    });
  });
  const unsaved = editors.flatMap(({ id, place }): Remark[] =>
    place ? [{ ...follow(scope, place), id, text: "", stored: false, sent: false, draft: draftOf(id) }] : [],
  );
  return [...stored, ...unsaved];
}

/** Finds an editor's lines in the diff as it is now. */
function follow(scope: Scope, place: NonNullable<Editor["place"]>) {
  const { file, lines } = shownOf(scope, place);
  if (file?.digest === place.digest) return { ...place, outdated: false, misplaced: false };
  const start = lines.findIndex(({ key }) => key === place.keys[0]);
  const found = start < 0 ? [] : lines.slice(start, start + place.keys.length);
  const first = found[0]?.[place.side];
  if (!first || found.map(({ text }) => text).join("\n") !== place.quote) {
    return { ...place, outdated: place.source === scope.source, misplaced: true };
  }
  return { ...place, first, last: first + found.length - 1, outdated: false, misplaced: false };
}

/** A place's file, and the lines that are shown of its side. */
function shownOf(
  { files, contextOf }: Scope,
  { path, side }: Pick<Place, "path" | "side">,
): { file?: ChangedFile; lines: Line[] } {
  const file = files.find((each) => each.path === path);
  const stretches = file ? stretchesOf(file.hunks, contextOf(file)) : [];
  return { file, lines: stretches.flatMap((run) => (Array.isArray(run) ? run.filter((line) => line[side]) : [])) };
}
