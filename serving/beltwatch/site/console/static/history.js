import { $, ask, element, orComplain } from "./common.js";

const PAGE = 30;
const filters = $("#filters");
let before = null;
let shown = "";
let asked = 0;

export function offerFilters(cameras) {
  const classes = Object.values(cameras).flatMap((camera) => camera.classes);
  for (const [select, names] of [[filters.elements.camera, Object.keys(cameras)], [filters.elements.label, classes]]) {
    for (const name of names) {
      if (![...select.options].some((option) => option.value === name)) select.add(new Option(name, name));
    }
  }
}

function query() {
  const given = [...new FormData(filters)].filter(([, value]) => value);
  const isTime = (name) => ["since", "until"].includes(name);
  return new URLSearchParams(given.map(([name, value]) => [name, isTime(name) ? new Date(value).toISOString() : value]));
}

function describe(event) {
  const sides = (size, unit) => `${size.map(Math.round).join(" × ")} ${unit}`;
  switch (event.type) {
    case "alarm":
      return [event.label, `${event.size_mm ? sides(event.size_mm, "mm") : sides(event.size, "px")} · score ${event.score.toFixed(2)}`];
    case "miss":
      return [event.label, "reported as missed"];
    case "health":
      return [event.state, event.reason];
    case "rollout":
      return [`rollout ${event.stage}`, event.text];
    default:
      return [event.type === "belt" ? "belt drawn" : event.type, event.by ? `by ${event.by}` : ""];
  }
}

function markButton(event, mark, text) {
  const isSet = event.mark === mark;
  const onclick = () => orComplain(ask(`api/events/${event.id}/mark`, { mark: isSet ? null : mark }).then(showHistory));
  return element("button", { ariaPressed: String(isSet), onclick }, text);
}

function row(event) {
  const cell = (...children) => element("td", {}, ...children);
  const [what, detail] = describe(event);
  const picture = element("img", { alt: what, onerror: () => picture.remove() });
  if (event.picture) picture.src = event.picture;
  return element(
    "tr",
    {},
    cell(event.picture ? element("a", { href: event.picture, target: "_blank" }, picture) : ""),
    cell(new Date(event.time).toLocaleString([], { hour12: false })),
    cell(event.camera ?? ""),
    cell(element("b", {}, what), element("small", {}, detail)),
    cell(event.action ? element("span", { className: `action ${event.action}` }, event.action) : ""),
    cell(...(event.xyxy ? [markButton(event, "true", "True"), markButton(event, "false", "False")] : [])),
  );
}

export async function showHistory() {
  const [parameters, turn] = [query(), ++asked];
  $("#csv").href = `api/events.csv?${parameters}`;
  parameters.set("limit", PAGE);
  if (before) parameters.set("before", before);
  const events = await ask(`api/events?${parameters}`);
  if (turn !== asked || JSON.stringify(events) === shown) return;
  shown = JSON.stringify(events);
  const nothing = element("tr", {}, element("td", { colSpan: 6, className: "hint" }, "No event matches."));
  $("#events").replaceChildren(...(events.length ? events.map(row) : [nothing]));
  $("#newest").hidden = !before;
  Object.assign($("#older"), { hidden: events.length < PAGE, onclick: () => turnTo(events.at(-1).number) });
}

function turnTo(number) {
  before = number;
  orComplain(showHistory());
}

filters.onchange = $("#newest").onclick = () => turnTo(null);
