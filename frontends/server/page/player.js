// Plays an opened file from a word that is clicked. The file is only borrowed, so a reload ends that.

import { $, showProblem } from "./dom.js";

const player = $("player");
let playing = null;

export function makePlayable(section, file) {
  section.classList.add("playable");
  section.onclick = ({ target }) => {
    if (target.dataset.start && getSelection().isCollapsed) play(file, Number(target.dataset.start));
  };
}

export function closePlayer() {
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  player.load();
  player.hidden = true;
  playing = null;
}

async function play(file, seconds) {
  if (playing !== file) {
    closePlayer();
    player.src = URL.createObjectURL((playing = file));
    player.hidden = false;
  }
  const seek = () => (player.currentTime = seconds);
  if (player.readyState) seek();
  else player.onloadedmetadata = seek;
  try {
    await player.play();
  } catch (error) {
    if (error.name === "AbortError") return;
    closePlayer();
    showProblem(`This browser cannot play ${file.name}.`);
  }
}
