// Residues as the page handles them, and their colours.
import { colourOf } from "./dom.js";

// The colours of pLDDT, which users know from AlphaFold
export const CONFIDENCE = [
  [90, "#0053d6", "over 90"],
  [70, "#65cbf3", "70–90"],
  [50, "#ffdb13", "50–70"],
  [0, "#ff7d45", "under 50"],
];
export const GREY = "#c3cbd8";
// Okabe and Ito's, which people with any colour vision can tell apart
const DISTINCT = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"];

export const labelOf = (chain, number, insertion = "") => `${chain} ${number}${insertion}`;
export const inWords = ({ chain, first, last }) => (first === last ? `${chain} ${first}` : `${chain} ${first}–${last}`);
export const isIn = (residue, { chain, first, last }) => residue.chain === chain && first <= residue.number && residue.number <= last;

// From the server's columns. The first release stored no chains, so those come from its report's `stretches`.
export function residuesOf({ sequence, chains, numbers, insertions = [], confidence = [] }, stretches = []) {
  return [...sequence].map((letter, place) => {
    const number = numbers[place];
    const chain = chains?.[place] ?? stretches.find(({ last }) => number <= last)?.chain ?? "A";
    return { letter, chain, number, label: labelOf(chain, number, insertions[place]), confidence: confidence[place] ?? null };
  });
}

// The unbroken stretches of one chain's residues that pass a test
export function stretchesOf(residues, test) {
  const stretches = [];
  residues.forEach((residue, place) => {
    if (!test(residue)) return;
    if (place && test(residues[place - 1])) stretches.at(-1).last = residue.number;
    else stretches.push({ chain: residue.chain, first: residue.number, last: residue.number });
  });
  return stretches;
}

// Each way to colour a model gives a function from a residue to its colour, and a legend.
export const COLOURINGS = {
  confidence: (residues) => ({
    colour: ({ confidence }) => (confidence === null ? GREY : colourOf(CONFIDENCE, confidence)),
    legend: residues.some(({ confidence }) => confidence === null) ? [...CONFIDENCE, [0, GREY, "as given"]] : CONFIDENCE,
  }),
  chain: (residues) => byKind(residues, ({ chain }) => `Chain ${chain}`),
  template: (residues) => byKind(residues, ({ template }) => template, "no template"),
};

function byKind(residues, kindOf, none) {
  const kinds = [...new Set(residues.map(kindOf))].filter(Boolean);
  const colour = (kind) => (kind ? DISTINCT[kinds.indexOf(kind) % DISTINCT.length] : GREY);
  const legend = [...kinds.map((kind) => [0, colour(kind), kind]), ...(residues.every(kindOf) ? [] : [[0, GREY, none]])];
  return { colour: (residue) => colour(kindOf(residue)), legend };
}
