import { $, ask, box, cameraPath, clockTime, element, orComplain, repeat, shape } from "./common.js";
import { drawBelt, reportMiss } from "./editor.js";
import { offerFilters, showHistory } from "./history.js";

const tiles = new Map();
let cameras = {};
let shownStops = "";

function addTile(name) {
  const button = (text, work) => element("button", { onclick: () => orComplain(work()) }, text);
  const [picture, overlay] = [element("img", { alt: `Live view of ${name}` }), shape("svg", {})];
  const tile = element(
    "article",
    { className: "camera" },
    element("div", { className: "bar" }, element("h2", {}, name), element("span", { className: "state" })),
    element("div", { className: "view" }, picture, overlay, element("p", { className: "reason" })),
    element(
      "div",
      { className: "bar" },
      element("span", { className: "facts grow" }),
      button("Draw belt", () => drawBelt(name)),
      button("Report a miss", () => reportMiss(name, cameras[name].classes)),
      element("a", { className: "button", href: `${cameraPath(name)}/marked-frames.zip` }, "Export marked frames"),
    ),
  );
  $("#cameras").append(tile);
  tiles.set(name, tile);
  repeat(async () => {
    if (document.hidden) return;
    const { size, belt, detections, picture: source } = await ask(`${cameraPath(name)}/live`);
    picture.src = source;
    overlay.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    const caption = ({ label, xyxy }) =>
      shape("text", { x: xyxy[0], y: Math.max(xyxy[1] - 6, size[1] / 22), "font-size": size[1] / 22 }, label);
    overlay.replaceChildren(
      shape("polygon", { points: belt ?? "" }),
      ...detections.flatMap((found) => [box(found.xyxy), caption(found)]),
    );
  }, 200);
  return tile;
}

function showCamera(name, camera) {
  const tile = tiles.get(name) ?? addTile(name);
  const state = camera.state === "ok" && !camera.armed ? "not armed" : camera.state;
  tile.dataset.level = camera.stop ? "stop" : !camera.healthy ? "fault" : camera.warning ? "warn" : "ok";
  tile.classList.toggle("blind", camera.state !== "ok");
  $(".state", tile).textContent = camera.stop ? `stop · camera ${state}` : state;
  $(".reason", tile).textContent = camera.reason;
  $(".facts", tile).textContent = `${camera.fps} fps · ${camera.ms ?? "–"} ms · model ${camera.model}`;
}

function showBanner(level, text) {
  $("#banner").dataset.level = level;
  $("#banner").textContent = text;
  document.title = level === "ok" ? "beltwatch" : `${text} · beltwatch`;
}

function showStops(stops) {
  if (JSON.stringify(stops) === shownStops) return; // a button must not vanish under a click
  shownStops = JSON.stringify(stops);
  const card = (alarm) => {
    const release = () => orComplain(ask("api/acknowledge", { camera: alarm.camera, alarm: alarm.id }).then(refresh));
    return element(
      "div",
      { className: "held" },
      alarm.picture ? element("img", { src: alarm.picture, alt: alarm.label }) : "",
      element("p", { className: "grow" }, element("b", {}, alarm.label), ` on ${alarm.camera} at ${clockTime(alarm.time)}`),
      element("button", { className: "primary", onclick: release }, "Acknowledge"),
    );
  };
  $("#stops").replaceChildren(...stops.map(card));
}

function showChips({ outputs, storage_ok, rollout }) {
  const chip = (text, isFine) => element("span", { className: isFine ? "chip" : "chip bad" }, text);
  $("#chips").replaceChildren(
    ...outputs.map(({ name, fault, waiting }) => chip(fault ? `${name}: ${fault}, ${waiting} waiting` : name, !fault)),
    storage_ok ? "" : chip("disk full", false),
    rollout ? chip(`rollout: ${rollout.stage}`, rollout.stage !== "undone") : "",
  );
}

async function refresh() {
  let status;
  try {
    status = await ask("api/status");
  } catch (error) {
    if (error.status === 401) location.reload();
    showBanner("stop", "No connection to beltwatch: nothing here is live");
    const unknown = { state: "unknown", healthy: false, reason: "No connection.", fps: 0, ms: null };
    for (const [name, camera] of Object.entries(cameras)) showCamera(name, { ...camera, ...unknown });
    return;
  }
  cameras = status.cameras;
  const named = (test) => Object.keys(cameras).filter((name) => test(cameras[name])).join(", ");
  const unwatched = named((camera) => !camera.healthy);
  const also = unwatched && ` · not watching: ${unwatched}`;
  if (status.stop) showBanner("stop", `STOP: ${status.stops.map((alarm) => alarm.camera).join(", ")}${also}`);
  else if (unwatched) showBanner("fault", `Not watching: ${unwatched}`);
  else if (status.warning) showBanner("warn", `Warning: ${named((camera) => camera.warning)}`);
  else showBanner("ok", "Every camera is watching");
  for (const [name, camera] of Object.entries(cameras)) showCamera(name, camera);
  $("#site").textContent = status.site;
  $("#clock").textContent = clockTime(status.time);
  showStops(status.stops);
  showChips(status);
  offerFilters(cameras);
}

repeat(refresh, 500);
repeat(showHistory, 1000);
