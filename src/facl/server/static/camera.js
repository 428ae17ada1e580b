// The live camera of one section. At most one section has it open.

import { createElement, getButton, query } from "./dom.js";
import { openFilePicker } from "./files.js";

const MAX_FRAME_SIDE = 720;
const ERROR_MESSAGES = {
  NotAllowedError: "The camera is blocked. Allow it for this page in your browser’s settings.",
  NotFoundError: "No camera was found.",
};
let activeCamera = null;
let frameCount = 0;

export class Camera {
  #container;
  #video;
  #callbacks;
  #deviceIds = [];

  /** `callbacks` has `onItems` for photos from a phone's own camera app, `onError` and `onStart`. */
  constructor(section, callbacks) {
    this.#container = query(".camera", section);
    this.#video = query("video", section);
    this.#callbacks = callbacks;
    this.captureButton = getButton("capture", section);
    const openButton = query('[data-source="camera"]', section);
    openButton.onclick = () => this.#open();
    getButton("switch", section).onclick = () => this.#selectNextDevice();
    getButton("stop", section).onclick = () => {
      this.stop();
      openButton.focus();
    };
  }

  get stream() {
    return this.#video.srcObject;
  }

  stop() {
    for (const track of this.stream?.getTracks() ?? []) track.stop();
    this.#video.srcObject = null;
    this.#container.hidden = true;
  }

  /** Return the current frame as `{file, path}`, or null if there is none. */
  captureFrame() {
    const { videoWidth, videoHeight } = this.#video;
    if (!this.stream || !videoWidth) return null;
    const scale = Math.min(1, MAX_FRAME_SIDE / Math.max(videoWidth, videoHeight));
    const canvas = createElement("canvas", { width: Math.round(scale * videoWidth), height: Math.round(scale * videoHeight) });
    canvas.getContext("2d").drawImage(this.#video, 0, 0, canvas.width, canvas.height);
    // `toBlob` can take seconds on a busy device, and its frame would arrive after the form's submission.
    const [, base64] = canvas.toDataURL("image/jpeg", 0.9).split(",");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const path = `camera-${++frameCount}.jpg`;
    return { file: new File([bytes], path, { type: "image/jpeg" }), path };
  }

  #open() {
    // Browsers offer a live camera only over HTTPS and on localhost.
    if (navigator.mediaDevices) this.#start({ facingMode: "environment" });
    else openFilePicker({ accept: "image/*", capture: "environment" }, this.#callbacks.onItems);
  }

  #selectNextDevice() {
    const index = this.#deviceIds.indexOf(this.stream.getVideoTracks()[0].getSettings().deviceId);
    this.#start({ deviceId: { exact: this.#deviceIds[(index + 1) % this.#deviceIds.length] } });
  }

  async #start(constraints) {
    try {
      activeCamera?.stop(); // A phone cannot open two cameras at once.
      const stream = await navigator.mediaDevices.getUserMedia({ video: constraints });
      activeCamera?.stop(); // Another may have started during the permission prompt.
      activeCamera = this;
      this.#video.srcObject = stream;
      await this.#video.play();
      const devices = await navigator.mediaDevices.enumerateDevices();
      this.#deviceIds = devices.filter(({ kind }) => kind === "videoinput").map(({ deviceId }) => deviceId);
    } catch (error) {
      this.#callbacks.onError(ERROR_MESSAGES[error.name] ?? "The camera couldn’t start. Another program may be using it.");
      return;
    }
    getButton("switch", this.#container).hidden = this.#deviceIds.length < 2;
    this.#container.hidden = false;
    this.captureButton.focus();
    this.#callbacks.onStart?.();
  }
}
