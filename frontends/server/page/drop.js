// Files that are dragged onto the page.

import { $ } from "./dom.js";

// A drag that is cancelled may end with no event, but one that goes on repeats `dragover` more often.
const DRAG_ENDED_MS = 1000;

export function acceptDrops(onFiles) {
  let timer;
  const hide = () => ($("drop").hidden = true);
  document.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").hidden = false;
    clearTimeout(timer);
    timer = setTimeout(hide, DRAG_ENDED_MS);
  };
  document.ondragleave = ({ relatedTarget }) => relatedTarget || hide();
  document.ondrop = (event) => {
    hide();
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    onFiles(event.dataTransfer.files);
  };
}
