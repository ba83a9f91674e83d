// Shows the form, or the job that the address names. The id follows the #, so it is in no log and no Referer.
import { $, reporting, show } from "./dom.js";
import { clearForm, showForm } from "./form.js";
import { followJob } from "./job.js";

let visit; // of the present view. It is aborted with the next, so that late replies are dropped.

const route = reporting(async () => {
  visit?.abort();
  visit = new AbortController();
  show(null);
  const id = location.hash.match(/^#job=([0-9a-f]{32})(?![0-9a-f])/)?.[1];
  if (id) return followJob(id, visit.signal);
  if (location.hash) throw new Error("This link is cut short or altered. A job's link ends in #job= and 32 letters and digits.");
  await showForm(visit.signal);
});

$("#login").onsubmit = (event) => {
  localStorage.setItem("token", $("#token").value.trim());
  route(event);
};
$("#new").onclick = () => (clearForm(), location.hash || route());
addEventListener("hashchange", route);
route();
