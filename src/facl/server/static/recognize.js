// The inputs of the recognition section: files, and the live camera.

import { sendRequest } from "./api.js";
import { Camera } from "./camera.js";
import { query, showMessage } from "./dom.js";
import { attachFileSources } from "./files.js";
import { model } from "./model.js";
import { renderNeighbors, renderPrediction, renderVerdict } from "./prediction-view.js";
import { addResults, PREDICTION_PARAMS } from "./results.js";
import { sleep } from "./scheduling.js";

const FRAME_INTERVAL_MS = 200;
const ERROR_DELAY_MS = 2000;

const section = query("#recognize");
const liveView = query("#live");
const message = query("#intake-message");
const camera = new Camera(section, {
  onItems: receiveItems,
  onError: (text) => showMessage(message, [text], { isError: true }),
  onStart: predictContinuously,
});

function receiveItems(items, notices = []) {
  showMessage(message, notices);
  addResults(items);
}

function renderLiveStatus(heading, caption) {
  renderVerdict(liveView, heading, caption);
  renderNeighbors(liveView);
}

async function predictFrame() {
  if (!model.classes.size) return renderLiveStatus("No classes yet", "Teach one, and its name appears here.");
  const frame = camera.captureFrame();
  if (!frame) return;
  try {
    const { body: [prediction] } = await sendRequest("POST", "predict", { files: [frame.file], params: PREDICTION_PARAMS });
    renderPrediction(liveView, prediction);
    renderNeighbors(liveView, prediction.neighbors);
  } catch (error) {
    renderLiveStatus("Trying again…", error.message);
    await sleep(ERROR_DELAY_MS);
  }
}

/** Keep one request in flight until the camera's stream is stopped or replaced. */
async function predictContinuously() {
  const { stream } = camera;
  renderLiveStatus("Checking…", "");
  while (stream && camera.stream === stream) {
    await Promise.all([document.hidden || predictFrame(), sleep(FRAME_INTERVAL_MS)]);
  }
}

attachFileSources(section, document, receiveItems);
camera.captureButton.onclick = () => {
  const frame = camera.captureFrame();
  if (frame) receiveItems([frame]);
};
