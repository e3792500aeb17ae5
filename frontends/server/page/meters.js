// The sound level and the two delays.

import { $ } from "./dom.js";

const levels = Array(24).fill(0);
let partialDelays = [];

const showDelay = (id, ms) => ($(id).textContent = `${Math.max(0, Math.round(ms))} ms`);

export const showFinalDelay = (ms) => showDelay("final-latency", ms);

export function showPartialDelay(ms) {
  partialDelays = [...partialDelays.slice(-8), ms];
  showDelay("partial-latency", partialDelays.toSorted((a, b) => a - b)[partialDelays.length >> 1]);
}

export function resetMeters() {
  partialDelays = [];
  levels.fill(0);
  drawLevel([]);
}

export function drawLevel(samples) {
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  levels.push(Math.sqrt(peak / 32768));
  levels.shift();
  const { width, height } = $("level");
  const pen = $("level").getContext("2d");
  pen.clearRect(0, 0, width, height);
  pen.fillStyle = getComputedStyle($("level")).color;
  pen.beginPath();
  levels.forEach((level, place) => {
    const size = Math.max(5, level * height);
    pen.roundRect((place * width) / levels.length, (height - size) / 2, 5, size, 3);
  });
  pen.fill();
}
