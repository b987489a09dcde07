// An event's picture: small in a list, and as the camera gave it when opened.
import { element } from "./dom.js";
import { Panel, hint } from "./panel.js";
import { framePath } from "./site.js";
import { View } from "./view.js";
import { dateAndTime, describe } from "./words.js";

function open(event) {
  const view = new View(event.label);
  const facts = [dateAndTime(event.time), describe(event).detail, `frame of ${event.frame_size.join(" × ")} px`];
  const panel = new Panel(`${event.label} on ${event.camera}`, view, ...facts.map(hint));
  panel.offer("Close", element("a", { className: "button", href: framePath(event), target: "_blank" }, "Open alone"));
  view.picture.onerror = () => panel.complain("The picture did not load. Old ones are removed to save space.");
  view.show(framePath(event), event.frame_size);
  view.overlay.append(view.box(event));
}

export function thumbnail(event) {
  if (!event.picture) return element("span", { className: "thumbnail" });
  const link = element("a", { className: "thumbnail", href: framePath(event) });
  const onerror = () => link.replaceChildren("no picture");
  // An edited miss has a new picture at the old address.
  const version = event.type === "miss" ? `?${new URLSearchParams({ of: [event.label, event.xyxy] })}` : "";
  link.append(element("img", { loading: "lazy", alt: event.label, onerror, src: event.picture + version }));
  link.onclick = (click) => {
    click.preventDefault();
    if (click.detail <= 1) open(event);
  };
  return link;
}
