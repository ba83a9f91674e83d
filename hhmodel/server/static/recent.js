// The jobs that this browser has seen. The server cannot list them, since an id is all that guards a job.
import { json } from "./api.js";
import { $, date, element, hint } from "./dom.js";

const MOST = 200;
const POLL_MS = 2000;

const stored = () => JSON.parse(localStorage.getItem("jobs") ?? "[]");
const store = (jobs) => localStorage.setItem("jobs", JSON.stringify(jobs.slice(0, MOST)));
export const forget = (id) => store(stored().filter((job) => job.id !== id));
export const shortId = (id) => id.slice(0, 6);

export function remember({ id, title, created, status, expires, task, options = {}, parent }) {
  const kind = parent ? `rebuilt from ${shortId(parent)}` : task !== "build" && task;
  const about = [kind, options.hits && `hits ${options.hits}`].filter(Boolean).join(", ");
  const jobs = [{ id, name: title, created, status, expires, about }, ...stored().filter((job) => job.id !== id)];
  store(jobs.sort((one, other) => new Date(other.created) - new Date(one.created)));
}

function row({ id, name, about, status = "", created }) {
  const facts = hint([about, shortId(id), date(created)].filter(Boolean).join(" · "));
  const badge = element("span", { className: `badge ${status}`, hidden: !status }, status);
  return element("li", {}, element("a", { href: `#job=${id}` }, name), badge, facts);
}

async function refresh({ id, name }) {
  try {
    const job = await json(`jobs/${id}`);
    remember({ ...job, title: job.title === job.name ? name : job.title }); // the first release stored no title
  } catch (error) {
    if (error.status === 404) forget(id);
  }
}

// Draws the list, and keeps it current until every job has ended or the visit is over.
export async function followRecent(visit) {
  let drawn;
  while (!visit.aborted) {
    const jobs = stored().filter((job) => !job.expires || new Date(job.expires) > Date.now());
    $("#recent").hidden = jobs.length === 0;
    if (drawn !== JSON.stringify(jobs)) $("#recent ul").replaceChildren(...jobs.map(row));
    const unfinished = jobs.filter((job) => !job.expires);
    if (!unfinished.length) return;
    if (drawn) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    drawn = JSON.stringify(jobs);
    await Promise.all(unfinished.map(refresh));
  }
}
