import type { Upload } from "../api/types";
import { randomId } from "../lib/browser";
import { formatBytes } from "../lib/format";
import { load, save } from "../lib/storage";

/** What fits in a message of 32 MiB, once it is in base64. */
const MOST_BYTES = 25_000_000;

/** A draft's mention of a file. It stays when the file could not be kept, so that the loss can be named. */
export interface FileRef {
  id: string;
  name: string;
  bytes?: number;
}

// A file may be too large for storage. It then lasts until the page is reloaded.
const inMemory = new Map<string, Upload>();

// Drafts that browsers already hold have this prefix.
const keyOf = (id: string) => `image:${id}`;

export function fileOf({ id }: FileRef): Upload | undefined {
  const file = inMemory.get(id) ?? load<Upload>(keyOf(id));
  if (file) inMemory.set(id, file);
  return file;
}

/** Reads and keeps each file that fits in a message beside those that it has. */
export function keepFiles(files: File[], beside: FileRef[]): Promise<PromiseSettledResult<FileRef>[]> {
  let room = beside.reduce((left, { bytes = 0 }) => left - bytes, MOST_BYTES);
  return Promise.allSettled(
    files.map(async (file) => {
      const { name, size } = file;
      if (size === 0) throw new Error(`${name} is empty.`);
      if (size > room)
        throw new Error(`${name} has ${formatBytes(size)}, and a message takes ${formatBytes(MOST_BYTES)} in all.`);
      room -= size;
      return keepFile(file);
    }),
  );
}

async function keepFile(file: File): Promise<FileRef> {
  const { name, size: bytes } = file;
  const upload = await readFile(file);
  const id = randomId();
  inMemory.set(id, upload);
  save(keyOf(id), upload);
  return { id, name, bytes };
}

export function dropFile({ id }: FileRef): void {
  inMemory.delete(id);
  save(keyOf(id), undefined);
}

function readFile(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const { name, type } = file;
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ name, media_type: type || undefined, data: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${name} could not be read. It may be a folder.`));
    reader.readAsDataURL(file);
  });
}
