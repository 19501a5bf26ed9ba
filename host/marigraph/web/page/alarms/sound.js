// The siren and the chime. Each lasts less than a second, so silence follows as soon as they are no longer played.

const SOUNDS = {
  siren: { waveform: "square", volume: 0.25, pitchesHz: [960, 720, 960, 720] },
  chime: { waveform: "triangle", volume: 0.5, pitchesHz: [660, 520] },
};
const NOTE_S = 0.2;
const FADE_S = 0.05; // A sound that stopped at full volume would click.

const audio = new AudioContext();

export function play(name) {
  if (audio.state !== "running") {
    return;
  }
  const { waveform, volume, pitchesHz } = SOUNDS[name];
  const oscillator = new OscillatorNode(audio, { type: waveform });
  const amplifier = new GainNode(audio, { gain: volume });
  const end = audio.currentTime + pitchesHz.length * NOTE_S;
  pitchesHz.forEach((pitch, index) => oscillator.frequency.setValueAtTime(pitch, audio.currentTime + index * NOTE_S));
  amplifier.gain.setTargetAtTime(0, end - FADE_S, FADE_S / 5);
  oscillator.connect(amplifier).connect(audio.destination);
  oscillator.start();
  oscillator.stop(end);
}

/** Show "Sound is off" until the browser allows sound, which it does at the first click or key press. */
export function setUpSound() {
  const notice = document.getElementById("sound-off");
  const showState = () => {
    notice.hidden = audio.state === "running";
  };
  const playTest = () => audio.resume().then(() => play("chime"));
  audio.onstatechange = showState;
  showState();
  for (const gesture of ["click", "keydown"]) {
    addEventListener(gesture, () => audio.resume(), { capture: true });
  }
  document.getElementById("test-sound").onclick = playTest;
  notice.querySelector("button").onclick = playTest;
}
