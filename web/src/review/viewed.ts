import { useMemo } from "preact/hooks";
import { draftNamed } from "../state/drafts";
import type { ChangedFile } from "./files";

export type Seen = "viewed" | "changed" | undefined;

/** The files that the reader has marked as viewed. A mark is for one version of a file, and lapses with it. */
export function useViewed(name: string) {
  const draft = useMemo(() => draftNamed<[path: string, digest: string][]>(name), [name]);
  const marks = draft.value.value;
  return useMemo(() => {
    const digests = new Map(marks);
    return {
      of({ path, digest = "" }: ChangedFile): Seen {
        if (!digests.has(path)) return undefined;
        return digests.get(path) === digest ? "viewed" : "changed";
      },
      set({ path, digest = "" }: ChangedFile, viewed: boolean): void {
        const others = [...digests].filter(([marked]) => marked !== path);
        draft.set(viewed ? [...others, [path, digest]] : others);
      },
    };
  }, [draft, marks]);
}

export type Viewed = ReturnType<typeof useViewed>;
