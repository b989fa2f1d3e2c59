import { type Signal, signal } from "@preact/signals";

/** "browser" outlasts the tab, and every tab shares it. "tab" outlasts only a reload. */
type Place = "browser" | "tab";

const storageOf = (place: Place) => (place === "tab" ? sessionStorage : localStorage);

// Two servers behind one proxy share an origin, and so their storage.
export const fullKey = (key: string) => `belay:${location.pathname}:${key}`;

export function load<T>(key: string, place: Place = "browser"): T | undefined {
  try {
    return JSON.parse(storageOf(place).getItem(fullKey(key)) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Stores a value, or removes it if it is undefined. Returns false if storage is full or forbidden. */
export function save(key: string, value: unknown, place: Place = "browser"): boolean {
  try {
    storageOf(place).removeItem(fullKey(key));
    if (value !== undefined) storageOf(place).setItem(fullKey(key), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** The stored keys that begin with a prefix, in order. */
export function keysUnder(prefix: string, place: Place = "browser"): string[] {
  try {
    const found = Object.keys(storageOf(place)).filter((key) => key.startsWith(fullKey(prefix)));
    return found.map((key) => key.slice(fullKey("").length)).sort();
  } catch {
    return [];
  }
}

export function clearStorage(): void {
  for (const place of ["browser", "tab"] as const) {
    for (const key of keysUnder("", place)) save(key, undefined, place);
  }
}

/** A signal that lasts across reloads. */
export function stored<T>(key: string, initial: T, place: Place = "browser"): Signal<T> {
  const value = signal(load<T>(key, place) ?? initial);
  value.subscribe((current) => save(key, current === initial ? undefined : current, place));
  return value;
}
