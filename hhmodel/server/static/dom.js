// Text reaches the page only as text nodes, so nothing from an upload can become markup.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, { style = {}, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

export const button = (label, onclick, className = "") => element("button", { type: "button", onclick, className }, label);
export const hint = (...children) => element("span", { className: "hint" }, ...children);
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;
export const date = (when) => new Date(when).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const joined = (nodes, separator = ", ") => nodes.flatMap((node, place) => (place ? [separator, node] : [node]));

// A scale is a list of [lowest value, colour, label], from the top down.
export const colourOf = (scale, value) => scale.find(([lowest]) => value >= lowest)[1];

export function drawLegend(list, scale) {
  list.replaceChildren(...scale.map(([, background, label]) => element("li", {}, element("i", { style: { background } }), label)));
}

export function show(view) {
  for (const name of ["login", "start", "job"]) $(`#${name}`).hidden = name !== view;
}

// A message at the top of the page, with buttons for what can be done about it
export function say(message, ...buttons) {
  $("#error").hidden = !message;
  $("#error p").textContent = message;
  $("#error .actions").replaceChildren(...buttons);
}

// Wraps an event handler: what goes wrong is said. Its button is off until it ends, so a double click counts once.
export const reporting = (action) => async (event) => {
  const pressed = event?.submitter ?? event?.target.closest?.("button");
  event?.preventDefault();
  say("");
  pressed?.setAttribute("disabled", "");
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.status === 401) show("login");
    if (error.status === 401 && !localStorage.getItem("token")) return;
    say(error.status === 401 ? "That token was not accepted. Enter it without quotes." : error.message, ...(error.buttons ?? []));
    scrollTo(0, 0);
  } finally {
    pressed?.removeAttribute("disabled");
  }
};
