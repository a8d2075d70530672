/** The types of a comparison's data, as the diff's `page_data.py` packs it. */

/**
 * @import { Statement } from "../model/graph.js"
 * @import { PageData } from "../model/packed.js"
 */

/**
 * @typedef {{title: string, reports: DiffReport[]}} ComparisonData
 * @typedef {"before" | "after"} Side
 * @typedef {PageData & {weights: number[]}} SideData
 *
 * @typedef {object} DiffReport
 * @property {string} headline
 * @property {SideData | null} before A checkpoint has no graph.
 * @property {SideData | null} after
 * @property {[before: number, after: number][]} pairs
 * @property {[before: string, after: string][]} files Those whose text both sides have.
 * @property {Finding[]} findings
 * @property {(Finding & {patch: string[]})[]} edits The edited statements that no finding shows.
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
