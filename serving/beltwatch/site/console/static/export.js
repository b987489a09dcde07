// What a camera's marked frames hold, before they are downloaded.
import { element } from "./dom.js";
import { Panel, hint } from "./panel.js";
import { ask, cameraPath } from "./site.js";
import { counted } from "./words.js";

export async function exportFrames(name) {
  const { labelled, clear, unfinished, earlier } = await ask(`${cameraPath(name)}/marked-frames`);
  const kinds = [
    [labelled, "with confirmed objects"],
    [clear, "with only a false alarm, which will count as clear belt"],
    [unfinished, "that may show an object with no box. Mark the alarms around them, or finish them in LabelMe; until then they do not train."],
    [earlier, "of these from before the camera moved, in a zip of their own inside this one"],
  ];
  const lines = kinds.filter(([count]) => count).map(([count, text]) => element("p", {}, `${counted(count, "frame")} ${text}`));
  if (!lines.length) {
    new Panel(`Marked frames of ${name}`, null, hint("There are none yet. Mark an alarm, or report a miss.")).offer("Close");
    return;
  }
  const use = hint(`To train on them: beltwatch add ${name} ${name}-marked.zip`);
  const href = `${cameraPath(name)}/marked-frames.zip`;
  const download = element("a", { className: "button primary", href, download: "" }, "Export marked frames");
  new Panel(`Marked frames of ${name}`, null, ...lines, use).offer("Close", download);
}
