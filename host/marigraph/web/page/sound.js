// The alarm's tones. Each lasts less than a second, so silence follows as soon as they are no longer asked for.

const TUNES = {
  alert: { shape: "square", volume: 0.25, notes: [960, 720, 960, 720] },
  attention: { shape: "triangle", volume: 0.5, notes: [660, 520] },
};
const NOTE = 0.2; // seconds

const audio = new AudioContext();
const [notice, test] = ["sound-off", "test-sound"].map((id) => document.getElementById(id));

export function play(tune) {
  if (audio.state !== "running") return;
  const { shape, volume, notes } = TUNES[tune];
  const oscillator = audio.createOscillator();
  const gain = new GainNode(audio, { gain: volume });
  oscillator.type = shape;
  notes.forEach((hertz, i) => oscillator.frequency.setValueAtTime(hertz, audio.currentTime + i * NOTE));
  const end = audio.currentTime + notes.length * NOTE;
  gain.gain.setTargetAtTime(0, end - 0.05, 0.01);
  oscillator.connect(gain).connect(audio.destination);
  oscillator.start();
  oscillator.stop(end);
}

export function offerSound() {
  audio.onstatechange = () => {
    notice.hidden = audio.state === "running";
    test.hidden = !notice.hidden;
  };
  audio.onstatechange();
  for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume(), { capture: true });
  test.onclick = notice.querySelector("button").onclick = () => audio.resume().then(() => play("attention"));
}
