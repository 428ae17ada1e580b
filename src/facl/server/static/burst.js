// Burst capture: frames are taken for as long as the capture button is held.

const BURST_INTERVAL_MS = 250;

/** Call `onItems` with each frame that is captured by pointer or keyboard. */
export function attachBurstCapture(camera, onItems) {
  const button = camera.captureButton;
  let timer = null;

  function captureFrame() {
    const item = camera.captureFrame();
    if (item) onItems([item]);
  }

  function startBurst() {
    if (timer !== null) return;
    button.classList.add("recording");
    timer = setInterval(captureFrame, BURST_INTERVAL_MS);
    captureFrame();
  }

  function stopBurst() {
    button.classList.remove("recording");
    clearInterval(timer);
    timer = null;
  }

  button.onpointerdown = (event) => {
    button.setPointerCapture(event.pointerId);
    startBurst();
  };
  button.onkeydown = (event) => {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault(); // Suppresses the click.
    startBurst();
  };
  button.onkeyup = (event) => {
    event.preventDefault();
    stopBurst();
  };
  button.onlostpointercapture = button.onblur = stopBurst;
  button.oncontextmenu = (event) => event.preventDefault();
  // Assistive technology sends a click without pointer or key events.
  button.onclick = (event) => event.detail === 0 && captureFrame();
}
