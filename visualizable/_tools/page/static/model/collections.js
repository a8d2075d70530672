/** What arrays and maps lack. */

/**
 * Returns a map's value, which is made at the first use of its key.
 *
 * @template K, V
 * @param {{has(key: K): boolean, get(key: K): V, set(key: K, value: V): unknown}} map
 * @param {K} key @param {() => NoInfer<V>} make @returns {V}
 */
export function entryOf(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

/** @template T @param {T[]} items @param {(item: T) => number | undefined} amountOf */
export function sumOf(items, amountOf) {
  return items.reduce((sum, item) => sum + (amountOf(item) ?? 0), 0);
}

/** @template K, V @param {Map<K, V[]>} map @param {K} key */
export const listAt = (map, key) => entryOf(map, key, () => /** @type {V[]} */ ([]));
