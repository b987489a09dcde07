// The site's state in one line, its outputs, and what is wrong beside the cameras.
import { $, element, setText } from "./dom.js";
import { counted, recentTime } from "./words.js";

const MOST_NAMED = 3;
const ADVICE =
  "Objects may pass unseen: have the belt watched or stopped. " +
  "Then check the network, and that beltwatch runs on the site's computer.";

function listed(names) {
  const unique = [...new Set(names)];
  return unique.length > MOST_NAMED ? counted(unique.length, "camera") : unique.join(", ");
}

function showBanner(level, headline, detail = "") {
  $("#banner").dataset.level = level;
  setText($("#banner strong"), headline);
  setText($("#banner span"), detail);
  document.title = level === "ok" ? "beltwatch" : `${headline} · beltwatch`;
}

function showList(parent, tag, items) {
  const shown = JSON.stringify(items);
  if (parent.dataset.shown === shown) return;
  parent.dataset.shown = shown;
  parent.replaceChildren(...items.map(([text, className]) => element(tag, { className }, text)));
}

function faultsOf({ outputs, storage_faults, cameras }) {
  const failing = outputs.filter((output) => output.fault);
  const unsized = Object.keys(cameras).filter((name) => cameras[name].size_is_doubtful);
  return [
    ...failing.map(({ name, fault, waiting }) => `${name}: ${fault} (${counted(waiting, "event")} waiting)`),
    ...storage_faults,
    ...unsized.map((name) => `${name}: its millimetres may be wrong. Give the belt's size under Draw belt.`),
  ];
}

function chipsOf({ outputs, storage_ok, rollout }) {
  const chip = (text, isFine) => [text, isFine ? "chip" : "chip bad"];
  const chips = outputs.map(({ name, fault }) => chip(fault ? `${name}: failing` : name, !fault));
  if (!storage_ok) chips.push(chip("storage: fault", false));
  if (rollout?.waiting) chips.push(chip(`rollout: ${rollout.stage}, waiting`, false));
  else if (rollout) chips.push(chip(`rollout: ${rollout.stage}`, rollout.stage !== "undone"));
  return chips;
}

export function showStatus(status) {
  const named = (test) => listed(Object.keys(status.cameras).filter((name) => test(status.cameras[name])));
  const unwatched = named((camera) => !camera.healthy);
  const warned = named((camera) => camera.warning);
  const faults = faultsOf(status);
  const alsoWrong = faults.length ? `${counted(faults.length, "fault")} listed above the cameras` : "";
  const joined = (...parts) => parts.filter(Boolean).join(" · ");
  if (status.stops.length) {
    const held = `${status.stops.length} to acknowledge`;
    const headline = `STOP: ${listed(status.stops.map((stop) => stop.camera ?? "whole site"))}`;
    showBanner("stop", headline, joined(held, unwatched && `not watching: ${unwatched}`));
  } else if (unwatched) {
    showBanner("fault", `Not watching: ${unwatched}`, joined(warned && `Warning: ${warned}`, alsoWrong));
  } else if (warned) {
    showBanner("warn", `Warning: ${warned}`, alsoWrong);
  } else {
    showBanner(faults.length ? "warn" : "ok", "Every camera is watching", alsoWrong);
  }
  showList($("#chips"), "span", chipsOf(status));
  showList($("#faults"), "li", faults.map((fault) => [fault, ""]));
}

// `last` is the last status that arrived, if any did.
export function showNoConnection(last) {
  const since = last ? ` since ${recentTime(last.time)}` : "";
  const detail = last?.stop ? "A STOP was held." : "Have the belt watched or stopped.";
  showBanner("stop", `No connection${since}`, `Nothing here is live. ${detail}`);
  showList($("#chips"), "span", (last?.outputs ?? []).map(({ name }) => [`${name}: unknown`, "chip unknown"]));
  showList($("#faults"), "li", [[ADVICE, ""]]);
}
