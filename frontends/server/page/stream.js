// A stream to /v1/stream that outlives dropped connections and restarts, as the Python client's does.

import { ServerError } from "./requests.js";

const MAX_UNSETTLED_S = 300;
// The server speaks at least every 5 s.
const SILENT_SERVER_MS = 15_000;
const SILENT_AFTER_END_MS = 7000;
const RESUMABLE = ["unreachable", "shutdown", "busy", "idle"];
// A resumed stream gives these finals again: a part of a segment, or one that a shutdown cut in mid-word.
const NO_RESUME_POINT = ["speaker", "end"];

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Stream {
  #settings;
  #socket = null;
  #everReady = false;
  #point = { sample: 0, index: 0 };
  #samples = 0;
  #sentAt = 0;
  #unsettled = [];
  #unansweredHotwords = [];
  #heldFinals = [];
  #heardS = 0;
  #ended = false;
  #endTimer;
  #abandon = new AbortController();

  /** `onMessage` gets partials, finals and answers to hotwords, and `onConnection` whether there is one. */
  constructor({ rate, token, options, onMessage, onConnection }) {
    this.#settings = { rate, token, options, onMessage, onConnection };
  }

  /** Resolves after `end` and the last final, and rejects when the stream fails for good. */
  async run() {
    try {
      while (!(await this.#exchangeOrWait()));
    } finally {
      clearTimeout(this.#endTimer);
      this.#deliverFinals();
    }
  }

  send(block) {
    this.#unsettled.push({ first: this.#samples, block });
    this.#samples += block.length;
    this.#sentAt = performance.now();
    this.#socket?.send(block);
    if (this.#samples - this.#point.sample > MAX_UNSETTLED_S * this.#settings.rate) this.#giveUp();
  }

  setHotwords(phrases) {
    if (this.#ended) return;
    this.#unansweredHotwords.push(phrases);
    this.#say({ type: "hotwords", phrases });
  }

  end() {
    if (this.#ended) return;
    this.#ended = true;
    this.#say({ type: "end" });
    this.#awaitEnd();
  }

  /** Milliseconds since the audio at this stream time was captured. */
  age(seconds) {
    return performance.now() - this.#sentAt + 1000 * (this.#samples / this.#settings.rate - seconds);
  }

  async #exchangeOrWait() {
    try {
      await this.#exchange();
      return true;
    } catch (error) {
      if (!this.#everReady || !RESUMABLE.includes(error.code)) throw error;
      this.#settings.onConnection(false);
      // The jitter keeps a restarted server's clients from arriving together.
      await sleep(500 + 500 * Math.random());
      return false;
    }
  }

  async #exchange() {
    const { signal } = this.#abandon;
    signal.throwIfAborted();
    const socket = this.#connect();
    let silence;
    try {
      await new Promise((resolve, reject) => {
        const lost = () => reject(new ServerError("unreachable", "The server is full, or takes no WebSocket."));
        silence = setTimeout(lost, SILENT_SERVER_MS);
        signal.onabort = () => reject(signal.reason);
        socket.onclose = lost;
        socket.onopen = () => this.#replay(socket);
        socket.onmessage = ({ data }) => {
          clearTimeout(silence);
          silence = setTimeout(lost, SILENT_SERVER_MS);
          const message = JSON.parse(data);
          if (message.type === "done") resolve();
          else if (message.type === "error") reject(new ServerError(message.code, message.message));
          else this.#handle(message);
        };
      });
    } finally {
      clearTimeout(silence);
      this.#socket = socket.onmessage = null;
      socket.close();
    }
  }

  #connect() {
    const { token } = this.#settings;
    const url = new URL("v1/stream", location);
    url.protocol = url.protocol.replace("http", "ws");
    // A subprotocol is the one header that a page can set, and it allows few characters.
    const escaped = token.replace(/[^\w.-]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
    return new WebSocket(url, token ? ["token", escaped] : []);
  }

  /** All that the server has not answered. */
  #replay(socket) {
    const { rate, options } = this.#settings;
    this.#socket = socket;
    this.#say({ type: "start", sample_rate: rate, options, resume: [this.#point] });
    for (const phrases of this.#unansweredHotwords) this.#say({ type: "hotwords", phrases });
    for (const { first, block } of this.#unsettled) socket.send(block.subarray(Math.max(0, this.#point.sample - first)));
    if (this.#ended) this.#say({ type: "end" });
  }

  #handle(message) {
    const { options, onMessage, onConnection } = this.#settings;
    if (this.#ended) this.#awaitEnd();
    if (message.type === "ready") {
      this.#everReady = true;
      this.#heldFinals = [];
      onConnection(true);
    } else if (message.type === "progress") {
      this.#settle(message.resume[0]);
    } else if (message.type === "hotwords") {
      const phrases = this.#unansweredHotwords.shift();
      if (!message.error) options.hotwords = phrases;
      onMessage(message);
    } else if (message.type === "partial") {
      // While a resumed stream catches up, the words on screen must not shrink.
      if (message.words.length && message.audio_end < this.#heardS) return;
      this.#heardS = message.audio_end;
      onMessage(message);
    } else if (message.type === "final") {
      this.#heldFinals.push(message);
      if (NO_RESUME_POINT.includes(message.reason)) return;
      this.#heardS = 0;
      this.#settle({ sample: message.resume_sample, index: message.index + 1, state: message.resume_state });
      this.#deliverFinals();
    }
  }

  #deliverFinals() {
    for (const final of this.#heldFinals.splice(0)) this.#settings.onMessage(final);
  }

  #settle(point) {
    this.#point = { ...point, sample: Math.min(point.sample, this.#samples) };
    const kept = this.#unsettled.findIndex(({ first, block }) => first + block.length > point.sample);
    this.#unsettled.splice(0, kept < 0 ? Infinity : kept);
  }

  #say(message) {
    this.#socket?.send(JSON.stringify(message));
  }

  #awaitEnd() {
    clearTimeout(this.#endTimer);
    this.#endTimer = setTimeout(() => this.#giveUp(), SILENT_AFTER_END_MS);
  }

  #giveUp() {
    const seconds = Math.ceil((this.#samples - this.#point.sample) / this.#settings.rate);
    this.#abandon.abort(new Error(`The server stopped answering, so the last ${seconds} s may lack words.`));
  }
}
