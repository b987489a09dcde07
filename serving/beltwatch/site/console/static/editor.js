// One dialog for both things that an operator draws: the belt, and a missed object's box.
import { $, ask, box, cameraPath, clockTime, shape } from "./common.js";

const dialog = $("#editor");
const [picture, overlay] = [$("img", dialog), $("svg", dialog)];

function open({ title, hint, size, clear, save, isMiss }) {
  $("h2", dialog).textContent = title;
  $(".hint", dialog).textContent = hint;
  $(".error", dialog).textContent = "";
  $("#miss-tools").hidden = !isMiss;
  overlay.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  overlay.onpointerdown = overlay.onpointermove = null;
  $("#clear").onclick = clear;
  $("#cancel").onclick = () => dialog.close();
  $("#save").onclick = () =>
    save().then(
      () => dialog.close(),
      (error) => ($(".error", dialog).textContent = error.message),
    );
  clear();
  dialog.showModal();
}

function inFrame({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overlay.getScreenCTM().inverse());
  return [Math.round(x), Math.round(y)];
}

export async function drawBelt(name) {
  const { size, belt, picture: source } = await ask(`${cameraPath(name)}/live`);
  let points = [];
  const show = () => {
    overlay.replaceChildren(
      shape("polygon", { points: points.length ? points : (belt ?? "") }),
      ...points.map(([cx, cy]) => shape("circle", { cx, cy, r: size[0] / 130 })),
    );
    $("#save").disabled = points.length < 3;
  };
  picture.src = source;
  open({
    title: `Draw the belt of ${name}`,
    hint: "Click the corners of the moving belt in turn. Leave out rollers and the frame.",
    size,
    clear: () => ((points = []), show()),
    save: () => ask(`${cameraPath(name)}/belt`, { points }),
  });
  overlay.onpointerdown = (event) => (points.push(inFrame(event)), show());
}

export async function reportMiss(name, classes) {
  const frames = await ask(`${cameraPath(name)}/hold`, {});
  const [when, label] = [$("#when"), $("#miss-label")];
  let start, xyxy;
  const show = (drawn) => {
    xyxy = drawn;
    overlay.replaceChildren(xyxy ? box(xyxy) : "");
    $("#save").disabled = !xyxy;
  };
  const showFrame = () => {
    const { arrived } = frames[when.value];
    picture.src = `${cameraPath(name)}/held.jpg?arrived=${arrived}`;
    $("output", dialog).textContent = clockTime(1000 * arrived);
    show(null);
  };
  Object.assign(when, { max: frames.length - 1, value: frames.length - 1, oninput: showFrame });
  label.replaceChildren(...classes.map((own) => new Option(own, own)));
  open({
    title: `Report a miss on ${name}`,
    hint: "Go back to a frame that shows the object, and drag a box around it.",
    size: frames.at(-1).size,
    isMiss: true,
    clear: showFrame,
    save: () => ask(`${cameraPath(name)}/miss`, { arrived: frames[when.value].arrived, label: label.value, xyxy }),
  });
  overlay.onpointerdown = (event) => (start = inFrame(event));
  overlay.onpointermove = (event) => {
    if (!event.buttons || !start) return;
    const end = inFrame(event);
    show([Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(start[axis], end[axis]))));
  };
}
