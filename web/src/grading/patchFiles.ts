export interface PatchFile {
  path: string;
  /** Empty if no line has changed, as in a binary file or one that was only moved. */
  hunks: string;
}

/** Splits git's patch of many files. The note is the server's, on a patch that it had to cut. */
export function splitPatch(patch: string): { files: PatchFile[]; note?: string } {
  const [ending = "", note] = /(?<=^|\n)\[([^\n]*)\]\n$/.exec(patch) ?? [];
  const parts = patch.slice(0, patch.length - ending.length).split(/(?<=\n)(?=diff --git )/);
  const files = parts.filter(Boolean).map((part) => {
    const start = part.indexOf("\n@@");
    return { path: pathOf(part.slice(0, part.indexOf("\n"))), hunks: start < 0 ? "" : part.slice(start + 1) };
  });
  return { files, note };
}

function pathOf(header: string): string {
  const [, before, after] = /^diff --git "?a\/(.*?)"? "?b\/(.*?)"?$/.exec(header) ?? [];
  return before === after ? (after ?? header) : `${before} → ${after}`;
}
