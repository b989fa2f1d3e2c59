import { type Signal, signal } from "@preact/signals";

// Two servers behind one proxy share an origin, and so a localStorage.
const fullKey = (key: string) => `belay:${location.pathname}:${key}`;

export function load<T>(key: string): T | undefined {
  try {
    return JSON.parse(localStorage.getItem(fullKey(key)) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Stores a value, or removes it if it is undefined. Returns false if storage is full or forbidden. */
export function save(key: string, value: unknown): boolean {
  try {
    localStorage.removeItem(fullKey(key));
    if (value !== undefined) localStorage.setItem(fullKey(key), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** A signal that lasts across reloads. */
export function stored<T>(key: string, initial: T): Signal<T> {
  const value = signal(load<T>(key) ?? initial);
  value.subscribe((current) => save(key, current === initial ? undefined : current));
  return value;
}
