// A message must not overtake what the person did just before it: a change of mode, or a file that is still being read.

const underWay = new Map<string, Promise<boolean>>();

/** Holds a block's next message until a step is over. The step reports its own failure, and then gives nothing. */
export function beforeSending<T>(blockId: string, step: Promise<T>): Promise<T> {
  const all = Promise.all([underWay.get(blockId) ?? true, step]).then((outcomes) => outcomes.every(Boolean));
  underWay.set(blockId, all);
  void all.then(() => underWay.get(blockId) === all && underWay.delete(blockId));
  return step;
}

/** Whether the steps that are under way all succeed. Undefined if there is none. */
export function preparationsOf(blockId: string): Promise<boolean> | undefined {
  return underWay.get(blockId);
}
