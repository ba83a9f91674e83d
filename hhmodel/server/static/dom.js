// Text reaches the page only as text nodes, so nothing from an upload can become markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, { style = {}, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

// A scale is a list of [lowest value, colour, label], from the top down.
export const colourOf = (scale, value) => scale.find(([lowest]) => value >= lowest)[1];

export function drawLegend(list, title, scale) {
  const entries = scale.map(([, background, label]) => element("li", {}, element("i", { style: { background } }), label));
  list.replaceChildren(element("li", { className: "hint" }, title), ...entries);
}
