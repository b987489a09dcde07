import { showNoConnection, showStatus } from "./banner.js";
import { showCameras, showCamerasUnknown, showPictures } from "./cameras.js";
import { $, setText } from "./dom.js";
import { offerFilters } from "./filters.js";
import { showHistory } from "./history.js";
import { attempt } from "./notice.js";
import { ask, post, repeat } from "./site.js";
import { showStops } from "./stops.js";
import { clockTime } from "./words.js";

const SILENT_MS = 4000; // a site that hangs must look as dead as one that is gone
let last = null;
let isConnected = false;

async function refresh() {
  try {
    last = await ask("api/status", { timeout: SILENT_MS });
    if (!isConnected) $("#sign-out").hidden = !(await ask("api/session", { timeout: SILENT_MS })).has_token;
  } catch (error) {
    if (error.status === 401) location.reload();
    isConnected = false;
    showNoConnection(last);
    showCamerasUnknown();
    setText($("#clock"), "--:--:--");
    return;
  }
  if (!isConnected) document.dispatchEvent(new Event("reconnected"));
  isConnected = true;
  showStatus(last);
  showStops(last.stops);
  showCameras(last.cameras);
  offerFilters(last.cameras);
  setText($("#site"), last.site);
  setText($("#clock"), clockTime(last.time));
}

$("#sign-out").onclick = () =>
  attempt("You are still signed in.", async () => {
    await post("logout");
    location.reload();
  });

repeat(refresh, 500);
repeat(showPictures, 200, 1000);
repeat(showHistory, 1000, 5000);
