// The benchmark's results as Markdown.

import { median } from "./measure.js";

/**
 * @typedef {object} Row
 * @property {string} work
 * @property {string} unit Less is better in every unit.
 * @property {number} target The least ratio of the peer's figure to Reeve's.
 * @property {number[]} reeve A figure for each run.
 * @property {number[]} peer
 */

/**
 * A row whose target is a figure of its own.
 * @typedef {{ work: string, unit: string, most: number, reeve: number[], peer?: number[] }} Bound
 */

export const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;

/**
 * The median, then the range.
 * @param {number[]} values
 * @param {string} unit
 */
export function figure(values, unit) {
  const range = values.length > 1 ? ` (${number(Math.min(...values))}-${number(Math.max(...values))})` : "";
  return `${number(median(values))} ${unit}${range}`;
}

/** @param {Row[]} rows */
export function table(rows) {
  const header = ["Work", "Reeve", "Peer", "Peer / Reeve", "Target", "Met"];
  const body = rows.map(({ work, unit, target, reeve, peer }) => {
    const ratio = median(peer) / median(reeve);
    return [
      work,
      figure(reeve, unit),
      figure(peer, unit),
      `${number(ratio)}x`,
      `${target}x`,
      ratio >= target ? "yes" : "**no**",
    ];
  });
  return markdown(header, body);
}

/** @param {Bound[]} bounds */
export function boundsTable(bounds) {
  const body = bounds.map(({ work, unit, most, reeve, peer }) => [
    work,
    figure(reeve, unit),
    peer ? figure(peer, unit) : "",
    `under ${most} ${unit}`,
    median(reeve) < most ? "yes" : "**no**",
  ]);
  return markdown(["Work", "Reeve", "Peer", "Target", "Met"], body);
}

/** @param {string[]} header @param {string[][]} body */
export function markdown(header, body) {
  return [header, header.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
