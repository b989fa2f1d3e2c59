interface Limit {
  characters: number;
  lines: number;
}

/** Cuts a text into pieces within both limits, after a line's end where there is one, and never inside a character. */
export function* pieces(text: string, limit: Limit): Generator<string, undefined> {
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + limit.characters);
    const lines = piece.split("\n", limit.lines + 1);
    const isRest = start + piece.length === text.length && lines.length <= limit.lines;
    if (!isRest) {
      piece = lines.length > 1 ? `${lines.slice(0, -1).join("\n")}\n` : piece.replace(/[\uD800-\uDBFF]$/, "");
    }
    yield piece;
    start += piece.length;
  }
}

const LINES_BEFORE = 5;
const CHARACTERS_BEFORE = 1000;

/** The first piece of a text or, if `place` is beyond that, one that begins a little before it. Lines count from 0. */
export function excerpt(text: string, limit: Limit, place = 0): { shown: string; start: number; line: number } {
  const first = pieces(text, limit).next().value ?? "";
  if (place < first.length || first === text) return { shown: first, start: 0, line: 0 };

  const before = text.slice(Math.max(0, place - CHARACTERS_BEFORE), place);
  const start =
    place -
    before
      .split("\n")
      .slice(-LINES_BEFORE - 1)
      .join("\n").length;
  const line = text.slice(0, start).split("\n").length - 1;
  return { shown: pieces(text.slice(start), limit).next().value ?? "", start, line };
}
