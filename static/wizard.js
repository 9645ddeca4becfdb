// Keeps the input that is typed between an htmx request and its response, which replaces the fields.
// Requests are serialized by hx-sync, so a change in that interval is sent after the response.
const wizard = document.getElementById("wizard");
htmx.config.defaultSettleDelay = 0; // new fields get their listeners during the swap
let sentValues = new Map();
let pendingEdits = null; // { controls, focused }

function getControlKey({ name, type, value }) {
  return type === "checkbox" || type === "radio" ? `${name}=${value}` : name;
}

function getValueProperty({ type }) {
  return { checkbox: "checked", radio: "checked", file: "files" }[type] ?? "value";
}

function readValue(control) {
  return control.type === "file" ? control.files[0] : control[getValueProperty(control)];
}

function mapControls() {
  const controls = wizard.querySelectorAll("input:not([type=hidden]), select, textarea");
  return new Map([...controls].map((control) => [getControlKey(control), control]));
}

// Returns whether `target` has changed. A select keeps its value if it lacks the option.
function copyValue(source, target) {
  if (!target || readValue(target) === readValue(source)) return false;
  if (target.options && ![...target.options].some(({ value }) => value === source.value)) return false;
  const property = getValueProperty(source);
  target[property] = source[property];
  return true;
}

function restoreFocus({ control, start, end }, target) {
  if (!target || control.isConnected) return;
  for (const details of wizard.querySelectorAll("details")) details.open ||= details.contains(target);
  target.focus({ preventScroll: true });
  if (typeof start === "number") target.setSelectionRange(start, end);
}

function showFailure() {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", role: "alert" });
  notice.textContent = "The site did not respond. Your input is still here. If you chose a file, choose it again.";
  document.getElementById("problems").replaceChildren(notice);
  notice.scrollIntoView({ block: "nearest" });
}

wizard.addEventListener("htmx:beforeRequest", () => {
  sentValues = new Map([...mapControls()].map(([key, control]) => [key, readValue(control)]));
  for (const field of wizard.querySelectorAll("[name=upload]")) field.remove(); // an id is valid once
});

wizard.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.status >= 400) {
    Object.assign(detail, { target: document.getElementById("problems"), swapOverride: "innerHTML show:top" });
    return;
  }
  const control = document.activeElement;
  pendingEdits = {
    controls: [...mapControls()].filter(([key, each]) => readValue(each) !== sentValues.get(key)),
    focused: { control, start: control.selectionStart, end: control.selectionEnd },
  };
});

wizard.addEventListener("htmx:afterSwap", () => {
  if (!pendingEdits) return;
  const { controls, focused } = pendingEdits;
  pendingEdits = null;
  const current = mapControls();
  const restored = controls.filter(([key, old]) => copyValue(old, current.get(key))).map(([key]) => current.get(key));
  restoreFocus(focused, current.get(getControlKey(focused.control)));
  // Any request sends every field, but only that of a file input sends its file.
  const triggers = restored.filter((control) => control.hasAttribute("hx-post"));
  const trigger = triggers.find(({ type }) => type === "file") ?? triggers[0];
  if (trigger) setTimeout(() => htmx.trigger(trigger, "change"));
});

wizard.addEventListener("htmx:load", ({ target }) => {
  if (target.id === "problems") target.firstElementChild?.scrollIntoView({ block: "nearest" });
});

// A link to another step saves this one first.
wizard.addEventListener("click", (event) => {
  const link = event.target.closest(".steps a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  fetch("", { method: "POST", body: new FormData(wizard), redirect: "manual" }).then(() => location.assign(link.href), showFailure);
});

for (const failure of ["htmx:sendError", "htmx:responseError"]) wizard.addEventListener(failure, showFailure);
