// Names come from users, so everything is built from nodes and text, never from HTML.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function box([left, top, right, bottom]) {
  return shape("rect", { x: left, y: top, width: right - left, height: bottom - top });
}

// A GET, or with a body a POST. A site that hangs must look as dead as one that is gone.
export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(path, { ...(body && post), signal: AbortSignal.timeout(4000) });
  const content = await answer.json();
  if (!answer.ok) throw Object.assign(new Error(content.error), { status: answer.status });
  return content;
}

// For a click: if it fails, the operator has to know.
export function orComplain(promise) {
  const problem = $("#problem");
  return promise.then(
    () => (problem.hidden = true),
    (error) => Object.assign(problem, { hidden: false, textContent: `That did not work: ${error.message}` }),
  );
}

export async function repeat(work, milliseconds) {
  for (;;) {
    await work().catch(() => {});
    await new Promise((resume) => setTimeout(resume, milliseconds));
  }
}

export const cameraPath = (name) => `api/cameras/${encodeURIComponent(name)}`;
export const clockTime = (time) => new Date(time).toLocaleTimeString([], { hour12: false });
