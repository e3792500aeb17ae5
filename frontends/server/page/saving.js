// Copying and downloading. Text and JSON are made here, so that they work while the server is down.

import { $, showStatus } from "./dom.js";
import { request } from "./requests.js";
import { token } from "./settings.js";

const CONVERSION_MS = 60_000;

const toText = (recordings) => recordings.map((recording) => recording.toText()).join("\n");
const toJson = (recordings) => `${JSON.stringify(recordings.length > 1 ? recordings : recordings[0])}\n`;

export async function copy(recordings) {
  try {
    await navigator.clipboard.writeText(toText(recordings));
  } catch {
    getSelection().selectAllChildren($("transcript"));
    throw new Error("The browser keeps the clipboard from this page. The text is selected for you to copy.");
  }
  showStatus("Copied");
}

export async function save(recordings, format) {
  if (format === "text") return download("transcript.txt", toText(recordings));
  if (format === "json") return download("transcript.json", toJson(recordings));
  try {
    const sending = { body: toJson(recordings), patienceMs: CONVERSION_MS };
    const { headers, blob } = await request(`v1/transcripts?format=${format}`, token(), sending);
    download(headers.get("Content-Disposition").split('"')[1], blob);
  } catch (error) {
    error.message += " Text and JSON can be saved without the server.";
    throw error;
  }
}

function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
