// What the report says of a model beyond its figures. A part that an older report lacks is left out.
import { $, button, counted, element, hint, joined, percent } from "./dom.js";
import { place } from "./strip.js";

const LISTED = 8; // residues or clashes of one kind; the report has them all

const line = (...content) => element("li", {}, ...content);
const few = (items, draw, count = items.length) => [...joined(items.slice(0, LISTED).map(draw)), count > LISTED ? ", …" : ""];

// A button for a residue or atom as the report names it: "A 48", "A 48 VAL CG1" or "VAL A 48"
function at(name, label = name) {
  const [, chain, number] = name.match(/(\S*) (-?\d+)[A-Z]?(?: \S+ \S+)?$/) ?? [];
  return number ? place({ chain, first: Number(number), last: Number(number) }, label) : label;
}

function section(id, lines) {
  $(id).hidden = lines.length === 0;
  $(`${id} ul`).replaceChildren(...lines);
}

// `summary` is the server's account of an edit.
export function drawFindings(model, summary = []) {
  const built = model.changes?.built.map(({ chain, first, last }) => place({ chain, first: parseInt(first), last: parseInt(last) }));
  const changed = [...(built ?? []), ...(model.changes?.substituted.map(({ residue }) => at(residue)) ?? [])];
  section("#changes", [...summary.map((words) => line(words)), ...(changed.length ? [line("Show ", ...joined(changed))] : [])]);
  if (model.changes) return ["#validation", "#placement"].forEach((id) => section(id, [])); // they would judge the given atoms too
  section("#validation", [...model.flaws.map((flaw) => line(flaw)), ...(model.validation ? validation(model.validation) : [])]);
  section("#placement", model.groups?.length > 1 ? placement(model) : []);
}

function validation(found) {
  const clash = ({ atoms, distance }) => at(atoms[0], `${atoms.join(" – ")} (${distance.toFixed(1)} Å)`);
  const kind = (noun, items, draw = (name) => at(name), count = items.length, plural = undefined) =>
    line(counted(count, noun, plural), ...(items.length ? [": ", ...few(items, draw, count)] : []));
  return [
    kind("clash", found.worst_clashes, clash, found.clashes, "clashes"),
    kind("Ramachandran outlier", found.ramachandran_outliers),
    kind("cis proline", found.cis_prolines),
    kind("other cis or twisted peptide", [...found.other_cis_peptides, ...found.twisted_peptides]),
    kind("missed restraint", found.missed_template_distances, (pair) => at(pair[0], pair.join(" – ")), found.missed_restraints),
  ];
}

function placement({ groups, interfaces }) {
  const group = ({ group, residues }) => line(`Part ${group}: `, ...few(residues, (stretch) => place(stretch)));
  const contact = ({ groups, confidence }) => line(`Parts ${groups.join(" and ")} meet with confidence ${Math.round(confidence)}`);
  return [...groups.slice(0, LISTED).map(group), ...interfaces.slice(0, LISTED).map(contact)];
}

// The assembly, ligands and state that were built, each with the others that the templates offer
export function drawChoices({ task, options, report }) {
  $("#change").hidden = task !== "build";
  const fields = $("#change").elements;
  const use = (name, value, label = value) => button(label, () => ((fields[name].value = value), fields[name].focus()), "link");
  fields.assembly.value = options.assembly ?? "none";
  fields.ligands.value = options.ligands ?? "none";
  fields.like.value = options.like === "none" ? "" : (options.like ?? "");
  $("#assembly").replaceChildren(...(report.assembly ? assembly(report.assembly, use) : []));
  $("#ligands").replaceChildren(...ligands(report.ligands, report.models[0].ligands, use));
  $("#states").replaceChildren(...(report.states ?? []).flatMap((part) => states(part, use)));
}

function assembly(built, use) {
  if (built.support === null) return [line(element("b", {}, "Assembly unknown"), `: no template's file has one, so the model is ${built.state} as given.`)];
  const after = built.follows.length ? `, after ${built.follows.join(", ")}` : "";
  const other = ({ state, name, support, templates, ask }) =>
    line("Or ", use("assembly", ask, `${name} ${state}`), `: support ${percent(support)} `, hint(...few(templates, String)));
  return [line(element("b", {}, `Built: ${built.name} ${built.state}`), `, support ${percent(built.support)}${after}`), ...built.alternatives.map(other)];
}

function ligands({ placed, left_out } = { placed: [], left_out: [] }, inModel, use) {
  const names = [...new Set(placed.map(({ name }) => name))];
  const asked = [...new Set(inModel)].filter((name) => !names.includes(name));
  const built = ({ name, chain, number, source, confidence, contacts }) =>
    line(
      place({ chain, first: number, last: number }, `${name} ${chain} ${number}`),
      ` from ${source.name}, confidence ${percent(confidence)}`,
      element("details", {}, element("summary", {}, counted(contacts.length, "contact")), ...joined(contacts.map((each) => at(each)))),
    );
  const other = ({ name, source, reason }) => line(use("ligands", [...new Set([...names, name])].join(", "), name), ` of ${source.name}: ${reason}`);
  const others = element("details", {}, element("summary", {}, `${left_out.length} left out`), element("ul", {}, ...left_out.map(other)));
  const rest = asked.length ? line(`From the alignment: ${asked.join(", ")}`) : placed.length ? "" : line("The model has none.");
  return [...placed.map(built), rest, left_out.length ? line(others) : ""];
}

function states({ moving, shift, states }, use) {
  const state = ({ built, like, hits }) =>
    line(...(built ? [element("b", {}, `Built: like ${like}`)] : ["Or ", use("like", like, `like ${like}`)]), " ", hint(...few(hits, String)));
  return [line(`The templates differ by up to ${Math.round(shift)} Å at `, ...few(moving, (stretch) => place(stretch))), ...states.map(state)];
}
