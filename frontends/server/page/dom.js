export const $ = (id) => document.getElementById(id);

/** Text only ever goes into the page this way, as text nodes. */
export function element(tag, className = "", textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

export function showProblem(text) {
  $("problem").textContent = text ?? "";
  $("problem").hidden = !text;
}

export function showStatus(text) {
  $("status").textContent = text;
}
