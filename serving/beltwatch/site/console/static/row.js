// One event in the history.
import { $, button, element, setText } from "./dom.js";
import { editMiss } from "./miss.js";
import { attempt } from "./notice.js";
import { thumbnail } from "./picture.js";
import { post } from "./site.js";
import { dateAndTime, describe } from "./words.js";

const events = new WeakMap(); // what each row shows now

function markButton(node, mark, text) {
  const toggle = () =>
    attempt("The mark was not saved.", async () => {
      const event = events.get(node);
      const change = { mark: event.mark === mark ? null : mark };
      await post(`api/events/${event.id}/mark`, change);
      showEvent(node, { ...event, ...change });
      document.dispatchEvent(new Event("marked"));
    });
  return button(text, toggle, { value: mark, className: "mark", title: "Was it real?" });
}

function buttonsOf(node, { type }) {
  if (type === "alarm") return [markButton(node, "true", "True"), markButton(node, "false", "False")];
  if (type !== "miss") return [];
  return [button("Edit", () => attempt("The miss did not open.", () => editMiss(events.get(node))))];
}

export function row(event) {
  const node = element("li", { className: "event" });
  const tag = event.action ?? { miss: "miss", unchecked: "gap" }[event.type];
  node.dataset.id = event.id;
  node.append(
    thumbnail(event),
    element(
      "div",
      { className: "words" },
      element("p", {}, tag ? element("span", { className: `tag ${tag}` }, tag) : "", element("b")),
      element("p", { className: "detail" }),
      element("p", {}, element("time", {}, dateAndTime(event.time)), event.camera ? ` · ${event.camera}` : ""),
    ),
    element("div", { className: "buttons" }, ...buttonsOf(node, event)),
  );
  events.set(node, event);
  return node;
}

export function showEvent(node, event) {
  const { what, detail } = describe(event);
  const drawn = ({ label, xyxy }) => String([label, xyxy]);
  if (drawn(event) !== drawn(events.get(node))) $(".thumbnail", node).replaceWith(thumbnail(event));
  events.set(node, event);
  setText($("b", node), what);
  setText($(".detail", node), event.type === "miss" && event.mark !== "true" ? "withdrawn" : detail);
  for (const each of node.querySelectorAll(".mark")) each.ariaPressed = String(each.value === event.mark);
}
