// A list whose buttons take no click that was aimed at what lay there a moment before.
import { setChildren } from "./dom.js";

const REACTION_MS = 800; // to notice that something has moved, and hold back a click

export class SteadyList {
  #parent;
  #build;
  #nodes = new Map();
  #timers = new WeakMap();

  constructor(parent, build) {
    this.#parent = parent;
    this.#build = build;
  }

  nodeOf(item) {
    return this.#nodes.get(item.id);
  }

  show(items) {
    const before = [...this.#nodes.values()];
    this.#nodes = new Map(items.map((item) => [item.id, this.nodeOf(item) ?? this.#build(item)]));
    const nodes = [...this.#nodes.values()];
    setChildren(this.#parent, nodes);
    const hasShrunk = nodes.length < before.length; // scrolled to its end, the whole list then slides
    nodes.forEach((node, index) => {
      if (hasShrunk || node !== before[index]) this.#settle(node);
    });
  }

  // Not `disabled`, which would take the keyboard's focus away.
  #settle(node) {
    const setWaiting = (isWaiting) => {
      for (const each of node.querySelectorAll("button")) each.ariaDisabled = String(isWaiting);
    };
    setWaiting(true);
    clearTimeout(this.#timers.get(node));
    this.#timers.set(node, setTimeout(setWaiting, REACTION_MS, false));
  }
}
