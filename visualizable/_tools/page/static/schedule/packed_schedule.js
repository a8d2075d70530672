/** The types of a schedule's data, as `schedule_data.py` and `run_data.py` pack it. */

/** @import { OpAttributes } from "../model/packed.js" */

/**
 * @typedef {object} Schedule All `sources` are positions of ops in the graph as written.
 * @property {string[]} notes
 * @property {GrapplerPass[]} passes
 * @property {RunStep[]} steps
 * @property {Record<number, number>} times Seconds, by op.
 * @property {Record<number, number>} held Bytes at the peak, by op.
 * @property {Total[]} lines
 * @property {Total[]} functions
 * @property {Total[]} holders Their `seconds` count bytes.
 * @property {string[]} watched What a profile of the program's own steps says.
 * @property {Xla | null} xla
 *
 * @typedef {object} RunStep
 * @property {string} name
 * @property {string} type
 * @property {number} time
 * @property {number | null} bytes
 * @property {number} calls
 * @property {number[]} sources
 *
 * @typedef {{label: string, code: string, seconds: number, op: number}} Total
 */

/**
 * @typedef {{name: string, round: number, tally: string, changes: PassChange[]}} Pass
 * @typedef {{kind: string, type: string, sources: number[], results: string[]}} PassChange
 *
 * @typedef {Pass & StageDelta} GrapplerPass
 *
 * @typedef {object} StageDelta
 * @property {Record<string, StageNode>} nodes Only those that differ from the stage before.
 * @property {string[]} gone
 * @property {string[]} fused
 *
 * @typedef {object} StageNode
 * @property {string} type
 * @property {number | null} like The op that it takes all else from.
 * @property {number[]} sources
 * @property {[node: string, port: number][]} inputs
 * @property {string[]} controls
 * @property {OpAttributes} [attributes] If it is like no op of its own type.
 */

/**
 * @typedef {object} Xla
 * @property {Pass[]} passes
 * @property {XlaFusion[]} fusions
 * @property {{name: string, text: string, sources: number[]}[]} order
 * @property {string} before The HLO before optimisation.
 * @property {string} after
 *
 * @typedef {object} XlaFusion
 * @property {string} name
 * @property {string} type
 * @property {number[]} sources
 * @property {number[]} members The ops that are drawn in its frame.
 * @property {string | null} loops
 * @property {string | null} instructions
 */
