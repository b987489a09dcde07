// What came of the last click. It floats, so nothing moves when it comes or goes.
import { $ } from "./dom.js";
import { NoAnswer } from "./site.js";

const SHOWN_MS = 10_000;
const notice = $("#notice");
let timer;
let awaitsConnection = false;

function show(level, text) {
  clear();
  notice.dataset.level = level;
  notice.textContent = text;
  timer = setTimeout(clear, SHOWN_MS);
}

function clear() {
  clearTimeout(timer);
  notice.textContent = "";
  awaitsConnection = false;
}

export const tell = (text) => show("done", text);

// `failure` says what was not done, as in "The mark was not saved."
export async function attempt(failure, work) {
  clear();
  try {
    await work();
  } catch (error) {
    show("warn", `${failure} ${error.message}`);
    awaitsConnection = error instanceof NoAnswer;
  }
}

document.addEventListener("reconnected", () => {
  if (awaitsConnection) clear();
});
