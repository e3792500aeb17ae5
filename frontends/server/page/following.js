// Keeps the latest words in view, unless the reader has scrolled up.

import { $ } from "./dom.js";

const paper = $("paper");
let following = true;
let lastTop = 0;

// Only a move upwards is the reader's. New words and a narrower window also take the end out of view.
function notice() {
  if (paper.scrollHeight - paper.scrollTop - paper.clientHeight < 2) following = true;
  else if (paper.scrollTop < lastTop) following = false;
  lastTop = paper.scrollTop;
  $("latest").hidden = following;
  paper.classList.toggle("following", following);
}

export function showLatest() {
  paper.scrollTop = paper.scrollHeight;
  notice();
}

const sizes = new ResizeObserver(() => {
  notice();
  if (following) showLatest();
});
sizes.observe(paper);
sizes.observe($("transcript"));
paper.onscroll = notice;
$("latest").onclick = () => {
  showLatest();
  paper.focus();
};
