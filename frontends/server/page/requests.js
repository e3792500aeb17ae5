// Requests to the server, and what to tell the user when one fails.

const PATIENCE_MS = 10_000;

/** `code` is one of the server's error codes, or "unreachable". */
export class ServerError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export function authorization(token) {
  // No server has such a token, and a header could not hold it.
  if (/[^!-~]/.test(token)) throw refusal(401, "", token);
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export function refusal(status, body, token) {
  if (status === 401) {
    const cause = token ? "That token is wrong." : "This server needs a token.";
    return new ServerError("unauthorized", `${cause} Enter the one that it was started with.`);
  }
  try {
    const { code, message } = JSON.parse(body).error;
    return new ServerError(code, message);
  } catch {
    return new ServerError("unreachable", `The server cannot be reached: a proxy answered with ${status}.`);
  }
}

/** Resolves to the answer's headers and body. */
export async function request(path, token, { body, signal, patienceMs = PATIENCE_MS } = {}) {
  const headers = authorization(token);
  const signals = [AbortSignal.timeout(patienceMs), signal].filter(Boolean);
  let response, blob;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body, signal: AbortSignal.any(signals) });
    blob = await response.blob();
  } catch {
    signal?.throwIfAborted();
    throw new ServerError("unreachable", "The server cannot be reached.");
  }
  if (!response.ok) throw refusal(response.status, await blob.text(), token);
  return { headers: response.headers, blob };
}
