// The model in Mol*. The page has its own controls for it, since Mol*'s panels do not fit a phone.
import { $, element } from "./dom.js";
import { GREY, labelOf } from "./residues.js";

const TURN = 15; // degrees for each key press
const ZOOM = { "+": 0.85, "=": 0.85, "-": 1 / 0.85 };
const APOLOGY = "The 3D viewer could not start in this browser, which may lack WebGL. The downloads still work.";

let started; // a promise of the viewer
let viewer;
let queue = Promise.resolve(); // Mol* takes one change at a time
let colours = new Map(); // by residue label
let version = 0; // of the colours
let cartoon;

const labelAt = (location) => {
  const { chain, residue } = molstar.lib.structure.StructureProperties;
  return [chain.auth_asym_id(location), residue.auth_seq_id(location), residue.pdbx_PDB_ins_code(location)];
};

function theme(context, props) {
  const color = (location) => {
    const colour = location.kind === "element-location" && colours.get(labelOf(...labelAt(location)));
    return parseInt((colour || GREY).slice(1), 16);
  };
  return { factory: theme, granularity: "group", color, props };
}

async function start() {
  await new Promise((onload, onerror) =>
    document.head.append(
      element("link", { rel: "stylesheet", href: "molstar/molstar.css" }),
      element("script", { src: "molstar/molstar.js", onload, onerror }),
    ),
  );
  const made = await molstar.Viewer.create($("#viewer"), {
    extensions: [], // several call outside services
    layoutIsExpanded: false,
    layoutShowControls: false,
    layoutShowRemoteState: false,
    viewportShowAnimation: false,
    viewportShowControls: false,
    viewportShowExpand: false,
    viewportShowReset: false,
    viewportShowSelectionMode: false,
    viewportShowSettings: false,
    viewportShowToggleFullscreen: false,
    viewportBackgroundColor: "#ffffff",
    volumeStreamingDisabled: true,
    config: [[molstar.lib.plugin.PluginConfig.Viewport.ShowIllumination, false], [molstar.lib.plugin.PluginConfig.Viewport.ShowXR, "never"]],
  });
  const { canvas3d, representation, behaviors } = made.plugin;
  if (!canvas3d) throw new Error("no WebGL");
  const getParams = () => ({ version: { type: "value", defaultValue: 0 } });
  const provider = { name: "page", label: "Page", category: "Misc", factory: theme, getParams, defaultValues: {}, isApplicable: () => true };
  representation.structure.themes.colorThemeRegistry.add(provider);
  behaviors.interaction.click.subscribe(({ current: { loci } }) => {
    const location = loci.kind === "element-loci" && molstar.lib.structure.StructureElement.Loci.getFirstLocation(loci);
    if (!location) return;
    const [chain, number] = labelAt(location);
    $("#viewer").dispatchEvent(new CustomEvent("pick", { detail: { chain, first: number, last: number } }));
  });
  viewer = made;
}

const inTurn = (change) => {
  const apologise = () => $("#viewer").replaceChildren(element("p", { className: "notice" }, APOLOGY));
  queue = queue.then(() => (started ??= start())).then(() => change(viewer.plugin), apologise).catch(reportError);
};

// Hides the model at once, so that it never stands under another's title.
export function clearViewer() {
  delete $("#viewer").dataset.atoms;
  cartoon = undefined;
}

