// Drawing a camera's belt again, and saying what that means for its millimetres.
import { button, element } from "./dom.js";
import { tell } from "./notice.js";
import { Panel, hint } from "./panel.js";
import { Polygon } from "./polygon.js";
import { ask, cameraPath, post } from "./site.js";
import { View } from "./view.js";

const LONGEST_SIDE = 1920;

// Only the operator can know that a camera has not moved, so neither answer is given for them.
function movedQuestion({ has_moved, has_size, size_is_doubtful }, onChange) {
  const radio = () => element("input", { type: "radio", name: "moved" });
  const millimetres = () => element("input", { type: "number", min: 1, step: "any" });
  const [stayed, moved, width, length] = [radio(), radio(), millimetres(), millimetres()];
  const size = element(
    "div",
    { className: "size" },
    hint("Sizes must be measured anew. Draw a rectangle on the belt, and give its real size. The length may stay empty only if the camera looks straight down."),
    element("label", {}, "Width across the belt, mm", width),
    element("label", {}, "Length along the belt, mm", length),
  );
  const node = element(
    "div",
    { className: "ticks", role: "radiogroup" },
    element("p", {}, has_moved ? "The site has seen this camera move." : "Has the camera been moved, turned or zoomed?"),
    element("label", {}, stayed, has_size ? "No: keep its millimetres" : "No"),
    element("label", {}, moved, has_size ? "Yes, or its millimetres are wrong" : "Yes"),
    size,
  );
  stayed.disabled = moved.checked = has_moved || size_is_doubtful;
  size.hidden = !(has_size && moved.checked);
  node.oninput = () => {
    size.hidden = !(has_size && moved.checked);
    onChange();
  };
  return {
    node,
    isAnswered: () => stayed.checked || (moved.checked && (size.hidden || width.valueAsNumber > 0)),
    answer() {
      if (size.hidden) return { moved: moved.checked };
      return { moved: true, width_mm: width.valueAsNumber, length_mm: length.value ? length.valueAsNumber : null };
    },
  };
}

export async function drawBelt(name) {
  const path = `${cameraPath(name)}/belt`;
  const [live, known] = await Promise.all([ask(`${cameraPath(name)}/live?side=${LONGEST_SIDE}`), ask(path)]);
  const view = new View("The camera's frame");
  const polygon = new Polygon(view, known.points ?? [], showButtons);
  const question = movedQuestion(known, showButtons);
  const earlier = [...known.earlier];
  const undo = button("Undo", () => polygon.undo());
  const removeCorner = button("Remove corner", () => polygon.removeChosen());
  const previous = button("Previous belt", () => polygon.replace(earlier.pop()));
  const save = button("Save", send, { className: "primary" });
  const panel = new Panel(
    `Draw the belt of ${name}`,
    view,
    hint("Drag a corner to move it, or click to add one. Take in the moving belt; leave out rollers and the frame."),
    element("div", { className: "bar" }, undo, removeCorner, button("Start again", () => polygon.replace([])), previous),
    question.node,
  );

  function showButtons() {
    undo.disabled = !polygon.canUndo;
    removeCorner.disabled = polygon.chosen === null;
    previous.disabled = earlier.length === 0;
    save.disabled = polygon.points.length < 3 || !question.isAnswered();
  }

  function send() {
    panel.attempt("The belt was not saved.", async () => {
      await post(path, { points: polygon.points, ...question.answer() });
      panel.close();
      tell(`The belt of ${name} was saved. To undo that, choose Previous belt under Draw belt.`);
    });
  }

  panel.offer("Cancel", save);
  view.show(live.picture, live.size);
  polygon.draw();
}
