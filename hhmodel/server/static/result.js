// A finished job: the chosen model with its figures and downloads.
import { call, json, text } from "./api.js";
import { $, button, drawLegend, element, joined, percent, reporting } from "./dom.js";
import { drawChoices, drawFindings } from "./findings.js";
import { drawConfidence } from "./hits.js";
import { shortId } from "./recent.js";
import { COLOURINGS, isIn, residuesOf } from "./residues.js";
import { drawStrip, mark, place } from "./strip.js";
import { clearViewer, colourModel, showModel } from "./viewer.js";

const DOWNLOADS = { "model.pdb": "PDB", "model.cif": "mmCIF", "report.json": "Report", "search.hhr": "Search result" };

let residues = [];

const notice = (className, ...content) => element("p", { className }, ...content);
const sentence = (words) => words[0].toUpperCase() + words.slice(1) + ".";

export async function drawResult(job, hits, visit) {
  const ranked = ({ rank, confidence }) => (job.task === "build" ? `${rank}, confidence ${confidence.toFixed(1)}` : rank);
  const names = job.task === "mutate" ? job.options.mutations.split("\n") : job.report.models.map(ranked);
  const choose = () => drawModel(job, Number($("#rank").value), hits, visit);
  $("#ranks").hidden = names.length === 1;
  $("#rank").replaceChildren(...names.map((name, index) => new Option(name, index + 1)));
  $("#rank").onchange = reporting(choose);
  $("#colouring").value = "confidence";
  drawChoices(job);
  await choose();
}

async function drawModel(job, rank, hits, visit) {
  const { id, task, files } = job;
  const address = (file) => `jobs/${id}/${file}?rank=${rank}`;
  const wanted = () => !visit.aborted && Number($("#rank").value) === rank;
  clearViewer();
  const report = task === "mutate" ? await json(address("report.json")) : job.report;
  const model = report.models[task === "mutate" ? 0 : rank - 1];
  // The first release stored no list of residues.
  const columns = files.includes("residues") ? await json(address("residues")) : { ...hits.query, confidence: model.residue_confidence };
  if (!wanted()) return;
  const provenance = task === "build" ? model.provenance : undefined;
  residues = residuesOf(columns, report.query.chains);
  for (const residue of residues) residue.template = provenance?.find((stretch) => isIn(residue, stretch))?.template;
  $("#colouring [value=template]").disabled = !provenance;
  recolour();
  if (hits) drawConfidence(residues);
  const warning = (words, index) =>
    report.unreliable && !index ? notice("notice bad", `Unreliable model: ${words}.`) : notice("notice", sentence(words));
  $("#warnings").replaceChildren(...report.warnings.map(warning));
  $("#notes").replaceChildren(...report.notes.map((note) => notice("hint", note)));
  const figures = task === "build" ? buildFigures(report, model, hits.query) : editFigures(model.changes);
  const figure = ([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value));
  $("#figures").replaceChildren(...Object.entries(figures).map(figure));
  if (task === "build") $("#warnings").append(...gapNotices(report, hits.query));
  drawFindings(model, columns.summary);
  const download = ([file, label]) => button(label, reporting(() => save(address(file), fileName(job, rank, file))));
  $("#downloads").replaceChildren(...Object.entries(DOWNLOADS).filter(([file]) => files.includes(file)).map(download));
  $("#result").hidden = false;
  showModel(await text(address("model.cif")), wanted);
}

// An .hhr shows only the aligned part of its query, so a model may lack residues that nobody asked to leave out.
const lacking = ({ sequence, whole_length = sequence.length }) => whole_length - sequence.length;

function buildFigures({ query: { length }, coverage, templates }, model, query) {
  const [known, whole] = [Math.min(query.sequence.length, length), query.whole_length];
  const counts = lacking(query)
    ? { residues: `${known} of ${whole}`, "of the whole query has a template": percent((coverage * known) / whole) }
    : { residues: length, "covered by templates": percent(coverage) };
  return { "confidence, of 100": Math.round(model.confidence), ...counts, "templates used": templates.length };
}

function editFigures({ strain }) {
  const fresh = residues.filter(({ confidence }) => confidence !== null);
  const mean = fresh.reduce((sum, { confidence }) => sum + confidence / fresh.length, 0);
  const confidence = fresh.length ? { "their confidence, of 100": Math.round(mean) } : {};
  return { "residues built": fresh.length, ...confidence, "residues in all": residues.length, "strain, as summed overlap": `${strain.toFixed(1)} Å` };
}

function gapNotices(report, query) {
  const gaps = joined(report.unreliable_stretches.map((stretch) => place(stretch)));
  const partial =
    `The model lacks ${lacking(query)} of the query's ${query.whole_length} residues, since the search result does not show them. ` +
    'Choose "Edit and run again", and add the "Full sequence" under Options.';
  return [
    lacking(query) ? notice("notice", partial) : "",
    gaps.length ? notice("notice", "No probable template covers ", ...gaps, ". Do not rely on these residues.") : "",
  ];
}

function recolour() {
  const { colour, legend } = COLOURINGS[$("#colouring").value](residues);
  drawLegend($("#legend"), legend);
  drawStrip(residues, colour);
  colourModel(residues, colour);
}

// As in 1ldn_A_8562b7_model2.pdb or lysozyme_A_V66K_8562b7_model.pdb
function fileName({ id, title, task, report }, rank, file) {
  const about = task === "mutate" ? `${title} ${$("#rank").selectedOptions[0].text}` : title;
  const ranked = report.models.length > 1 ? file.replace("model", `model${rank}`) : file;
  return [...(about.match(/[\p{L}\d-]+/gu) ?? []).slice(0, 12), shortId(id), ranked].join("_");
}

// A plain link could not carry the token.
async function save(path, name) {
  const href = URL.createObjectURL(await call(path));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

$("#colouring").onchange = recolour;
$("#viewer").addEventListener("pick", ({ detail }) => mark(detail));
