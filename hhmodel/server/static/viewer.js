// The model in Mol*, coloured by the confidence in its B-factor column.
import { $, drawLegend, element } from "./dom.js";

// The colours of Mol*'s pLDDT theme, which users know from AlphaFold
export const CONFIDENCE = [
  [90, "#0053d6", "over 90"],
  [70, "#65cbf3", "70–90"],
  [50, "#ffdb13", "50–70"],
  [0, "#ff7d45", "under 50"],
];

let started;
let shown = Promise.resolve();

async function start() {
  await new Promise((onload, onerror) =>
    document.head.append(
      element("link", { rel: "stylesheet", href: "molstar/molstar.css" }),
      element("script", { src: "molstar/molstar.js", onload, onerror }),
    ),
  );
  drawLegend($("#confidence-legend"), "Confidence", CONFIDENCE);
  const viewer = await molstar.Viewer.create($("#viewer"), {
    extensions: ["ma-quality-assessment"], // the others call outside services
    layoutIsExpanded: false,
    layoutShowControls: false,
    layoutShowRemoteState: false,
    layoutShowLeftPanel: false,
    layoutShowLog: false,
    viewportShowAnimation: false,
    viewportShowSelectionMode: false,
    viewportBackgroundColor: "#ffffff",
    volumeStreamingDisabled: true,
  });
  if (!viewer.plugin.canvas3d) throw new Error("no WebGL");
  return viewer;
}

async function draw(pdb) {
  delete $("#viewer").dataset.atoms;
  const { plugin } = await (started ??= start());
  await plugin.clear();
  const data = await plugin.builders.data.rawData({ data: pdb, label: "model" });
  const trajectory = await plugin.builders.structure.parseTrajectory(data, "pdb");
  const { structure } = await plugin.builders.structure.hierarchy.applyPreset(trajectory, "default", {
    representationPreset: "polymer-and-ligand",
    representationPresetParams: { theme: { globalName: "plddt-confidence" } },
  });
  $("#viewer").dataset.atoms = structure.data.elementCount;
}

export function showModel(pdb) {
  const apology = "The 3D viewer could not start in this browser, which may lack WebGL. The downloads still work.";
  shown = shown.then(() => draw(pdb)).catch(() => $("#viewer").replaceChildren(element("p", { className: "notice" }, apology)));
}
