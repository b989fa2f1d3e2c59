// What browsers offer only on HTTPS and localhost needs a second way here, since Belay is also used over a LAN.

export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function copyText(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);

  const focused = document.activeElement;
  const holder = Object.assign(document.createElement("textarea"), {
    value: text,
    readOnly: true,
    className: "visually-hidden",
  });
  // While a dialog is open, nothing outside it can be selected.
  (document.querySelector("dialog[open]") ?? document.body).prepend(holder);
  holder.select();
  const copied = document.execCommand("copy");
  holder.remove();
  if (focused instanceof HTMLElement) focused.focus();
  if (!copied) throw new Error("The browser refused.");
}

export function saveFile(name: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Parses JSON that is to be sent on. A number that JavaScript would alter, such as 1.50 or one of 20 digits, stays as written. */
export function parseExactly<T>(text: string): T {
  const { rawJSON } = JSON as { rawJSON?(source: string): unknown };
  return JSON.parse(text, (_key, value, { source }: { source?: string } = {}) =>
    typeof value === "number" && rawJSON && source && source !== String(value) ? rawJSON(source) : value,
  );
}
