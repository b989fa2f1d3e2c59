/** Cuts a text into pieces within both limits, after a line's end where there is one, and never inside a character. */
export function* pieces(text: string, limit: { characters: number; lines: number }): Generator<string, undefined> {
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
