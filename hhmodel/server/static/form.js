// The form. What is typed outlasts a reload, and a job that was sent can be brought back into it.
import { call, json } from "./api.js";
import { $, $$, button, counted, element, percent, reporting, say, show } from "./dom.js";
import { followRecent, remember } from "./recent.js";

const PASTED = "pasted text"; // the name under which the box's content is sent
const SOURCES = {
  wwPDB: "Without any, the wwPDB is searched on this server, and only the ids of the best hits leave it.",
  folder: "This server's own structures are searched as well.",
  database: "This server's database is searched as well.",
};
const ROUTES = { build: "jobs", complete: "complete", mutate: "mutate" };
const LARGEST_BATCH = 100;

const form = $("#form");
const controls = () => [...form.elements].filter((control) => control.name);
const task = () => form.elements.task.value;
let chosen = []; // {list, file, chain}, where the list is the data-list of a file chooser
let limits;

export async function showForm(visit) {
  const settings = await json("settings");
  visit.throwIfAborted();
  limits = settings.limits;
  document.title = "hhmodel";
  $("#source").textContent = SOURCES[settings.source];
  $("#homologs").hidden = settings.source !== "database";
  form.elements.models.max = limits.models;
  $("#most-models").textContent = `To build and rank; at most ${limits.models}`;
  $("#limits").textContent = `Up to ${limits.residues} residues and ${limits.upload_mb} MB. Kept for ${limits.keep_days} days.`;
  show("start");
  followRecent(visit);
}

export function clearForm() {
  form.reset();
  $("#options").open = false;
  chosen = [];
  changed();
}

function fill(values) {
  for (const control of controls()) {
    if (!(control.name in values)) continue;
    if (control.type === "checkbox") control.checked = Boolean(values[control.name]);
    else form.elements[control.name].value = values[control.name];
  }
}

// Shows the fields of the present task with their files, and keeps a draft for this tab.
function changed() {
  for (const part of $$("#form [data-tasks]")) part.hidden = !part.dataset.tasks.includes(task());
  for (const chooser of $$("#form [data-list]")) {
    const rows = chosen.filter(({ list }) => list === chooser.dataset.list).map(fileRow);
    chooser.closest(".files").querySelector("ul").replaceChildren(...rows);
  }
  $("#replaced").hidden = !(filesOf("input").length && $("#pasted").value.trim());
  const value = ({ type, checked, name }) => (type === "checkbox" ? checked : form.elements[name].value);
  try {
    sessionStorage.setItem("draft", JSON.stringify(Object.fromEntries(controls().map((each) => [each.name, value(each)]))));
  } catch {
    sessionStorage.removeItem("draft"); // too large to keep, and an older one would mislead
  }
}

function fileRow(entry) {
  const { name } = entry.file;
  const remove = button("Remove", () => ((chosen = chosen.filter((other) => other !== entry)), changed()), "link");
  const oninput = (event) => (event.stopPropagation(), (entry.chain = event.target.value.trim()));
  const chain = element("input", { value: entry.chain ?? "", placeholder: "any chain", ariaLabel: `Chain of ${name}`, oninput });
  remove.ariaLabel = `Remove ${name}`;
  return element("li", {}, element("span", {}, name), entry.list === "templates" ? chain : "", remove);
}

const filesOf = (list) => chosen.filter((entry) => entry.list === list);

function attach(list, file, chain) {
  const several = $(`[data-list=${list}]`).multiple;
  chosen = [...chosen.filter((entry) => entry.list !== list || (several && entry.file.name !== file.name)), { list, file, chain }];
}

// The files that were chosen in place of the box, or else the box's text
function inputs() {
  const text = $("#pasted").value;
  return filesOf("input").length ? filesOf("input").map(({ file }) => file) : text.trim() ? [new File([text], PASTED)] : [];
}

function request([first, ...partners]) {
  const body = new FormData();
  const isAsked = (control) => !control.closest("[data-tasks][hidden]");
  for (const control of controls().filter(isAsked)) {
    const isSet = control.type === "checkbox" ? control.checked : control.value.trim();
    if (isSet && !["task", "pasted"].includes(control.name)) body.append(control.name, control.value);
  }
  body.append("input", first);
  for (const file of partners) body.append("partners", file);
  for (const { list, file, chain } of chosen.filter(({ list }) => ["query", "templates"].includes(list))) {
    if (isAsked($(`[data-list=${list}]`))) body.append(list, file, chain ? `${file.name}:${chain}` : file.name);
  }
  if (task() === "build") body.append("align", "true");
  return body;
}

async function send(files) {
  const body = request(files);
  const megabytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0) / 2 ** 20;
  if (megabytes > limits.upload_mb) {
    throw new Error(`The files hold ${Math.ceil(megabytes)} MB, and this server takes ${limits.upload_mb} MB. Gzip them, or remove some.`);
  }
  const onprogress = ({ loaded, total }) => {
    $("#sending progress").value = loaded / total;
    $("#sending span").textContent = loaded < total ? `Sending: ${percent(loaded / total)}` : "Checking the input";
  };
  onprogress({ loaded: 0, total: 1 });
  $("#sending").hidden = false;
  try {
    const { id } = await json(ROUTES[task()], { method: "POST", body, onprogress });
    remember({ id, title: files[0].name, created: new Date(), status: "queued" });
    return id;
  } finally {
    $("#sending").hidden = true;
  }
}

