// One segment on the page: its time, its speaker and its words.

import { element } from "./dom.js";
import { clock } from "./recording.js";

const DOUBTFUL_BELOW = 0.5;
// It ends a Thai word that the next follows with no space, and is not in the segment's text.
const RUNS_ON = /\u200b$/;

const bare = (word) => word.toLowerCase().replace(/\p{P}/gu, "");

export function newLine() {
  const line = element("div", "line");
  line.append(element("time"), Object.assign(element("p"), { dir: "auto" }));
  return line;
}

/** `stateOf` gives "draft", "corrected" or "" for a word's place. */
export function drawLine(line, { start, text, words, language }, stateOf) {
  const [time, paragraph] = [line.querySelector("time"), line.querySelector("p")];
  time.textContent = clock(start);
  time.dataset.start = start;
  paragraph.lang = language ?? "";
  const before = new Set([...paragraph.children].map((span) => bare(span.textContent)));
  let offset = 0;
  words.forEach(({ word: spelling, start, confidence }, place) => {
    const word = spelling.replace(RUNS_ON, "");
    // Spans stay in place from one partial to the next, so that a change of state can fade.
    if (!paragraph.children[place]) paragraph.append("", element("span"));
    const span = paragraph.children[place];
    const state = stateOf(place);
    const found = text.indexOf(word, offset);
    span.previousSibling.data = text.slice(offset, found);
    offset = found + word.length;
    const rewritten = state !== "draft" && span.textContent !== "" && !before.has(bare(word));
    const changed = rewritten || (span.classList.contains("changed") && span.textContent === word);
    const doubtful = state !== "draft" && confidence < DOUBTFUL_BELOW;
    span.className = ["word", state, changed && "changed", doubtful && "doubtful"].filter(Boolean).join(" ");
    span.title = doubtful ? `${Math.round(100 * confidence)}% confident` : "";
    span.dataset.start = start;
    span.textContent = word;
  });
  while (paragraph.childNodes.length > 2 * words.length) paragraph.lastChild.remove();
}
