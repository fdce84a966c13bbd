// Requests to the server.

const TRIES_WHEN_BUSY = 4;
const POLL_MS = 400;
const NEEDS_A_TOKEN = "The server has another token now. Give that when the page asks, and try again.";
// A proxy's errors are not JSON.
const OF_A_PROXY = {
  413: "A proxy before the server refuses so large a request. In nginx, raise client_max_body_size.",
  502: "The proxy cannot reach the server. Check that knowe serve is running.",
  504: "The proxy has stopped waiting for the server. In nginx, raise proxy_read_timeout.",
};

export class Refusal extends Error {
  /** `fields` are those of the server's answer: `retry_with`, or `revision` and `changed`. */
  constructor(message, fields = {}) {
    super(message);
    Object.assign(this, fields);
  }
}

let wasUnauthorized = false;

/** Whether the server wants a token, or another one since it was restarted. */
export const isLockedOut = () => wasUnauthorized;
export const setToken = (token) => sessionStorage.setItem("token", token);
const hasToken = () => sessionStorage.getItem("token") !== null;
export const newJob = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const get = (route) => request(route, {});

const request = async (route, options) => (await fetched(route, options)).json();
const headersOf = (job) => ({ "X-Job": job, "Idempotency-Key": job });

export function post(route, fields, { signal, job = newJob() } = {}) {
  const headers = { "Content-Type": "application/json", ...headersOf(job) };
  return request(route, { method: "POST", body: JSON.stringify(fields), headers, signal });
}

/** `onProgress` hears `{done, total}` while the server looks at the photos, and otherwise nothing. */
export async function upload(route, photos, fields = {}, { signal, onProgress, job = newJob() } = {}) {
  const body = new FormData();
  for (const photo of photos) body.append("files", await photo.blob, photo.name);
  for (const [name, value] of Object.entries(fields)) for (const one of [value].flat()) body.append(name, one);
  let isOver = false;
  const poll = async () => {
    const { progress } = await get(`health?job=${job}`).catch(() => ({}));
    if (isOver) return;
    onProgress(progress);
    setTimeout(poll, POLL_MS);
  };
  if (onProgress) setTimeout(poll, POLL_MS);
  try {
    return await request(route, { method: "POST", body, signal, headers: headersOf(job) });
  } finally {
    isOver = true;
  }
}

/**
 * Run `send({job, signal})` until `wish` is aborted. Hanging up would leave open whether the change
 * was saved, so that waits for the server's word that it will not be.
 */
export async function cancellable(wish, job, send) {
  const line = new AbortController();
  const cancel = () => post("cancel", { job }).then(({ cancelled }) => cancelled && line.abort(), () => {});
  wish.addEventListener("abort", cancel);
  try {
    return await send({ job, signal: line.signal });
  } finally {
    wish.removeEventListener("abort", cancel);
  }
}

/** Resolves to a good response. A change whose answer was lost is sent again, which its key makes safe. */
export async function fetched(route, options, tries = TRIES_WHEN_BUSY) {
  const headers = { ...options.headers };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const response = await fetch(route, { ...options, headers }).catch((error) => {
    if (error.name === "AbortError") throw error;
    return null;
  });
  if (!response && tries === TRIES_WHEN_BUSY && options.method) return fetched(route, options, tries - 1);
  if (!response) throw new Refusal("The server cannot be reached. Check that knowe serve is running.");
  const { status } = response;
  if (!route.startsWith("health")) wasUnauthorized = status === 401; // That takes no token.
  if (response.ok) return response;
  if (status === 503 && tries > 1) {
    await new Promise((resume) => setTimeout(resume, 1000));
    return fetched(route, options, tries - 1);
  }
  const { detail, ...fields } = await response.json().catch(() => ({}));
  const cause = status === 401 ? NEEDS_A_TOKEN : detail?.replace(/(?<!:)\/\//g, "/"); // A path doubles a name's slash.
  throw new Refusal(cause ?? OF_A_PROXY[status] ?? `The server answered ${status}. Try again.`, { ...fields, status });
}
