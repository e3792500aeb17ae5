// The token and the options, and which of them this server offers.

import { $ } from "./dom.js";
import { request } from "./requests.js";

const languageNames = new Intl.DisplayNames("en", { type: "language" });

export const token = () => $("token").value.trim();
export const hotwords = () => $("hotwords").value.split(/[,，、،]/).map((phrase) => phrase.trim()).filter(Boolean);

/** A session's options. What is left out is the server's to choose. */
export function options() {
  return {
    hotwords: hotwords().length ? hotwords() : undefined,
    language: $("language").value || undefined,
    diarize: $("diarize").checked || undefined,
  };
}

/** A stream's language and speakers cannot change on the way. */
export function lockSettings(locked) {
  $("language").disabled = $("diarize").disabled = locked;
}

export function askForToken() {
  $("token").hidden = false;
  $("token").select();
  $("token").focus();
}

/** Rejects if the server is down or wants another token, which a WebSocket's failure would not tell apart. */
export async function askServer(signal) {
  const info = JSON.parse(await (await request("v1/info", token(), { signal })).blob.text());
  $("model").textContent = info.model;
  offerLanguages(info.languages);
  $("speakers").hidden = !info.features.includes("diarize");
  $("diarize").checked &&= !$("speakers").hidden;
  return info;
}

function offerLanguages(codes) {
  const select = $("language");
  const chosen = select.value;
  const choices = codes.map((code) => new Option(languageNames.of(code), code, false, code === chosen));
  select.replaceChildren(select.options[0], ...choices.sort((a, b) => a.text.localeCompare(b.text)));
  select.hidden = codes.length < 2;
}
