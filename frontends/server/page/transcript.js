// A recording on the page. Whatever it shows is also in its `Recording`, and in the store.

import { $, element } from "./dom.js";
import { drawLine, newLine } from "./line.js";

const COLOURS = 8;

export class RecordingView {
  recording;
  section = element("section");
  #store;
  #note = element("p", "note");
  #open = null;
  #colours = new Map();

  /** It appears with its first word. */
  constructor(recording, store) {
    this.recording = recording;
    this.#store = store;
    this.section.append(element("h2", "", recording.title), this.#note);
    recording.segments.forEach((segment, place) => {
      this.#draw(place, () => (segment.unfinished ? "draft" : ""));
      this.#closeLine();
    });
    if (recording.segments.length) this.#note.textContent = recording.note;
  }

  showPartial({ text, words, corrected_words: corrected }) {
    if (!words.length) return this.#takeBack();
    const place = this.#put({ start: words[0].start, end: words.at(-1).end, text, words, unfinished: true });
    this.#draw(place, (at) => (at < corrected ? "corrected" : "draft"));
  }

  addFinal({ speaker, language, start, end, text, words }) {
    this.#draw(this.#put({ speaker, language, start, end, text, words }), () => "");
    this.#closeLine();
  }

  /** `error` says why it is incomplete. Words that never became final stay. */
  end(error) {
    this.#closeLine();
    this.recording.error = error;
    this.#note.textContent = this.recording.note;
    if (this.recording.segments.length) this.#store.keep(this.recording);
  }

  remove() {
    this.section.remove();
    this.#store.forget(this.recording);
  }

  /** A segment takes the place of an unfinished one. */
  #put({ words, ...rest }) {
    const { segments } = this.recording;
    const place = segments.length - (this.#open ? 1 : 0);
    const timed = words.map(({ word, start, end, confidence }) => ({ word, start, end, confidence }));
    segments[place] = { ...rest, words: timed };
    this.#store.keep(this.recording, place);
    return place;
  }

  #takeBack() {
    if (!this.#open) return;
    this.#open.remove();
    this.#open = null;
    const { segments } = this.recording;
    segments.pop();
    if (segments.length) this.#store.keep(this.recording, segments.length);
    else this.remove();
  }

  #draw(place, stateOf) {
    const { segments } = this.recording;
    if (!this.#open) {
      this.#note.before((this.#open = newLine()));
      this.#open.classList.add("open");
      // A screen reader would otherwise read out every partial.
      this.#open.ariaHidden = "true";
      if (!this.section.isConnected) $("transcript").append(this.section);
    }
    drawLine(this.#open, segments[place], stateOf);
    const { speaker } = segments[place];
    if (!speaker) return;
    if (!this.#colours.has(speaker)) this.#colours.set(speaker, this.#colours.size % COLOURS);
    this.#open.dataset.colour = this.#colours.get(speaker);
    if (speaker !== segments[place - 1]?.speaker) this.#open.prepend(this.#nameButton(speaker));
  }

  #closeLine() {
    if (!this.#open) return;
    this.#open.classList.remove("open");
    this.#open = this.#open.ariaHidden = null;
  }

  #nameButton(speaker) {
    const button = element("button", "speaker", this.recording.nameOf(speaker));
    Object.assign(button, { value: speaker, title: "Rename", onclick: () => this.#askForName(speaker) });
    return button;
  }

  #askForName(speaker) {
    $("name").value = this.recording.nameOf(speaker);
    $("rename").onsubmit = () => this.#rename(speaker, $("name").value.trim());
    $("rename").showModal();
    $("name").select();
  }

  #rename(speaker, name) {
    if (name) this.recording.names.set(speaker, name);
    else this.recording.names.delete(speaker);
    this.#store.keep(this.recording);
    for (const button of this.section.querySelectorAll(".speaker")) button.textContent = this.recording.nameOf(button.value);
  }
}
