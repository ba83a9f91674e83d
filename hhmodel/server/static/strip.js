// One chain's sequence below the viewer, with its weak stretches as text. Picking residues in one shows them in the other.
import { $, button, element, joined } from "./dom.js";
import { inWords, isIn, stretchesOf } from "./residues.js";
import { focusOn, highlight } from "./viewer.js";

const BLOCK = 10;
const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -BLOCK, ArrowDown: BLOCK };

let all = []; // the model's residues
let shown = []; // those of the chain in view
let cells = []; // their letters
let cursor = -1;
let colour;

const alone = ({ chain, number }) => ({ chain, first: number, last: number });

// A button that names a stretch, a residue or a ligand, and shows it
export const place = (stretch, label = inWords(stretch)) =>
  button(label, () => (pick(stretch), $("#stage").scrollIntoView({ block: "nearest" })), "link");

export function drawStrip(residues, colouring) {
  const before = $("#chain").value;
  const chains = [...new Set(residues.map(({ chain }) => chain))];
  [all, colour] = [residues, colouring];
  $("#chain").replaceChildren(...chains.map((chain) => new Option(`Chain ${chain}`, chain, false, chain === before)));
  $("#chain").hidden = chains.length === 1;
  drawChain();
}

function drawChain() {
  shown = all.filter(({ chain }) => chain === $("#chain").value);
  cursor = -1;
  cells = shown.map((residue) =>
    element(
      "span",
      {
        style: { borderColor: colour(residue) },
        onclick: () => pick(alone(residue)),
        onmousemove: () => (describe(residue), highlight(alone(residue))), // a mouse at rest must not overrule the keys
      },
      residue.letter,
    ),
  );
  const blocks = [];
  for (let start = 0; start < shown.length; start += BLOCK) {
    blocks.push(element("div", {}, element("small", {}, shown[start].label.split(" ")[1]), ...cells.slice(start, start + BLOCK)));
  }
  $("#strip").replaceChildren(...blocks);
  $("#residue").textContent = "Pick a residue here or in the model.";
  const band = (title, low, high) => {
    const stretches = stretchesOf(shown, ({ confidence }) => confidence !== null && low <= confidence && confidence < high);
    return element("p", {}, `${title}: `, ...(stretches.length ? joined(stretches.map((each) => place(each))) : ["none"]));
  };
  $("#weak").replaceChildren(band("Confidence under 50", 0, 50), band("From 50 to 70", 50, 70));
}

function describe({ label, letter, confidence, template }) {
  const facts = [confidence === null ? "as given" : `confidence ${Math.round(confidence)}`, template && `follows ${template}`];
  $("#residue").textContent = [`${label} ${letter}`, ...facts.filter(Boolean)].join(", ");
}

export function mark(stretch) {
  if (stretch.chain !== $("#chain").value && all.some((residue) => isIn(residue, stretch))) {
    $("#chain").value = stretch.chain;
    drawChain();
  }
  const inside = shown.map((residue) => isIn(residue, stretch));
  cells.forEach((cell, index) => cell.classList.toggle("picked", inside[index]));
  cursor = inside.indexOf(true);
  if (cursor >= 0 && stretch.first === stretch.last) describe(shown[cursor]);
  else $("#residue").textContent = inWords(stretch);
  if (cursor >= 0) $("#strip").scrollTop = cells[cursor].offsetTop - $("#strip").clientHeight / 2;
}

function pick(stretch) {
  mark(stretch);
  focusOn(stretch);
}

$("#chain").onchange = drawChain;
$("#strip").onmouseleave = () => highlight(null);
$("#strip").onkeydown = (event) => {
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  // Residues that differ only in their insertion code are picked together, so the cursor keeps its own place.
  const next = Math.min(Math.max(cursor < 0 ? 0 : cursor + STEPS[event.key], 0), shown.length - 1);
  pick(alone(shown[next]));
  describe(shown[(cursor = next)]);
};
