// A card for each object that holds the belt, oldest first, so that a new one moves no other.
import { $, button, element } from "./dom.js";
import { attempt } from "./notice.js";
import { thumbnail } from "./picture.js";
import { post } from "./site.js";
import { SteadyList } from "./steady.js";
import { recentTime, sizeOf } from "./words.js";

function linesOf(stop) {
  const line = (title, ...children) => element("p", { title }, ...children);
  if (stop.type === "precaution") return [element("p", { className: "why" }, stop.text)];
  return [
    line(stop.label, element("b", {}, stop.label), ` ${sizeOf(stop)}`),
    line(stop.camera, `${recentTime(stop.time)} · ${stop.camera}`),
  ];
}

function card(stop) {
  const acknowledge = () =>
    attempt("The stop was not acknowledged.", async () => {
      await post("api/acknowledge", { alarm: stop.id });
      release.textContent = "Acknowledged";
    });
  const release = button("Acknowledge", acknowledge, { className: "primary" });
  const picture = stop.picture ? thumbnail(stop) : "";
  const node = element("li", { className: `held ${stop.type}` }, picture, element("div", {}, ...linesOf(stop), release));
  node.dataset.id = stop.id;
  return node;
}

const cards = new SteadyList($("#stops"), card);

export const showStops = (stops) => cards.show(stops);
