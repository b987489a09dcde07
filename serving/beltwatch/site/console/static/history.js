// The list of events. It stands still while someone is about to click in it.
import { $, setText } from "./dom.js";
import { filterFault, onFilter, query } from "./filters.js";
import { row, showEvent } from "./row.js";
import { NoAnswer, ask } from "./site.js";
import { SteadyList } from "./steady.js";
import { counted, zone } from "./words.js";

const PAGE = 30;
const list = $("#events");
const rows = new SteadyList(list, row);
let shown = [];
let before = null; // the page, by the number of the event above it
let asked = 0;
let mustShow = true; // the operator has asked for other rows

function isInUse() {
  const isReading = list.matches(":hover") || list.scrollTop > 0;
  return shown.length > 0 && (isReading || $(":focus-visible", list) !== null);
}

function showRows(events) {
  shown = events;
  rows.show(events);
  if (mustShow) list.scrollTop = 0;
  mustShow = false;
  $("#older").disabled = events.length < PAGE;
}

export async function showHistory() {
  const parameters = query();
  const turn = ++asked;
  $("#csv").href = `api/events.csv?${parameters}&${new URLSearchParams({ zone })}`;
  parameters.set("limit", PAGE);
  if (before) parameters.set("before", before);
  let events;
  try {
    events = await ask(`api/events?${parameters}`);
  } catch (error) {
    if (turn !== asked) return;
    if (mustShow) rows.show([]); // what is there answers another question
    const cause = error instanceof NoAnswer ? "" : ` ${error.message}`;
    setText($("#history .error"), `The history is not up to date.${cause}`);
    return;
  }
  if (turn !== asked) return;
  if (mustShow || !isInUse()) showRows(events);
  const waiting = events.filter((event) => !rows.nodeOf(event) && event.number > shown[0].number);
  for (const event of events) {
    if (rows.nodeOf(event)) showEvent(rows.nodeOf(event), event);
  }
  setText($("#history .error"), filterFault());
  $("#nothing").hidden = shown.length > 0;
  const more = waiting.length === PAGE ? "+" : "";
  setText($("#newest"), waiting.length ? `Show ${counted(waiting.length, "new event")}${more}` : "Newest");
  $("#newest").classList.toggle("primary", waiting.length > 0);
}

function turnTo(number) {
  before = number;
  mustShow = true;
  showHistory();
}

onFilter(() => turnTo(null));
$("#newest").onclick = () => turnTo(null);
$("#older").onclick = () => turnTo(shown.at(-1).number);
document.addEventListener("misses", () => turnTo(before));
document.addEventListener("marked", showHistory);