async function submit() {
  const files = task() === "build" ? inputs() : filesOf("structure").map(({ file }) => file);
  if (!files.length) throw new Error(task() === "build" ? "Paste a sequence, or choose its file." : "Choose the structure's file.");
  try {
    location.hash = `job=${await send(files)}`;
    clearForm();
  } catch (error) {
    error.buttons = error.offers?.map((name) => button(OFFERS[name][0], reporting(OFFERS[name][1])));
    throw error;
  }
}

// Makes a structure that was given as the sequence a file of another field.
function moveInput(list, values) {
  for (const file of inputs()) attach(list, file.name === PASTED ? asStructure(file) : file);
  if (!filesOf("input").length) $("#pasted").value = "";
  chosen = chosen.filter((entry) => entry.list !== "input");
  fill(values);
  changed();
  $(values.task === "build" ? "#pasted" : "#submit").focus();
}

const asStructure = (file) => new File([file], $("#pasted").value.includes("_atom_site.") ? "pasted.cif" : "pasted.pdb");
const submitWith = (values) => () => (fill(values), changed(), submit());

async function submitEach() {
  const [file, ...others] = inputs();
  const records = async () => (await file.text()).match(/^[ \t]*>.*(?:[\r\n]+(?![ \t]*>|[\r\n]).*)*/gm) ?? [];
  const files = others.length ? inputs() : (await records()).map((record) => new File([record], PASTED));
  if (!files.length) throw new Error("Unpack the file first, to make a job of each of its sequences.");
  if (files.length > LARGEST_BATCH) throw new Error(`The page sends at most ${LARGEST_BATCH} jobs at once, and these are ${files.length}.`);
  const refusals = [];
  for (const [place, each] of files.entries()) await send([each]).catch((error) => refusals.push(`No. ${place + 1}: ${error.message}`));
  if (!refusals.length) clearForm();
  dispatchEvent(new HashChangeEvent("hashchange")); // which lists them
  if (refusals.length) throw new Error(`${counted(files.length - refusals.length, "job")} started. ${refusals.join(" ")}`);
}

const OFFERS = {
  template: ["Use it as a template", () => moveInput("templates", { task: "build" })],
  complete: ["Complete it", () => moveInput("structure", { task: "complete" })],
  mutate: ["Mutate it", () => moveInput("structure", { task: "mutate" })],
  complex: ["Build one complex", submitWith({ complex: true })],
  batch: ["Make a job of each", submitEach],
  homologs: ["Search with them as homologs", submitWith({ search: true })],
};

// An example goes into the box if that is empty, and never over what was typed.
async function useExample(input, ...templates) {
  const fetched = async (path) => new File([await call(`../example/${path}`)], path.split("/").at(-1));
  const [file, ...structures] = await Promise.all([input, ...templates.map((name) => `templates/${name}`)].map(fetched));
  chosen = chosen.filter(({ list }) => list !== "input");
  if ($("#pasted").value.trim()) attach("input", file);
  else $("#pasted").value = await file.text();
  for (const structure of structures) attach("templates", structure);
  changed();
}

// Puts all that a job was made from back into the form.
export async function editJob({ id, task, options }) {
  const sent = await json(`jobs/${id}/uploads`);
  const files = await Promise.all(sent.map(async ({ name }, place) => new File([await call(`jobs/${id}/uploads/${place}`)], name)));
  const pasted = files[0].name === PASTED ? await files[0].text() : "";
  const lists = { input: task === "build" ? "input" : "structure", partners: "input" };
  clearForm();
  fill({ ...(task === "build" && { assembly: "none", ligands: "none" }), ...options, task, pasted });
  for (const [place, { field, chain }] of sent.entries()) if (place || !pasted) attach(lists[field] ?? field, files[place], chain);
  $("#options").open = true;
  changed();
  location.hash = "";
}

form.onsubmit = reporting(submit);
form.oninput = ({ target }) => {
  for (const file of target.files ?? []) attach(target.dataset.list, file);
  if (target.files) target.value = ""; // so that the same file can be chosen again
  changed();
};
form.addEventListener(
  "invalid",
  ({ target }) => {
    target.closest("details")?.setAttribute("open", ""); // a browser cannot point at a field that is folded away
    say(`${target.labels[0].firstChild.textContent.trim()}: ${target.validationMessage}`);
  },
  true,
);
$("#example").onclick = reporting(() => useExample("query.fasta", "1ez4_A.pdb.gz", "1a5z_A.pdb.gz"));
$("#example-search").onclick = reporting(() => useExample("query.hhr"));
fill(JSON.parse(sessionStorage.getItem("draft") ?? "{}"));
changed();
