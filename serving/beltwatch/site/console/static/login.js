import { $, ask } from "./common.js";

$("#login").onsubmit = (event) => {
  event.preventDefault();
  ask("login", { token: $("#token").value }).then(
    () => location.reload(),
    (error) => ($(".error").textContent = error.message),
  );
};
