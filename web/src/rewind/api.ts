import { at, get, post } from "../api/client";
import type { RewindRequest, Rewound, Turn } from "../api/types";

/** The turns that have any of the events from one seq to another. */
async function turns(id: string, from_seq: number, to_seq: number, cursor?: string): Promise<Turn[]> {
  const query = { from_seq, to_seq, cursor, limit: 1000 };
  const page = await get<{ turns: Turn[]; next_cursor: string | null }>(at`/blocks/${id}/turns`, query);
  return page.next_cursor ? [...page.turns, ...(await turns(id, from_seq, to_seq, page.next_cursor))] : page.turns;
}

export const rewindApi = {
  turns,
  rewind: (id: string, body: RewindRequest) => post<Rewound>(at`/blocks/${id}/rewind`, body),
  undo: (id: string) => post<Rewound>(at`/blocks/${id}/rewind/undo`),
};
