// The form, and the job that the address names. The id follows the #, so it is in no log and no Referer.
import { Refusal, call, json, text } from "./api.js";
import { $, element, percent } from "./dom.js";
import { drawHits, ticked } from "./hits.js";
import { showModel } from "./viewer.js";

const STAGES = {
  queued: "Waiting",
  searching: "Searching",
  reading: "Reading hits",
  selecting: "Choosing templates",
  restraining: "Predicting distances",
  building: "Building atoms",
};
const POLL_MS = 500;

const currentId = () => location.hash.match(/^#job=([0-9a-f]{32})$/)?.[1];
const recentJobs = () => JSON.parse(localStorage.getItem("jobs") ?? "[]");
const forget = (id) => localStorage.setItem("jobs", JSON.stringify(recentJobs().filter((job) => job.id !== id)));
const date = (when) => new Date(when).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
let visit = 0; // counts changes of view, so that a loop that follows a job knows when to stop

function show(view) {
  for (const name of ["login", "start", "job"]) $(`#${name}`).hidden = name !== view;
}

function say(message) {
  $("#error").hidden = !message;
  $("#error").textContent = message;
}

// Wraps an event handler: what goes wrong is shown at the top of the page.
const reporting = (action) => async (event) => {
  event?.preventDefault();
  say("");
  try {
    await action();
  } catch (error) {
    if (error.status === 401) show("login");
    if (error.status === 401 && !localStorage.getItem("token")) return;
    say(error.status === 401 ? "That token was not accepted." : error.message);
    scrollTo(0, 0);
  }
};

const route = reporting(async () => {
  visit += 1;
  show(null);
  await (currentId() ? follow(currentId()) : showForm());
});

async function showForm() {
  const { search, limits } = await json("settings");
  document.title = "hhmodel";
  $("#accepted").textContent = search
    ? "Paste a protein sequence, an HHsearch or HHpred result (.hhr), or a PIR or FASTA alignment with templates."
    : "Paste an HHsearch or HHpred result (.hhr), or a PIR or FASTA alignment with templates. " +
      "This server has no database in which to search for a bare sequence.";
  $("#msa").hidden = !search;
  $("#form").elements.models.max = limits.models;
  $("#limits").textContent = `Up to ${limits.residues} residues and ${limits.upload_mb} MB. Kept for ${limits.keep_days} days.`;
  const jobs = recentJobs().filter((job) => Date.now() - new Date(job.created) < limits.keep_days * 86400e3);
  const link = (job) => element("a", { href: `#job=${job.id}` }, job.name);
  const entry = (job) => element("li", {}, link(job), element("span", { className: "hint" }, date(job.created)));
  $("#recent").hidden = jobs.length === 0;
  $("#recent ul").replaceChildren(...jobs.map(entry));
  show("start");
}

async function submit() {
  const form = new FormData();
  for (const [name, value] of new FormData($("#form"))) {
    if (value instanceof File ? value.name : value) form.append(name, value);
  }
  const [file] = $("#upload").files;
  if (!file && !$("#pasted").value.trim()) throw new Error("Paste an input or choose a file.");
  form.append("input", file ?? new File([$("#pasted").value], "input"));
  $("#submit").disabled = true;
  try {
    location.hash = `job=${(await json("jobs", "POST", form)).id}`;
  } finally {
    $("#submit").disabled = false;
  }
}

async function follow(id) {
  const thisVisit = visit;
  let hits;
  $("#result").hidden = $("#hits").hidden = true;
  while (thisVisit === visit) {
    try {
      const job = await json(`jobs/${id}`);
      const fresh = !hits && job.files.includes("hits");
      if (fresh) hits = await json(`jobs/${id}/hits`);
      if (thisVisit !== visit) return;
      say("");
      drawStatus(job, hits?.query.name || job.name);
      if (hits && (fresh || job.report)) drawHits(hits, job.report);
      $("#hits").hidden = !hits;
      if (job.report) await drawResult(job);
      if (job.expires) return;
    } catch (error) {
      if (error.status === 404) forget(id);
      if (error instanceof Refusal && error.status < 500) throw error;
      say("The server does not answer. Your job is safe, and this page keeps trying.");
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

function drawStatus(job, name) {
  const ended = Boolean(job.expires);
  const names = Object.keys(STAGES).filter((stage) => stage !== "searching" || job.search);
  const now = Math.max(names.indexOf(job.stage), 0);
  const step = (stage, place) => element("li", { className: place < now ? "past" : place === now ? "now" : "" }, STAGES[stage]);
  document.title = `${name}: ${job.status} · hhmodel`;
  $("#title").textContent = name;
  $("#status").className = `badge ${job.status}`;
  $("#status").textContent = job.ahead ? `queued behind ${job.ahead}` : job.status;
  $("#stages").replaceChildren(...names.map(step));
  $("#stages").hidden = $("#cancel").hidden = ended;
  $("#failure").hidden = !job.error;
  $("#failure").textContent = job.error;
  $("#kept").textContent = ended ? `This link works until ${date(job.expires)}:` : "You can close this page and come back:";
  $("#link").textContent = $("#link").href = location.href;
  const others = recentJobs().filter((other) => other.id !== job.id);
  localStorage.setItem("jobs", JSON.stringify([{ id: job.id, name, created: job.created }, ...others].slice(0, 20)));
  show("job");
}

async function drawResult({ id, report, files }) {
  const figures = {
    "confidence, of 100": Math.round(report.models[0].confidence),
    residues: report.query.length,
    "covered by templates": percent(report.coverage),
    "templates used": report.templates.length,
  };
  const figure = ([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value));
  const notice = (className) => (message) => element("p", { className }, message);
  const gaps = report.unreliable_stretches.map(({ chain, first, last }) => `${chain} ${first}–${last}`).join(", ");
  $("#figures").replaceChildren(...Object.entries(figures).map(figure));
  $("#warnings").replaceChildren(
    ...report.warnings.map((warning) => `Unreliable model: ${warning}.`).map(notice("notice bad")),
    ...(gaps ? [`No probable template covers ${gaps}. Do not rely on these residues.`] : []).map(notice("notice")),
  );
  $("#notes").replaceChildren(...report.notes.map(notice("hint")));

  const rank = (model) => element("option", { value: model.rank }, `${model.rank}, confidence ${model.confidence.toFixed(1)}`);
  const address = (file) => `jobs/${id}/${file}?rank=${$("#rank").value}`;
  const view = async () => showModel(await text(address("model.pdb")));
  $("#ranks").hidden = report.models.length === 1;
  $("#rank").replaceChildren(...report.models.map(rank));
  $("#rank").onchange = reporting(view);

  const labels = { "model.pdb": "PDB", "model.cif": "ModelCIF", "report.json": "Report", "search.hhr": "Search result" };
  const button = ([file, label]) => element("button", { onclick: reporting(() => download(address(file), file)) }, label);
  $("#downloads").replaceChildren(...Object.entries(labels).filter(([file]) => files.includes(file)).map(button));
  $("#result").hidden = false;
  await view();
}

// A plain link could not carry the token.
async function download(path, name) {
  const href = URL.createObjectURL(await (await call(path)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

$("#form").onsubmit = reporting(submit);
$("#pasted").oninput = () => ($("#upload").value = "");
$("#upload").onchange = () => ($("#pasted").value = "");
$("#example").onclick = reporting(async () => {
  $("#pasted").value = await text("example");
  $("#upload").value = "";
});
$("#login").onsubmit = (event) => {
  localStorage.setItem("token", $("#token").value.trim());
  route(event);
};
$("#cancel").onclick = reporting(() => call(`jobs/${currentId()}/cancel`, "POST"));
$("#delete").onclick = reporting(async () => {
  if (!confirm("Delete this job and its files from the server?")) return;
  await call(`jobs/${currentId()}`, "DELETE");
  forget(currentId());
  location.hash = "";
});
$("#rebuild").onclick = reporting(async () => {
  const { id } = await json(`jobs/${currentId()}/rebuild`, "POST", new URLSearchParams({ hits: ticked() }));
  location.hash = `job=${id}`;
  scrollTo(0, 0);
});
addEventListener("hashchange", route);
route();
