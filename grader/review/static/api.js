// Calls the server's API with the token.

const TOKEN_KEY = `token ${document.documentElement.dataset.course}`;

/** The server did not answer, or no longer accepts the token. The request can be repeated later. */
export class ConnectionError extends Error {}

/** The server refused a request. */
export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.isConflict = status === 409;
  }
}

/** Moves the token from the URL to storage. There the tabs that were open before a restart find it too. */
export function storeTokenFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  localStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, "", "/");
  return true;
}

async function sendRequest(path, options, readBody) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY)}` };
  let response;
  let text;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers });
    if (response.ok) return await readBody(response);
    text = await response.text();
  } catch {
    throw new ConnectionError("The server is not running. Start `grader review` again, and open its new link.");
  }
  const message = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text).error : text;
  throw response.status === 401 ? new ConnectionError(message) : new RequestError(message, response.status);
}

export function postJson(path, body) {
  const json = JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  return sendRequest(path, { method: "POST", body: json }, (response) => response.json());
}

export const fetchAttachment = (digest) => sendRequest(`attachments/${digest}`, {}, (response) => response.blob());
