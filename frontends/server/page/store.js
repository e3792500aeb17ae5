// Recordings' text in localStorage. It holds no audio, voice print or token.
//
// Version 1 has `draftline/STARTED` for a recording, and `draftline/STARTED/N` for each of its segments.
// So a new word rewrites only its own segment, and two tabs never write to one key.

import { Recording } from "./recording.js";

const VERSION = 1;
const PREFIX = "draftline/";

const pack = ({ word, start, end, confidence }) => [word, start, end, confidence];
const unpack = ([word, start, end, confidence]) => ({ word, start, end, confidence });
const keyOf = (recording) => PREFIX + recording.started;

export class Store {
  /** True once something on the page would be lost with it. */
  failed = false;
  #onProblem;

  constructor(onProblem) {
    this.#onProblem = onProblem;
  }

  /** Oldest first. What cannot be read is left as it is. */
  load() {
    const recordings = [];
    this.#attempt(() => {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
      keys.sort(new Intl.Collator("en", { numeric: true }).compare);
      for (const [key, parts] of Map.groupBy(keys, (key) => key.split("/", 2).join("/"))) {
        try {
          recordings.push(read(key, parts.filter((part) => part !== key)));
        } catch {
          this.#onProblem("A recording in this browser is damaged or from a later version, and is not shown.");
        }
      }
    });
    return recordings.sort((a, b) => new Date(a.started) - new Date(b.started));
  }

  /** Keep a recording's heading, and its segment at `place` if one is given. */
  keep(recording, place) {
    const { file, started, names, error, segments } = recording;
    const [key, segment] = [keyOf(recording), segments[place]];
    this.#attempt(() => {
      localStorage.setItem(key, JSON.stringify({ version: VERSION, file, started, names: [...names], error }));
      if (segment) localStorage.setItem(`${key}/${place}`, JSON.stringify({ ...segment, words: segment.words.map(pack) }));
      else if (place !== undefined) localStorage.removeItem(`${key}/${place}`);
    });
  }

  forget(recording) {
    this.#attempt(() => {
      for (const key of Object.keys(localStorage)) if (key.startsWith(keyOf(recording))) localStorage.removeItem(key);
    });
  }

  #attempt(work) {
    try {
      work();
    } catch {
      this.failed = true;
      this.#onProblem("This browser's storage is full or turned off. Save the transcript before you leave.");
    }
  }
}

function read(key, segmentKeys) {
  const heading = JSON.parse(localStorage.getItem(key));
  if (heading.version !== VERSION) throw new Error("unknown version");
  const recording = new Recording(heading);
  for (const segment of segmentKeys.map((part) => JSON.parse(localStorage.getItem(part)))) {
    recording.segments.push({ ...segment, words: segment.words.map(unpack) });
  }
  return recording;
}
