import { $ } from "./dom.js";
import { post } from "./site.js";

$("#login").oninput = () => ($(".error").textContent = "");
$("#login").onsubmit = (event) => {
  event.preventDefault();
  post("login", { token: $("#token").value }).then(
    () => location.reload(),
    (error) => ($(".error").textContent = error.message),
  );
};
