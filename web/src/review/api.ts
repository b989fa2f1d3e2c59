import { at, get, post } from "../api/client";
import { json, send } from "../api/http";
import type { Comment, Diff, GitAction, GitStatus, Message, NewComment, NewMerge, Pushed } from "../api/types";
import type { DiffSource } from "../state/routes";

const queryOf = (source: DiffSource) => (typeof source === "number" ? { turn: source } : { against: source });

/** How a branch stands, for a person to read. A base that is a commit goes by its short id, and cannot move on. */
export type Standing = GitStatus & { baseIsCommit: boolean };

function standingOf(git: GitStatus): Standing {
  const baseIsCommit = /^[0-9a-f]{40,}$/.test(git.base);
  return { ...git, baseIsCommit, base: baseIsCommit ? git.base.slice(0, 7) : git.base };
}

/** The routes that only the review pane uses. */
export const reviewApi = {
  diff: (id: string, source: DiffSource) => get<Diff>(at`/blocks/${id}/diff`, queryOf(source)),
  oldLines: async (id: string, source: DiffSource, path: string) =>
    (await get<{ lines: string[] }>(at`/blocks/${id}/diff/lines`, { ...queryOf(source), path, side: "old" })).lines,
  status: (id: string) => get<GitStatus>(at`/blocks/${id}/git`).then(standingOf),

  comments: async (id: string) => (await get<{ comments: Comment[] }>(at`/blocks/${id}/comments`)).comments,
  addComment: (id: string, body: NewComment) => post<Comment>(at`/blocks/${id}/comments`, body),
  rewordComment: (id: string, comment: string, text: string) =>
    json<Comment>("PATCH", at`/blocks/${id}/comments/${comment}`, { body: { text } }),
  deleteComment: (id: string, comment: string) => send("DELETE", at`/blocks/${id}/comments/${comment}`),
  sendComments: (id: string, messageId: string, text: string) =>
    post<Message>(at`/blocks/${id}/messages`, { id: messageId, text, comments: true }),

  commit: (id: string, message: string) => post<{ commit: string }>(at`/blocks/${id}/commit`, { message }),
  update: (id: string) => post<GitStatus>(at`/blocks/${id}/update`),
  abort: (id: string) => post<GitStatus>(at`/blocks/${id}/abort`),
  merge: (id: string, body: NewMerge) => post<{ commit: string }>(at`/blocks/${id}/merge`, body),
  push: (id: string) => post<Pushed>(at`/blocks/${id}/push`),
  action: async (id: string) => (await get<{ action: GitAction | null }>(at`/blocks/${id}/git/action`)).action,
  cancel: (id: string) => send("POST", at`/blocks/${id}/git/cancel`),
};
