// A tile for each camera, laid out so that all are on the screen at once.
import { drawBelt } from "./belt.js";
import { $, button, element, setChildren, setText } from "./dom.js";
import { exportFrames } from "./export.js";
import { reportMiss } from "./miss.js";
import { attempt } from "./notice.js";
import { ask, cameraPath } from "./site.js";
import { View, shape } from "./view.js";
import { brief, sentence } from "./words.js";

const BARS_PX = 104; // of a tile's height, above and below its picture
const LIVE_TIMEOUT_MS = 4000;
const grid = $("#cameras");
let tiles = new Map();

function stateOf({ state, armed, healthy }) {
  if (state !== "ok" || healthy) return state;
  return armed ? "stalled" : "not armed";
}

function levelOf({ stop, healthy, warning }) {
  if (stop) return "stop";
  if (!healthy) return "fault";
  return warning ? "warn" : "ok";
}

function factsOf({ fps, ms, counts, model }) {
  const damaged = counts.damaged ? `${brief(counts.damaged)} damaged, ` : "";
  const frames = `${damaged}${brief(counts.taken)} taken, ${brief(counts.worked_on)} worked on, ${brief(counts.skipped)} skipped`;
  return [`${fps} fps · ${ms ?? "–"} ms · model ${model}`, frames];
}

class Tile {
  #state = element("span", { className: "state" });
  #reason = element("p", { className: "reason" });
  #facts = [element("p"), element("p")];

  constructor(name) {
    this.name = name;
    this.view = new View(`Live view of ${name}`);
    this.view.node.append(this.#reason);
    const tool = (text, open) => button(text, () => attempt(`${text} did not open.`, () => open(name)));
    this.node = element(
      "article",
      { className: "camera", ariaLabel: name },
      element("div", { className: "bar" }, element("h2", { title: name }, name), this.#state),
      this.view.node,
      element("div", { className: "facts" }, ...this.#facts),
      element(
        "div",
        { className: "tools" },
        tool("Report a miss", reportMiss),
        tool("Draw belt", drawBelt),
        tool("Marked frames", exportFrames),
      ),
    );
  }

  showState(level, state, reason, facts = ["", ""]) {
    this.node.dataset.level = level;
    this.node.classList.toggle("blind", ["offline", "unknown"].includes(state));
    setText(this.#state, level === "stop" ? `stop · camera ${state}` : state);
    setText(this.#reason, sentence(reason));
    this.#facts.forEach((line, index) => setText(line, facts[index]));
  }

  async showLive() {
    const side = Math.round(this.node.clientWidth * devicePixelRatio) || 1;
    const live = await ask(`${cameraPath(this.name)}/live?side=${side}`, { timeout: LIVE_TIMEOUT_MS }).catch(() => null);
    this.node.classList.toggle("stale", !live);
    if (!live) return;
    this.view.show(live.picture, live.size);
    const boxes = live.detections.map((found) => this.view.box(found));
    this.view.overlay.replaceChildren(shape("polygon", { points: live.belt ?? "" }), ...boxes);
  }
}

// The number of columns that makes the pictures largest.
function arrange() {
  const pictureWidth = (columns) => {
    const height = grid.clientHeight / Math.ceil(tiles.size / columns) - BARS_PX;
    return Math.min(grid.clientWidth / columns, (height * 16) / 9);
  };
  const choices = Array.from({ length: tiles.size }, (_, index) => index + 1);
  const [best = 1] = choices.sort((one, other) => pictureWidth(other) - pictureWidth(one));
  grid.style.setProperty("--columns", best);
}

export function showCameras(cameras) {
  const before = tiles;
  tiles = new Map(Object.keys(cameras).map((name) => [name, before.get(name) ?? new Tile(name)]));
  setChildren(grid, [...tiles.values()].map((tile) => tile.node));
  if (tiles.size !== before.size) arrange();
  for (const [name, camera] of Object.entries(cameras)) {
    tiles.get(name).showState(levelOf(camera), stateOf(camera), camera.reason, factsOf(camera));
  }
}

export function showCamerasUnknown() {
  for (const tile of tiles.values()) tile.showState("fault", "unknown", "This picture is not live.");
}

// One at a time: a browser has six connections, and the status must never wait for one.
export async function showPictures() {
  if (document.hidden || $("main").inert) return;
  for (const tile of tiles.values()) await tile.showLive();
}

new ResizeObserver(arrange).observe(grid);
