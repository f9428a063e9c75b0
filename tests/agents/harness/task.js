// Assertions on a task as `--json` prints it. Each failure shows the whole task, which usually says why.

import assert from "node:assert/strict";

/**
 * Asserts that the task has at least these fields. Lists must match in length and order.
 * @param {any} task
 * @param {object} expected
 */
export function assertTask(task, expected) {
  const message = `Expected ${JSON.stringify(expected)} in ${JSON.stringify(task, null, 2)}`;
  assert.deepEqual(shapedLike(expected, task), expected, message);
}

/**
 * `actual` without the keys that `expected` does not name.
 * @param {any} expected
 * @param {any} actual
 * @returns {unknown}
 */
function shapedLike(expected, actual) {
  if (!(expected instanceof Object && actual instanceof Object)) return actual;
  if (Array.isArray(actual)) return actual.map((item, index) => shapedLike(expected[index], item));
  return Object.fromEntries(Object.keys(expected).map((key) => [key, shapedLike(expected[key], actual[key])]));
}
