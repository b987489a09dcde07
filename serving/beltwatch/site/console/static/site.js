// Requests to the site. Each fails with a sentence for an operator, never the browser's own words.

const PATIENT_MS = 30_000;
const REST_FOR_WORK = 4;

export class NoAnswer extends Error {
  message = "The site did not answer.";
}

export async function ask(path, { method = "GET", body, timeout = PATIENT_MS } = {}) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  let answer;
  try {
    const signal = AbortSignal.timeout(timeout);
    answer = await fetch(path, { method, headers, body: JSON.stringify(body), signal });
    if (answer.ok) return await answer.json();
  } catch {
    throw new NoAnswer();
  }
  const content = await answer.json().catch(() => null);
  if (!content?.error) throw new NoAnswer(); // such as a proxy's own page
  throw Object.assign(new Error(content.error), { status: answer.status });
}

export const post = (path, body = {}) => ask(path, { method: "POST", body });
export const remove = (path) => ask(path, { method: "DELETE" });
export const cameraPath = (name) => `api/cameras/${encodeURIComponent(name)}`;
export const framePath = (event) => `pictures/${event.id}.frame.jpg`;

// A fault in one round must not end the updates. The pause after a slow round grows with it, as far as
// `longestMs`, so that an open console does not keep a busy site from its cameras.
export async function repeat(work, shortestMs, longestMs = shortestMs) {
  for (;;) {
    const began = performance.now();
    await work().catch(reportError);
    const rest = REST_FOR_WORK * (performance.now() - began);
    await new Promise((resume) => setTimeout(resume, Math.min(Math.max(rest, shortestMs), longestMs)));
  }
}
