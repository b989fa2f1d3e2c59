const isApple = /Mac|iPhone|iPad/.test(navigator.userAgent);

/** Whether a key belongs to an input method. Safari ends composition first, and leaves only the key code to tell. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229;
}

export function hasModifier(event: KeyboardEvent | MouseEvent): boolean {
  return event.metaKey || event.ctrlKey;
}

/** Splits a shortcut such as "mod+k" or "g o" into the labels of its keys. */
export function keyLabels(shortcut: string): string[] {
  const names: Record<string, string> = { mod: isApple ? "⌘" : "Ctrl", shift: "Shift", enter: "Enter", escape: "Esc" };
  return shortcut.split(/[+ ]/).map((key) => names[key] ?? key.toUpperCase());
}

/** The index that an arrow key moves to, in a list that wraps round; undefined for any other key. */
export function arrowTarget(event: KeyboardEvent, index: number, length: number): number | undefined {
  if (length === 0) return undefined;
  if (event.key === "ArrowDown") return (index + 1) % length;
  if (event.key === "ArrowUp") return (Math.max(index, 0) + length - 1) % length;
  return undefined;
}

/** Whether a key scrolls the element that has the keyboard. */
export function scrolls({ key }: KeyboardEvent): boolean {
  return ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End", " "].includes(key);
}
