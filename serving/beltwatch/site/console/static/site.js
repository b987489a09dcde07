// Requests to the site. Each fails with a sentence for an operator, never the browser's own words.

const PATIENT_MS = 30_000;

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

// A fault in one round must not end the updates.
export async function repeat(work, milliseconds) {
  for (;;) {
    await work().catch(reportError);
    await new Promise((resume) => setTimeout(resume, milliseconds));
  }
}
