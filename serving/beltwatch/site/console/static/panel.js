// A dialog over the cameras and the history. It is not modal: a STOP must stay in sight and in reach.
import { $, button, element } from "./dom.js";

export class Panel {
  #error = element("p", { className: "error", role: "alert" });
  #actions = element("div", { className: "bar actions" });
  #opener = document.activeElement;

  // `view` is the frame, if there is one, and `parts` stand beside it.
  constructor(title, view, ...parts) {
    const heading = element("h2", {}, title);
    const side = element("fieldset", { className: "side" }, heading, ...parts, this.#error, this.#actions);
    this.node = element("dialog", { ariaLabel: title, tabIndex: -1 }, view?.node ?? "", side);
    this.node.onkeydown = (event) => {
      if (event.key === "Escape") this.close();
    };
    this.node.oninput = this.node.onpointerdown = () => this.complain("");
    $("#stage").lastElementChild.inert = true;
    $("#stage").append(this.node);
    this.node.show();
  }

  offer(closing, ...buttons) {
    this.#actions.replaceChildren(...buttons, button(closing, () => this.close()));
    this.node.focus({ preventScroll: true });
  }

  complain(text) {
    this.#error.textContent = text;
    if (text) this.#error.scrollIntoView({ block: "center" });
  }

  // Nothing else can be clicked meanwhile, and a failure leaves the operator's work as it is.
  async attempt(failure, work) {
    const side = $(".side", this.node);
    this.complain("");
    side.disabled = true;
    try {
      await work();
    } catch (error) {
      this.complain(`${failure} ${error.message}`);
    }
    side.disabled = false;
    this.node.focus({ preventScroll: true }); // a disabled button has lost it
  }

  close() {
    this.node.close();
    this.node.remove();
    $("#stage").lastElementChild.inert = false;
    this.#opener?.focus();
  }
}

export const hint = (text) => element("p", { className: "hint" }, text);
