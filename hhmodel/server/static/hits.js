// The hits as bars along the query, each with its alignment and a box to tick.
import { $, $$, colourOf, counted, drawLegend, element, hint, percent } from "./dom.js";
import { COLOURINGS, residuesOf } from "./residues.js";

const PROBABILITY = [
  [95, "#c62f2f", "over 95%"],
  [80, "#b85c00", "80–95%"],
  [50, "#2b7d45", "50–80%"],
  [20, "#2a6fbd", "20–50%"],
  [0, "#5b6778", "under 20%"],
];
const FIRST_ROWS = 25;
const COLUMNS = 30; // of one block of an alignment, which then fits a phone

let query = []; // its residues. Bars are laid out by position, since numbers may jump or start again.
let touched = false; // whether the ticks are the user's, rather than the job's own choice

export const ticked = () => $$("#hits tbody input:checked").map((box) => Number(box.value));

export function clearHits() {
  $("#hits").hidden = true;
  touched = false;
}

export function drawHits(found, { report, options }) {
  query = residuesOf(found.query, report?.query.chains);
  const key = ({ number, name }) => (options.complex ? `${number} ${name}` : number); // each chain numbers its own hits
  const weights = new Map(report?.templates.map((template) => [key(template), template.weight]));
  const reasons = new Map(report?.skipped.map((hit) => [key(hit), hit.reason]));
  const ticks = new Set(touched ? ticked() : weights.keys());
  const rows = found.hits.map((hit) => {
    const row = hitRow(hit, ticks.has(key(hit)), weights.get(key(hit)), reasons.get(key(hit)));
    row.hidden = hit.number > FIRST_ROWS && !weights.has(key(hit)) && !ticks.has(key(hit));
    return row;
  });
  $("#hits tbody").replaceChildren(...rows);
  $("#more").hidden = !rows.some((row) => row.hidden);
  $("#more").textContent = `Show all ${rows.length} hits`;
  $("#more").onclick = () => {
    for (const row of rows) row.hidden = false;
    $("#more").hidden = true;
  };
  drawRuler();
  drawLegend($("#probability-legend"), PROBABILITY);
  $("#probability").hidden = found.hits.every((hit) => hit.probability === null);
  $("#confidence-row").hidden = true;
  $("#hits").classList.toggle("fixed", Boolean(options.complex));
  $("#hits").hidden = false;
  countTicks();
}

// A model's confidence above the bars
export function drawConfidence(residues) {
  const byLabel = new Map(residues.map((residue) => [residue.label, residue]));
  const { colour } = COLOURINGS.confidence(residues);
  const cell = ({ label }, place) =>
    byLabel.has(label) ? element("span", { style: { ...span(place, 1), background: colour(byLabel.get(label)) } }) : "";
  $("#confidence").replaceChildren(...query.map(cell));
  $("#confidence-row").hidden = false;
}

const span = (start, length) => ({ left: `${(100 * start) / query.length}%`, width: `${(100 * length) / query.length}%` });
const named = (residue) => (query[0].chain === query.at(-1).chain ? residue.number : residue.label);
const letters = (row) => row.replaceAll("-", "").length;

function drawRuler() {
  const step = [5, 10, 20, 50, 100, 200, 500, 1000, 5000].find((candidate) => query.length / candidate <= 7);
  const starts = query.flatMap(({ chain }, place) => (chain === query[place - 1]?.chain ? [] : [place]));
  const isClear = (place) => [...starts, query.length].every((start) => Math.abs(place - start) > 0.1 * query.length);
  const places = [...starts, ...query.flatMap(({ number }, place) => (number % step === 0 && isClear(place) ? [place] : []))];
  $("#ruler").replaceChildren(...places.map((place) => element("span", { style: { left: span(place, 1).left } }, named(query[place]))));
}

function hitRow(hit, checked, weight, reason) {
  const start = hit.start ?? query.findIndex(({ number }) => number === hit.first); // the first release stored no start
  const length = letters(hit.query_row);
  const cell = (className, ...content) => element("td", { className }, ...content);
  let alignment;
  const toggle = () => {
    alignment ??= alignmentRow(hit, start, reason);
    alignment.isConnected ? alignment.remove() : row.after(alignment);
    name.ariaExpanded = alignment.isConnected;
  };
  const name = element("button", { onclick: toggle, ariaExpanded: false }, hit.name);
  const background = hit.probability === null ? "var(--accent)" : colourOf(PROBABILITY, hit.probability);
  const title = `${named(query[start])}–${named(query[start + length - 1])} ${hit.description}`;
  const bar = element("div", { className: "bar", style: { ...span(start, length), background }, title, onclick: toggle }, title);
  const lack = hit.has_coordinates === false ? "no coordinates" : reason && "skipped";
  const box = element("input", { type: "checkbox", value: hit.number, checked, onchange: touch, ariaLabel: `Use ${hit.name}` });
  const mark = hit.excluded ? "left out" : lack;
  const row = element(
    "tr",
    { className: mark ? "unused" : "" },
    cell("", lack ? "" : box),
    cell("number wide", hit.number),
    cell("", name),
    cell("along", element("div", { className: "track" }, bar)),
    cell("number", hit.probability?.toFixed(1) ?? ""),
    cell("number wide", hit.evalue?.toExponential(1) ?? ""),
    cell("number", percent(hit.identity)),
    cell("number", mark ? hint(mark) : (weight?.toFixed(2) ?? "")),
  );
  return row;
}

// The alignment in blocks. A new one starts wherever the query's numbers jump, so each block's number holds for all of it.
function blocksOf(hit, start) {
  const blocks = [];
  let [place, number] = [start, hit.template_first];
  [...hit.query_row].forEach((letter, column) => {
    const [residue, before, other] = [query[place], query[place - 1], hit.template_row[column]];
    const jumps = letter !== "-" && (residue.chain !== before?.chain || residue.number !== before.number + 1);
    if (!column || jumps || blocks.at(-1).upper.length === COLUMNS) blocks.push({ residue, number, upper: "", marks: "", lower: "" });
    const block = blocks.at(-1);
    block.upper += letter;
    block.marks += letter === other ? "|" : " ";
    block.lower += other;
    place += letter !== "-";
    number += other !== "-";
  });
  return blocks;
}

function alignmentRow(hit, start, reason) {
  const line = (label, row) => `${String(label).padStart(6)} ${row.padEnd(COLUMNS)}`;
  const draw = ({ residue, number, upper, marks, lower }) =>
    element("pre", {}, [line(named(residue), upper), line("", marks), line(number, lower)].join("\n"));
  const about = element("p", {}, `${hit.name} ${hit.description} `, hint("The query is above, and the template below."));
  const skipped = reason ? element("p", { className: "notice" }, `Skipped: ${reason}`) : "";
  const blocks = element("div", {}, ...blocksOf(hit, start).map(draw));
  return element("tr", {}, element("td", { className: "alignment", colSpan: 8 }, about, skipped, blocks));
}

function countTicks() {
  $("#rebuild").disabled = ticked().length === 0;
  $("#rebuild").textContent = `Rebuild from ${counted(ticked().length, "template")}`;
}

function touch() {
  touched = true;
  countTicks();
}

$("#untick").onclick = () => {
  for (const box of $$("#hits tbody input")) box.checked = false;
  touch();
};
