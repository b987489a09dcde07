// A polygon on a view, whose corners can be added, moved and removed, and each step undone.
import { shape } from "./view.js";

const REACH_PX = 16; // on the screen: a press this near a corner takes hold of it
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
const smallest = (values) => values.indexOf(Math.min(...values));

export class Polygon {
  points;
  chosen = null; // a corner's index
  #view;
  #onChange;
  #past = [];

  constructor(view, points, onChange) {
    this.points = points;
    this.#view = view;
    this.#onChange = onChange;
    view.onDrag((point) => this.#press(point));
    view.overlay.setAttribute("tabindex", 0);
    view.overlay.onkeydown = (event) => this.#key(event);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  replace(points, chosen = null) {
    this.#past.push(this.points);
    this.points = points;
    this.chosen = chosen;
    this.draw();
  }

  undo() {
    this.points = this.#past.pop();
    this.chosen = null;
    this.draw();
  }

  removeChosen() {
    this.replace(this.points.toSpliced(this.chosen, 1));
  }

  draw() {
    const r = (REACH_PX / 2) * this.#view.pixel;
    const corners = this.points.map(([cx, cy], index) =>
      shape("circle", { cx, cy, r, class: index === this.chosen ? "chosen" : "" }),
    );
    this.#view.overlay.replaceChildren(shape("polygon", { points: this.points }), ...corners);
    this.#onChange();
  }

  #press(point) {
    const distances = this.points.map((corner) => distance(corner, point));
    const nearest = smallest(distances);
    let isNewStep = distances[nearest] <= REACH_PX * this.#view.pixel;
    if (isNewStep) {
      this.chosen = nearest;
      this.draw();
    } else {
      const index = this.#placeFor(point);
      this.replace(this.points.toSpliced(index, 0, point), index);
    }
    return (to) => {
      if (isNewStep) this.#past.push(this.points);
      isNewStep = false;
      this.points = this.points.with(this.chosen, to);
      this.draw();
    };
  }

  // Between the two corners where it lengthens the outline least.
  #placeFor(point) {
    if (this.points.length < 3) return this.points.length;
    const detours = this.points.map((corner, index) => {
      const next = this.points[(index + 1) % this.points.length];
      return distance(corner, point) + distance(point, next) - distance(corner, next);
    });
    return smallest(detours) + 1;
  }

  #key(event) {
    if (event.key === " " && this.points.length) {
      this.chosen = ((this.chosen ?? -1) + 1) % this.points.length;
      this.draw();
    } else if (this.chosen !== null && event.key in STEPS) {
      const moved = this.points[this.chosen].map((value, axis) => value + STEPS[event.key][axis]);
      this.replace(this.points.with(this.chosen, this.#view.within(moved)), this.chosen);
    } else if (this.chosen !== null && ["Delete", "Backspace"].includes(event.key)) {
      this.removeChosen();
    } else {
      return;
    }
    event.preventDefault();
  }
}
