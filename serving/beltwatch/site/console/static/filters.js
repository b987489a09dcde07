// The history's filters. They live in the page's address, so a reload or a bookmark keeps them.
import { $, setText } from "./dom.js";
import { localDate } from "./words.js";

const USUAL_TYPES = ["alarm", "precaution", "miss", "unchecked"];
const form = $("#filters");
const fields = form.elements;

function offer(select, names) {
  for (const name of names) {
    if (![...select.options].some((option) => option.value === name)) select.add(new Option(name, name));
  }
}

export function offerFilters(cameras) {
  offer(fields.camera, Object.keys(cameras));
  offer(fields.label, Object.values(cameras).flatMap((camera) => camera.classes));
}

function typesOf(chosen) {
  if (chosen === "all") return [];
  return chosen ? [chosen] : USUAL_TYPES;
}

// Both ends count: "to" takes in the whole of its minute, or without a time the whole of its day.
function span() {
  const bounds = [];
  if (fields.from.value) {
    bounds.push(["since", new Date(`${fields.from.value}T${fields.from_time.value || "00:00"}`)]);
  }
  if (fields.to.value) {
    const lastMinute = new Date(`${fields.to.value}T${fields.to_time.value || "23:59"}`);
    bounds.push(["until", new Date(lastMinute.getTime() + 60_000)]);
  }
  return bounds.map(([name, time]) => [name, time.toISOString()]);
}

export function query() {
  const types = typesOf(fields.type.value).map((type) => ["type", type]);
  const plain = ["camera", "label", "action", "mark"].map((name) => [name, fields[name].value]);
  return new URLSearchParams([...types, ...plain.filter(([, value]) => value), ...span()]);
}

// A filter that is not in force must not look as if it were.
export function filterFault() {
  const isBad = (field) => !field.validity.valid;
  if ([...fields].some(isBad)) return "A date or time is not complete, so it does not filter yet.";
  const isBare = (end) => fields[`${end}_time`].value && !fields[end].value;
  return ["from", "to"].some(isBare) ? "A time filters only with its date." : "";
}

function remember() {
  const given = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", given.size ? `?${given}` : location.pathname);
  setText($("#filters summary"), given.size ? `Filters (${given.size} set)` : "Filters");
}

export function onFilter(work) {
  form.onchange = ({ target }) => {
    const date = fields[target.name.replace("_time", "")];
    if (target.type === "time" && target.value && !date.value) date.value = localDate(Date.now());
    remember();
    work();
  };
  form.onreset = () =>
    setTimeout(() => {
      remember();
      work();
    });
}

for (const [name, value] of new URLSearchParams(location.search)) {
  const field = fields.namedItem(name);
  if (field instanceof HTMLSelectElement) offer(field, [value]);
  if (field) field.value = value;
}
remember();
$("#filters details").open = location.search !== "";
