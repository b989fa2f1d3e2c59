import { useMemo, useState } from "preact/hooks";
import type { DiffSource } from "../state/routes";
import { attempt } from "../state/toasts";
import { reviewApi } from "./api";
import type { Context, Range } from "./context";
import type { ChangedFile } from "./files";

/** The old side stays as it is while the agent works, so what was opened of it stays open. */
const keyOf = ({ path, blobs }: ChangedFile) => `${blobs.split("..")[0]} ${path}`;

/** The unchanged lines that the reader has opened. */
export function useContexts(blockId: string, source: DiffSource) {
  const [contexts, setContexts] = useState<ReadonlyMap<string, Context>>(new Map());
  const contextOf = useMemo(() => (file: ChangedFile) => contexts.get(keyOf(file)), [contexts]);

  async function expand(file: ChangedFile, range: Range): Promise<void> {
    const read = () => reviewApi.oldLines(blockId, source, file.old_path ?? file.path);
    const text = contextOf(file)?.text ?? (await attempt("show more lines", read()));
    if (!text) return;
    setContexts((all) => {
      const ranges = [...(all.get(keyOf(file))?.ranges ?? []), range];
      return new Map(all).set(keyOf(file), { text, ranges });
    });
  }
  return { contextOf, expand };
}
