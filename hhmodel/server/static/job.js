// One job: its stages while it runs, and what can be done with it.
import { Refusal, call, json } from "./api.js";
import { $, $$, date, element, reporting, say, show } from "./dom.js";
import { editJob } from "./form.js";
import { clearHits, drawHits, ticked } from "./hits.js";
import { forget, remember, shortId } from "./recent.js";
import { drawResult } from "./result.js";

const STAGES = {
  queued: "Waiting",
  searching: "Searching",
  reading: "Reading the input",
  selecting: "Choosing templates",
  restraining: "Predicting distances",
  building: "Building atoms",
};
const POLL_MS = 500;

let job; // as last fetched
let reached; // the latest of STAGES that it was seen in

export async function followJob(id, visit) {
  let hits;
  reached = "queued";
  $("#result").hidden = true;
  clearHits();
  for (let silent = false; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    visit.throwIfAborted();
    try {
      const state = await json(`jobs/${id}`);
      const fresh = !hits && state.files.includes("hits");
      if (fresh) hits = await json(`jobs/${id}/hits`);
      visit.throwIfAborted();
      job = { ...state, title: state.title === state.name ? hits?.query.name || state.name : state.title };
      if (silent) say("");
      silent = false;
      drawStatus();
      if (hits && (fresh || job.report)) drawHits(hits, job);
      if (job.report) await drawResult(job, hits, visit);
      if (job.expires) return;
    } catch (error) {
      visit.throwIfAborted();
      if (error.status === 404) forget(id);
      if (!(error instanceof Refusal) || (error.status > 0 && error.status < 500)) throw error;
      say("The server does not answer. Your job is safe, and this page keeps trying.");
      silent = true;
    }
  }
}

function drawStatus() {
  const ended = Boolean(job.expires);
  const names = Object.keys(STAGES).filter((stage) => ({ searching: job.search, selecting: job.task === "build" })[stage] ?? true);
  if (names.includes(job.stage)) reached = job.stage;
  const now = names.indexOf(reached);
  const step = (stage, place) => element("li", { className: place < now ? "past" : place === now ? "now" : "" }, element("span", {}, STAGES[stage]));
  document.title = `${job.title}: ${job.status} · hhmodel`;
  $("#title").textContent = job.title;
  $("#status").className = `badge ${job.status}`;
  $("#status").textContent = job.ahead ? `queued behind ${job.ahead}` : job.status;
  $("#stages").replaceChildren(...names.map(step));
  $("#stages").hidden = $("#cancel").hidden = ended;
  $("#edit").hidden = !ended;
  $("#edit").textContent = job.report ? "Edit and run again" : "Edit and try again";
  $("#failure").hidden = !job.error;
  $("#failure").textContent = job.error;
  $("#chosen").textContent = [`Job ${shortId(job.id)}`, ...optionsInWords()].join(" · ");
  $("#parent").hidden = !job.parent;
  $("#parent").href = `#job=${job.parent}`;
  $("#kept").textContent = ended ? `This link works until ${date(job.expires)}:` : "You can close this page and come back:";
  $("#link").textContent = $("#link").href = location.href;
  remember(job);
  show("job");
}

// The options that were set, under the form's own labels
function optionsInWords() {
  return $$("#form [name]").flatMap((control) => {
    const value = job.options[control.name];
    const usual = control.options?.[0].value ?? (control.type === "number" ? control.defaultValue : "");
    if (!value || [usual, "none"].includes(String(value))) return [];
    const label = control.labels[0].firstChild.textContent.trim() || control.labels[0].textContent.trim();
    const option = [...(control.options ?? [])].find((each) => each.value === value);
    return value === true ? label : `${label}: ${option?.text ?? String(value).replaceAll("\n", "; ").replace(/(?<=.{80}).+/, "…")}`;
  });
}

const rebuilding = (changes) =>
  reporting(async () => {
    const { id } = await json(`jobs/${job.id}/rebuild`, { method: "POST", body: new URLSearchParams(changes()) });
    location.hash = `job=${id}`;
    show(null); // now, or a second click could land before the view changes
    scrollTo(0, 0);
  });

$("#rebuild").onclick = rebuilding(() => ({ hits: ticked() }));
$("#change").onsubmit = rebuilding(() => [...new FormData($("#change"))].map(([name, value]) => [name, value.trim() || "none"]));
$("#edit").onclick = reporting(() => editJob(job));
$("#cancel").onclick = reporting(() => call(`jobs/${job.id}/cancel`, { method: "POST" }));
$("#delete").onclick = reporting(async () => {
  const { id } = job;
  if (!confirm("Delete this job and its files from the server?")) return;
  await call(`jobs/${id}`, { method: "DELETE" });
  forget(id);
  location.hash = "";
});
