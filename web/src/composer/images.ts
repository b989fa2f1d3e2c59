import type { Upload } from "../api/types";
import { randomId } from "../lib/browser";
import { load, save } from "../lib/storage";
import { isImageType } from "../transcript/Attachments";

/** A draft's mention of an image. It stays when the image could not be kept, so that the loss can be named. */
export interface ImageRef {
  id: string;
  name: string;
}

// An image may be too large for storage. It then lasts until the page is reloaded.
const inMemory = new Map<string, Upload>();

export function imageOf({ id }: ImageRef): Upload | undefined {
  const image = inMemory.get(id) ?? load<Upload>(`image:${id}`);
  if (image) inMemory.set(id, image);
  return image;
}

export async function keepImage(file: File): Promise<ImageRef> {
  const image = await readImage(file);
  const id = randomId();
  inMemory.set(id, image);
  save(`image:${id}`, image);
  return { id, name: file.name };
}

export function dropImage({ id }: ImageRef): void {
  inMemory.delete(id);
  save(`image:${id}`, undefined);
}

function readImage(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const { name, type } = file;
    if (!isImageType(type)) throw new Error(`${name} is not a PNG, JPEG, GIF or WebP image.`);
    const reader = new FileReader();
    reader.onload = () => resolve({ name, media_type: type, data: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
