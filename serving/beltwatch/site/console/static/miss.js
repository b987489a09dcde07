// Reporting an object that raised no alarm, and changing or deleting the report.
import { button, element } from "./dom.js";
import { tell } from "./notice.js";
import { Panel, hint } from "./panel.js";
import { ask, cameraPath, framePath, post, remove } from "./site.js";
import { View } from "./view.js";
import { clockTime, dateAndTime } from "./words.js";

const SLIP_PX = 4; // on the screen: a shorter drag is a click, and leaves the box as it is

// The operator's box and class on one frame, and which of the model's own boxes there are real.
class Drawing {
  view = new View("The camera's frame");
  saves = [];
  #label = element("select", { id: "miss-label" });
  #ticks = element("div", { className: "ticks" });
  #xyxy = null;
  #others = [];
  #reported = [];
  #isReady = false;

  constructor(classes, label = "") {
    const names = [...new Set([...classes, label])].filter(Boolean);
    this.#label.append(new Option("Choose…", ""), ...names.map((name) => new Option(name, name)));
    this.#label.value = label;
    this.#label.onchange = () => this.#draw();
    this.parts = [element("label", {}, "Class", this.#label), this.#ticks];
    this.view.onDrag((start) => (end) => {
      if (Math.hypot(end[0] - start[0], end[1] - start[1]) < SLIP_PX * this.view.pixel) return;
      this.#xyxy = [Math.min, Math.max].flatMap((pick) => [pick(start[0], end[0]), pick(start[1], end[1])]);
      this.#draw();
    });
  }

  get report() {
    return { label: this.#label.value, xyxy: this.#xyxy, others: this.#others };
  }

  showFrame(source, size, xyxy = null) {
    this.view.show(source, size);
    this.#xyxy = xyxy;
    this.showKnown({ others: [], reported: [] }, false);
  }

  showKnown({ others, reported }, isReady = true) {
    this.#others = others.map((other) => ({ ...other, real: other.real ?? false }));
    this.#reported = reported;
    this.#isReady = isReady;
    const ticks = this.#others.map((other, index) => {
      const tick = element("input", { type: "checkbox", checked: other.real });
      tick.onchange = () => {
        other.real = tick.checked;
        this.#draw();
      };
      return element("label", {}, tick, `${index + 1}: ${other.label} is real`);
    });
    const advice = hint("The model sees the dashed boxes. Tick those that are real: the rest count as belt.");
    this.#ticks.replaceChildren(...(ticks.length ? [advice, ...ticks] : []));
    this.#draw();
  }

  #draw() {
    const { view, report } = this;
    const numbered = (other, index) => ({ ...other, label: `${index + 1}: ${other.label}` });
    view.overlay.replaceChildren(
      ...this.#others.map((other, index) => view.box(numbered(other, index), other.real ? "real" : "guess")),
      ...this.#reported.map((miss) => view.box(miss, "real")),
      report.xyxy ? view.box(report, "drawn") : "",
    );
    for (const save of this.saves) save.disabled = !(this.#isReady && report.xyxy && report.label);
  }
}

function announce(text) {
  tell(text);
  document.dispatchEvent(new Event("misses"));
}

const classesOf = async (name) => (await ask("api/status")).cameras[name]?.classes ?? [];

export async function reportMiss(name) {
  const drawing = new Drawing(await classesOf(name));
  const { id, frames } = await post(`${cameraPath(name)}/holds`);
  const when = element("input", { type: "range", id: "when", max: frames.length - 1, value: frames.length - 1 });
  const time = element("output");
  const panel = new Panel(
    `Report a miss on ${name}`,
    drawing.view,
    hint("Go back to a frame that shows the object, drag a box around it, and choose its class."),
    element("label", {}, element("span", {}, "When: ", time), when),
    ...drawing.parts,
  );
  panel.node.onclose = () => remove(`api/holds/${id}`).catch(() => {}); // the site also lets go by itself
  const chosenPath = () => `api/holds/${id}/${when.value}`;

  when.oninput = () => {
    const { arrived, size } = frames[when.value];
    time.textContent = clockTime(1000 * arrived);
    drawing.showFrame(`${chosenPath()}/frame.jpg`, size);
  };
  when.onchange = async () => {
    const path = chosenPath();
    try {
      const known = await ask(`${path}/boxes`);
      if (path === chosenPath()) drawing.showKnown(known);
    } catch (error) {
      panel.complain(`This frame did not load. ${error.message}`);
    }
  };
  const showChosen = () => {
    when.oninput();
    when.onchange();
  };
  const saveAnd = (next) => () =>
    panel.attempt("The miss was not saved.", async () => {
      const miss = await post(`${chosenPath()}/miss`, drawing.report);
      next();
      announce(`Saved: ${miss.label} missed on ${name} at ${clockTime(miss.time)}.`);
    });
  drawing.saves = [
    button("Save", saveAnd(() => panel.close()), { className: "primary" }),
    button("Save, box another", saveAnd(showChosen)),
  ];
  panel.offer("Cancel", ...drawing.saves);
  showChosen();
}

export async function editMiss(miss) {
  const drawing = new Drawing(await classesOf(miss.camera), miss.label);
  const advice = hint(`${dateAndTime(miss.time)}. Drag a new box, or choose another class.`);
  const panel = new Panel(`Edit the miss on ${miss.camera}`, drawing.view, advice, ...drawing.parts);
  const finish = (failure, request, done) => () =>
    panel.attempt(failure, async () => {
      await request();
      panel.close();
      announce(done);
    });
  const path = `api/misses/${miss.id}`;
  const save = finish("The miss was not changed.", () => post(path, drawing.report), "The miss was changed.");
  const erase = finish("The miss was not deleted.", () => remove(path), "The miss was deleted.");
  const confirm = () => panel.offer("Cancel", ...drawing.saves, button("Delete for good", erase, { className: "danger" }));
  drawing.saves = [button("Save", save, { className: "primary" })];
  panel.offer("Cancel", ...drawing.saves, button("Delete", confirm));
  drawing.showFrame(framePath(miss), miss.frame_size, miss.xyxy);
  drawing.showKnown({ others: miss.others, reported: [] });
}
