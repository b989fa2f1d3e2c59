/** The items whose text holds every word of the query, those where it comes earliest first. */
export function matching<T>(items: readonly T[], query: string, textOf: (item: T) => string): T[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return items
    .map((item) => {
      const text = textOf(item).toLowerCase();
      return { item, places: words.map((word) => text.indexOf(word)) };
    })
    .filter(({ places }) => !places.includes(-1))
    .sort((a, b) => (a.places[0] ?? 0) - (b.places[0] ?? 0))
    .map(({ item }) => item);
}
