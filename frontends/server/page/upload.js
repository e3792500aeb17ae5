// A file, sent to /v1/audio/transcriptions.

import { $, showProblem, showStatus } from "./dom.js";
import { clock } from "./recording.js";
import { authorization, refusal } from "./requests.js";
import { options, token } from "./settings.js";

/** Rejects if the transcript is not whole, a damaged file's included. */
export async function transcribeFile(file, view, signal, { max_upload_bytes: limit }) {
  // A browser would report the server's own refusal, in mid-upload, as a network error.
  if (file.size > limit) throw new Error(`${file.name} is over this server's limit of ${limit / 2 ** 20} MiB.`);
  showProgress(`Sending ${file.name}`, 0);
  try {
    const { tracks } = await send(file, signal, ({ segment, duration }) => {
      view.addFinal(segment);
      const heard = duration ? `${clock(segment.end)} of ${clock(duration)}` : clock(segment.end);
      showProgress(`Transcribing: ${heard}`, duration ? segment.end / duration : null);
    });
    if (tracks) showProblem(tracks);
  } finally {
    $("progress").hidden = true;
  }
}

function showProgress(status, share) {
  showStatus(status);
  $("progress").hidden = false;
  if (share === null) $("progress").removeAttribute("value");
  else $("progress").value = share;
}

function form(file) {
  const { hotwords = [], language, diarize } = options();
  const body = new FormData();
  body.append("file", file);
  body.append("stream", "true");
  for (const phrase of hotwords) body.append("keywords[]", phrase);
  if (language) body.append("language", language);
  if (diarize) body.append("response_format", "diarized_json");
  return body;
}

// Unlike fetch, XMLHttpRequest tells how much has been sent.
function send(file, signal, onSegment) {
  return new Promise((resolve, reject) => {
    const http = new XMLHttpRequest();
    let read = 0;
    function takeEvents() {
      const events = http.status === 200 ? http.responseText.slice(read).split("\n\n").slice(0, -1) : [];
      for (const text of events) {
        read += text.length + 2;
        const event = JSON.parse(text.slice("data: ".length));
        if (event.type === "transcript.text.delta") onSegment(event);
        else if (event.error || event.warning) reject(new Error(event.error?.message ?? event.warning));
        else if (event.type === "transcript.text.done") resolve(event);
      }
    }
    http.open("POST", "v1/audio/transcriptions");
    for (const header of Object.entries(authorization(token()))) http.setRequestHeader(...header);
    http.upload.onprogress = ({ loaded, total }) => showProgress(`Sending ${file.name}`, loaded / total);
    http.upload.onload = () => showProgress(`Transcribing ${file.name}`, null);
    http.onreadystatechange = () => {
      const unused = http.readyState === http.HEADERS_RECEIVED && http.getResponseHeader("Draftline-Unused-Hints");
      if (unused) showProblem(`This model cannot spell these, so they were left out: ${decodeURIComponent(unused)}`);
    };
    http.onprogress = takeEvents;
    http.onloadend = () => {
      takeEvents();
      if (http.status > 200) reject(refusal(http.status, http.responseText, token()));
      else reject(new Error("The connection to the server broke off. Open the file again."));
    };
    signal.addEventListener("abort", () => {
      reject(new Error("It was cancelled."));
      http.abort();
    });
    http.send(form(file));
  });
}
