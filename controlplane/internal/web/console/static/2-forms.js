// The script posts a workspace's forms, so that an error loses nothing that the user typed and leaves no entry in the
// browser's history. A button's data-swap attribute lists the ids of the elements that the response replaces.

// The server gives up on a form after 30 s, unless it has a file or is marked with data-long-running.
const FORM_TIMEOUT = 65_000;

/**
 * Moves the focus to the first invalid field or error message.
 * @param {ParentNode} within
 */
function focusFirstError(within) {
  const invalid = within.querySelector("[aria-invalid], .error[role=alert], #notices [role=alert]");
  (invalid?.querySelector("input") ?? invalid)?.focus();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement | null} button
 * @returns {FormData | URLSearchParams} A file comes last, because the server reads no field after it.
 */
function bodyOf(form, button) {
  const data = new FormData(form, button);
  const file = data.get("file");
  data.delete("file");
  if (!file?.name) return new URLSearchParams(data);
  data.append("file", file);
  return data;
}

/** @param {HTMLInputElement} field */
const stateOf = (field) => (field.type === "checkbox" ? field.checked : field.value);

/**
 * Copies into the response's form what the server lacks: the chosen file, the passwords that it never sends back,
 * and what was typed after the form was sent. A file whose input has data-sent-once is not copied.
 * @param {Map<HTMLInputElement, string | boolean>} sent has the state of each field when the form was sent.
 * @param {HTMLFormElement} fresh
 * @returns {HTMLInputElement[]} the fields of the response's form that were given newer text.
 */
function carryOver(sent, fresh) {
  const retyped = [];
  for (const [field, state] of sent) {
    const isSame = ({ id, name, value }) => {
      if (field.id) return id === field.id;
      return name === field.name && (field.type !== "checkbox" || value === field.value);
    };
    const same = [...fresh.elements].find(isSame);
    if (!same || field.type === "hidden" || "sentOnce" in field.dataset) continue;
    if (field.type === "file") {
      same.files = field.files;
    } else if (field.type === "password") {
      same.value = field.value;
    } else if (stateOf(field) !== state) {
      same[field.type === "checkbox" ? "checked" : "value"] = stateOf(field);
      retyped.push(same);
    }
  }
  return retyped;
}

/**
 * Shows the page that the server has answered a form with.
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement | null} button
 * @param {XMLHttpRequest} xhr
 * @param {Map<HTMLInputElement, string | boolean>} sent
 */
function showResponse(form, button, xhr, sent) {
  // A response without the notices is not a console page. It may be a proxy's error page.
  const page = xhr.response?.getElementById("notices") ? xhr.response : null;
  const swapByID = (id) => swap(document.getElementById(id), page.getElementById(id));
  const action = form.getAttribute("action");
  const fresh = [...(page?.forms ?? [])].find((other) => other.getAttribute("action") === action);
  const unsavedMarks = [...document.querySelectorAll("[data-unsaved]")];
  const othersAreSaved = unsavedMarks.every((mark) => mark.closest("form") === form);
  // A conflict, or a dialog that is no longer offered, means that the whole page is out of date.
  const isOutdated = othersAreSaved && (fresh ? xhr.status === 409 : page && form.popover && xhr.status < 500);
  if (!fresh && !isOutdated) {
    const signedOut = xhr.status === 401;
    const { offline, signedOut: signInAgain } = document.body.dataset;
    if (form.popover) form.hidePopover();
    document.getElementById("notices").replaceChildren();
    showProblem(signedOut ? signInAgain : (page?.querySelector("[role=alert]")?.textContent ?? offline), signedOut);
    return;
  }
  const retyped = fresh ? carryOver(sent, fresh) : [];
  fresh?.toggleAttribute("data-unsaved", form.hasAttribute("data-unsaved"));
  if (button?.dataset.swap) {
    ["notices", ...button.dataset.swap.split(" ")].forEach(swapByID);
  } else if (isOutdated) {
    swapByID("main");
  } else {
    swapByID("notices");
    swap(form, fresh);
  }
  for (const field of retyped) field.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement | null} button
 */
async function send(form, button) {
  const fields = [...form.elements].filter((field) => field.name && !field.matches("button"));
  const sent = new Map(fields.map((field) => [field, stateOf(field)]));
  const body = bodyOf(form, button);
  const timeout = body instanceof FormData || "longRunning" in form.dataset ? 0 : FORM_TIMEOUT;
  const progress = form.querySelector("progress");
  progress?.removeAttribute("hidden");
  const xhr = await load(form.getAttribute("action"), { body, progress, timeout });
  progress?.setAttribute("hidden", "");
  const next = xhr.getResponseHeader("Edgelink-Location");
  if (next) {
    form.removeAttribute("data-unsaved");
    form.elements.before?.removeAttribute("data-unsaved");
    // If another form has unsaved changes, the user may cancel the navigation, so this form must stay
    // usable.
    form.ariaBusy = String(!document.querySelector("[data-unsaved]"));
    return location.assign(next);
  }
  form.ariaBusy = "false";
  showResponse(form, button, xhr, sent);
  if (xhr.status !== 200) focusFirstError(document);
  if (form.isConnected && form.dataset.queuedButton) {
    const waiting = document.getElementById(form.dataset.queuedButton);
    delete form.dataset.queuedButton;
    waiting.click();
  }
}

// A form is posted only once, however often its button is pressed. If a choice presses a hidden button during the
// request, that press is queued and sent afterwards.
document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (form.method !== "post") return;
  if (form.ariaBusy === "true") {
    if (button?.hidden) form.dataset.queuedButton = button.id;
    return event.preventDefault();
  }
  form.ariaBusy = "true";
  if (form.closest("main.page")) {
    event.preventDefault();
    send(form, button);
  }
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = "false")));

// A form has data-unsaved while it has an unsaved edit or long text. When the server renders a form with unsaved
// changes, it puts that attribute on the field "before".
for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => {
    const { form, name } = target;
    const isWorthKeeping = form?.elements.before
      ? !/^(try\.|ip$)/.test(name)
      : target.matches("textarea:not([data-sends])");
    if (isWorthKeeping && !form.popover) form.setAttribute("data-unsaved", "");
  });
}
addEventListener("beforeunload", (event) => document.querySelector("[data-unsaved]") && event.preventDefault());

// Reloading a page that has answered a form, or coming back to it, must not post the form again.
if (document.body.dataset.reloaded) history.replaceState(null, "", document.body.dataset.reloaded);