// `wanted` tells whether this is still the model to show, when its turn has come.
export function showModel(cif, wanted) {
  inTurn(async (plugin) => {
    if (!wanted()) return;
    await plugin.clear();
    const { data, structure: builder } = plugin.builders;
    const trajectory = await builder.parseTrajectory(await data.rawData({ data: cif, label: "model" }), "mmcif");
    const structure = await builder.createStructure(await builder.createModel(trajectory), { name: "model", params: {} });
    const draw = async (part, style) => {
      const component = await builder.tryCreateComponentStatic(structure, part);
      return component && builder.representation.addRepresentation(component, style);
    };
    const magenta = { carbonColor: { name: "uniform", params: { value: 0xd64fc8, saturation: 0, lightness: 0 } } };
    const sticks = { type: "ball-and-stick", typeParams: { sizeFactor: 0.3 }, color: "element-symbol", colorParams: magenta };
    await plugin.dataTransaction(async () => {
      cartoon = await draw("polymer", { type: "cartoon", color: "page" });
      for (const part of ["ligand", "branched", "non-standard"]) await draw(part, sticks);
      await draw("ion", { type: "spacefill", color: "element-symbol", typeParams: { sizeFactor: 0.6 } });
    });
    plugin.managers.camera.reset(undefined, 0);
    plugin.canvas3d.commit(true); // so that the turn starts from that view
    plugin.managers.camera.orientAxes(undefined, 0);
    if (wanted()) $("#viewer").dataset.atoms = structure.data.elementCount;
  });
}

export function colourModel(residues, colour) {
  colours = new Map(residues.map((residue) => [residue.label, colour(residue)]));
  // Mol* asks the theme again only if its parameters differ.
  const renewed = (old) => ({ ...old, colorTheme: { name: "page", params: { version: ++version } } });
  inTurn((plugin) => cartoon && plugin.build().to(cartoon).update(renewed).commit());
}

const elementsOf = ({ chain, first, last }) => ({ auth_asym_id: chain, beg_auth_seq_id: first, end_auth_seq_id: last });

export function highlight(stretch) {
  viewer?.structureInteractivity({ action: "highlight" });
  if (stretch) viewer?.structureInteractivity({ elements: elementsOf(stretch), action: "highlight" });
}

// Moves to a stretch, and shows its side chains and what they touch.
export function focusOn(stretch) {
  inTurn(({ managers }) => {
    const structure = managers.structure.hierarchy.current.structures[0]?.cell.obj.data;
    const loci = structure && molstar.lib.structure.StructureElement.Loci.fromSchema(structure, elementsOf(stretch));
    if (!loci?.elements.length) return;
    managers.structure.focus.setFromLoci(loci);
    managers.camera.focusLoci(loci, { extraRadius: 8 });
  });
}

function showWhole() {
  viewer?.plugin.managers.structure.focus.clear();
  viewer?.plugin.managers.camera.reset();
}

function moveCamera(key) {
  const { Vec3 } = molstar.lib.math.LinearAlgebra;
  const { position, target, up } = viewer.plugin.canvas3d.camera.getSnapshot();
  const eye = Vec3.sub([], position, target);
  const right = Vec3.cross([], up, eye);
  const [axis, angle] = { ArrowLeft: [up, TURN], ArrowRight: [up, -TURN], ArrowUp: [right, TURN], ArrowDown: [right, -TURN] }[key] ?? [up, 0];
  const turn = new DOMMatrix().rotateAxisAngle(...axis, angle);
  const turned = (vector) => ["x", "y", "z"].map((name) => turn.transformPoint(new DOMPoint(...vector))[name]);
  viewer.plugin.managers.camera.setSnapshot({ position: Vec3.scaleAndAdd([], target, turned(eye), ZOOM[key] ?? 1), up: turned(up) }, 0);
}

$("#whole").onclick = showWhole;
$("#viewer").onkeydown = (event) => {
  if (!viewer || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Home") showWhole();
  else if (event.key.startsWith("Arrow") || event.key in ZOOM) moveCamera(event.key);
  else return;
  event.preventDefault();
};

// Expanded, the viewer is a modal dialog with a place in the history, so both Escape and Back close it.
$("#expand").onclick = () => {
  if ($("#stage").open) return $("#stage").close();
  $("#stage").showModal();
  $("#expand").textContent = "Close";
  history.pushState("expanded", "");
};
$("#stage").onclose = () => {
  $("#expand").textContent = "Expand";
  if (history.state === "expanded") history.back();
};
addEventListener("popstate", () => $("#stage").close());
new ResizeObserver(() => viewer?.handleResize()).observe($("#viewer"));
