// The alert chime. The setting is stored, but after a page load browsers block audio until the first user gesture.

import { setText } from "../core/dom.js";

const STORAGE_KEY = "wingice.sound";
const TONE_OFFSETS_S = [0, 0.3, 0.6];
const TONE_DURATION_S = 0.15;

export function createSoundControl(button) {
  let context = null; // null while sound is off

  const isBlocked = () => context !== null && context.state !== "running";

  function render() {
    setText(button, !context ? "Sound off" : isBlocked() ? "Tap for sound" : "Sound on");
    button.classList.toggle("blocked", isBlocked());
  }

  function setEnabled(isEnabled) {
    context?.close();
    context = isEnabled ? new AudioContext() : null;
    context?.addEventListener("statechange", render);
    localStorage.setItem(STORAGE_KEY, isEnabled ? "on" : "off");
    render();
  }

  function playChime() {
    if (!context) return;
    for (const offsetSeconds of TONE_OFFSETS_S) {
      const tone = new OscillatorNode(context, { frequency: 880 });
      tone.connect(new GainNode(context, { gain: 0.3 })).connect(context.destination);
      tone.start(context.currentTime + offsetSeconds);
      tone.stop(context.currentTime + offsetSeconds + TONE_DURATION_S);
    }
  }

  button.addEventListener("click", () => {
    setEnabled(!context || isBlocked());
    playChime();
  });
  for (const type of ["click", "keydown"]) addEventListener(type, (event) => event.target !== button && isBlocked() && context.resume());
  setEnabled(localStorage.getItem(STORAGE_KEY) === "on");
  return { playChime };
}
