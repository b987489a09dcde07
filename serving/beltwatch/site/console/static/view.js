// A frame with shapes over it, in the frame's own pixels.
import { element } from "./dom.js";

export function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export class View {
  overlay = shape("svg", {});
  size = [1, 1];

  constructor(description) {
    this.picture = element("img", { alt: description, draggable: false });
    this.node = element("div", { className: "view" }, this.picture, this.overlay);
  }

  show(source, size) {
    this.picture.src = source;
    this.size = size;
    this.overlay.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  }

  // The frame's pixels in one of the screen's, for what must look the same at any scale.
  get pixel() {
    return 1 / (this.overlay.getScreenCTM()?.a || 1);
  }

  box({ xyxy: [left, top, right, bottom], label }, kind = "found") {
    const letters = 14 * this.pixel;
    const group = shape("g", { class: kind });
    group.append(
      shape("rect", { x: left, y: top, width: right - left, height: bottom - top }),
      shape("text", { x: left, y: Math.max(top - letters / 3, letters), "font-size": letters }, label),
    );
    return group;
  }

  within(point) {
    return point.map((value, axis) => Math.round(Math.min(Math.max(value, 0), this.size[axis])));
  }

  pointOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.overlay.getScreenCTM().inverse());
    return this.within([x, y]);
  }

  // `start` gets the point pressed, and returns what to do with each point dragged to.
  onDrag(start) {
    let follow = null;
    this.node.classList.add("drawable");
    this.overlay.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.overlay.setPointerCapture(event.pointerId);
      follow = start(this.pointOf(event));
    };
    this.overlay.onpointermove = (event) => follow?.(this.pointOf(event));
    this.overlay.onlostpointercapture = () => (follow = null);
  }
}
