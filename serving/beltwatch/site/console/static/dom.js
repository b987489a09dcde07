// Names come from users, so everything is built from nodes and text, never from HTML.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// The second click of a double click is never meant: it would repeat or undo the first.
export function button(text, work, properties = {}) {
  const node = element("button", { type: "button", ...properties }, text);
  node.onclick = (event) => {
    if (event.detail <= 1 && node.ariaDisabled !== "true") work();
  };
  return node;
}

// Writing the same text again would drop a selection, and make a screen reader repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Nodes that stay are not touched, so they keep the focus. Their order must not change.
export function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
