// The hits as bars along the query, each with its alignment and a box to tick.
import { $, colourOf, drawLegend, element, percent } from "./dom.js";
import { CONFIDENCE } from "./viewer.js";

const PROBABILITY = [
  [95, "#c62f2f", "over 95%"],
  [80, "#b85c00", "80–95%"],
  [50, "#2b7d45", "50–80%"],
  [20, "#2a6fbd", "20–50%"],
  [0, "#5b6778", "under 20%"],
];
const FIRST_ROWS = 25;
const COLUMNS = 100; // of one block of an alignment

export const ticked = () => [...document.querySelectorAll("#hits tbody input:checked")].map((box) => box.value);

export function drawHits({ query, hits }, report) {
  const axis = { first: query.numbers[0], last: query.numbers.at(-1) };
  const weights = new Map(report?.templates.map((template) => [template.number, template.weight]));
  const reasons = new Map(report?.skipped.map((hit) => [hit.number, hit.reason]));
  const rows = hits.map((hit, place) => {
    const row = hitRow(hit, axis, weights.get(hit.number), reasons.get(hit.number));
    row.hidden = place >= FIRST_ROWS && !weights.has(hit.number);
    return row;
  });
  $("#hits tbody").replaceChildren(...rows);
  $("#more").hidden = !rows.some((row) => row.hidden);
  $("#more").textContent = `Show all ${hits.length} hits`;
  $("#more").onclick = () => {
    for (const row of rows) row.hidden = false;
    $("#more").hidden = true;
  };
  drawRuler(axis);
  drawLegend($("#probability-legend"), "Probability", PROBABILITY);
  $("#probability-legend").hidden = hits.every((hit) => hit.probability === null);
  $("#confidence-row").hidden = !report;
  if (report) drawConfidence(report, query, axis);
  countTicks();
}

function span(first, last, axis) {
  const share = (residues) => `${(100 * residues) / (axis.last - axis.first + 1)}%`;
  return { left: share(first - axis.first), width: share(last - first + 1) };
}

function drawRuler(axis) {
  const length = axis.last - axis.first + 1;
  const step = [5, 10, 20, 50, 100, 200, 500, 1000, 5000].find((candidate) => length / candidate <= 10);
  const marks = [axis.first];
  for (let at = step * Math.ceil(axis.first / step + 0.5); at < axis.last - 0.04 * length; at += step) marks.push(at);
  $("#ruler").replaceChildren(...marks.map((at) => element("span", { style: { left: span(at, at, axis).left } }, at)));
}

function drawConfidence(report, { sequence, numbers }, axis) {
  const cells = report.models[0].residue_confidence.map((value, index) => {
    const style = { ...span(numbers[index], numbers[index], axis), background: colourOf(CONFIDENCE, value) };
    return element("span", { style, title: `${sequence[index]}${numbers[index]}: ${value}` });
  });
  $("#confidence").replaceChildren(...cells);
}

function hitRow(hit, axis, weight, reason) {
  const number = (value) => element("td", { className: "number" }, value ?? "");
  let alignment;
  const toggle = () => {
    alignment ??= alignmentRow(hit, reason);
    alignment.isConnected ? alignment.remove() : row.after(alignment);
    name.ariaExpanded = alignment.isConnected;
  };
  const name = element("button", { onclick: toggle, ariaExpanded: false }, hit.name);
  const background = hit.probability === null ? "var(--accent)" : colourOf(PROBABILITY, hit.probability);
  const style = { ...span(hit.first, hit.last, axis), background };
  const title = `${hit.first}–${hit.last} ${hit.description}`;
  const bar = element("div", { className: "bar", style, title, onclick: toggle }, title);
  const box = { type: "checkbox", value: hit.number, checked: weight !== undefined, onchange: countTicks };
  const row = element(
    "tr",
    {},
    element("td", {}, element("input", { ...box, ariaLabel: `Use ${hit.name}` })),
    number(hit.number),
    element("td", {}, name),
    element("td", {}, element("div", { className: "track" }, bar)),
    number(hit.probability?.toFixed(1)),
    number(hit.evalue?.toExponential(1)),
    number(percent(hit.identity)),
    number(reason ? element("span", { className: "hint", title: reason }, "skipped") : weight?.toFixed(2)),
  );
  return row;
}

function alignmentRow(hit, reason) {
  const residues = (row) => row.replaceAll("-", "").length;
  const line = (label, row, first, start) => {
    const piece = row.slice(start, start + COLUMNS);
    const from = first + residues(row.slice(0, start));
    return `${label.padEnd(9)}${String(from).padStart(5)} ${piece} ${from + residues(piece) - 1}`;
  };
  const blocks = [];
  for (let start = 0; start < hit.query_row.length; start += COLUMNS) {
    const query = line("Query", hit.query_row, hit.first, start);
    const template = line("Template", hit.template_row, hit.template_first, start);
    const piece = (row) => [...row.slice(start, start + COLUMNS)];
    const others = piece(hit.template_row);
    const identical = piece(hit.query_row).map((letter, column) => (letter === others[column] ? "|" : " "));
    blocks.push([query, " ".repeat(15) + identical.join(""), template].join("\n"));
  }
  const cell = element("td", { className: "alignment", colSpan: 8 }, element("p", {}, `${hit.name} ${hit.description}`));
  if (reason) cell.append(element("p", { className: "notice" }, `Skipped: ${reason}`));
  cell.append(element("pre", {}, blocks.join("\n\n")));
  return element("tr", {}, cell);
}

function countTicks() {
  const count = ticked().length;
  $("#rebuild").disabled = count === 0;
  $("#rebuild").textContent = `Rebuild from ${count} template${count === 1 ? "" : "s"}`;
}

$("#untick").onclick = () => {
  for (const box of document.querySelectorAll("#hits tbody input")) box.checked = false;
  countTicks();
};
