/** The types of a comparison's data, as the diff's `page_data.py` packs it. */

/**
 * @import { Statement } from "../model/graph.js"
 * @import { PageData } from "../model/packed.js"
 */

/**
 * @typedef {{title: string, reports: DiffReport[]}} ComparisonData
 * @typedef {"before" | "after"} Side
 *
 * @typedef {object} DiffReport
 * @property {string} headline
 * @property {PageData | null} before A checkpoint has no graph.
 * @property {PageData | null} after
 * @property {[before: number, after: number][]} pairs
 * @property {Finding[]} findings
 * @property {ReportLine[]} consequences
 * @property {[name: string, text: string][]} totals
 * @property {string[]} notes
 *
 * @typedef {object} Finding
 * @property {string} title
 * @property {Statement | null} before
 * @property {Statement | null} after
 * @property {ReportLine[]} items
 *
 * @typedef {{kind: string, text: string, differences: Difference[]}} ReportLine
 *
 * @typedef {object} Difference
 * @property {ChangeKind} kind
 * @property {number | string | null} before An op's position, or the name of what is no op.
 * @property {number | string | null} after
 * @property {string[]} details
 *
 * @typedef {"added" | "removed" | "changed" | "rewired"} ChangeKind
 */
