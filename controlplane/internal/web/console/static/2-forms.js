// The script posts a workspace's forms, so that a refusal or a failure loses nothing that was typed, and leaves no
// entry in the browser's history. A button with data-swap names the parts that its answer replaces.

// The server gives up on a form after 30 s, unless it has a file or is marked with data-long-running.
const FORM_TIMEOUT = 65_000;

/** @param {ParentNode} within */
function focusFault(within) {
  const fault = within.querySelector("[aria-invalid], .error[role=alert], #notices [role=alert]");
  (fault?.querySelector("input") ?? fault)?.focus();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement | null} button
 * @returns {FormData | URLSearchParams} Any file comes last, as the server reads no further.
 */
function bodyOf(form, button) {
  const data = new FormData(form, button);
  const file = data.get("file");
  if (!file) return new URLSearchParams(data);
  data.delete("file");
  data.append("file", file);
  return data;
}

/** @param {HTMLInputElement} field */
const stateOf = (field) => (field.type === "checkbox" ? field.checked : field.value);

/**
 * Gives the answer's form what the server could not know: the chosen file, the passwords that it never sends back,
 * and what was typed after the form was sent.
 * @param {Map<HTMLInputElement, string | boolean>} sent has the state of each field when the form was sent.
 * @param {HTMLFormElement} fresh
 * @returns {HTMLInputElement[]} the fields of the answer that have got newer text.
 */
function carryOver(sent, fresh) {
  const retyped = [];
  for (const [field, state] of sent) {
    const isSame = ({ id, name, value }) => (field.id ? id === field.id : name === field.name && (field.type !== "checkbox" || value === field.value));
    const same = [...fresh.elements].find(isSame);
    if (!same || field.type === "hidden") continue;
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
 * @param {XMLHttpRequest} answer
 * @param {Map<HTMLInputElement, string | boolean>} sent
 */
function showAnswer(form, button, answer, sent) {
  const page = answer.response?.getElementById("notices") ? answer.response : null; // A proxy may have answered.
  const swapByID = (id) => swap(document.getElementById(id), page.getElementById(id));
  const fresh = [...(page?.forms ?? [])].find((other) => other.getAttribute("action") === form.getAttribute("action"));
  const othersAreSaved = [...document.querySelectorAll("[data-unsaved]")].every((mark) => mark.closest("form") === form);
  // A conflict, or a dialog that is no longer offered, means that the whole page is out of date.
  const isOutdated = othersAreSaved && (fresh ? answer.status === 409 : page && form.popover && answer.status < 500);
  if (!fresh && !isOutdated) {
    const signedOut = answer.status === 401;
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
  const sent = new Map([...form.elements].filter((field) => field.name && !field.matches("button")).map((field) => [field, stateOf(field)]));
  const body = bodyOf(form, button);
  const timeout = body instanceof FormData || "longRunning" in form.dataset ? 0 : FORM_TIMEOUT;
  const progress = form.querySelector("progress");
  progress?.removeAttribute("hidden");
  const answer = await load(form.getAttribute("action"), { body, progress, timeout });
  progress?.setAttribute("hidden", "");
  const next = answer.getResponseHeader("Edgelink-Location");
  if (next) {
    form.removeAttribute("data-unsaved");
    form.elements.before?.removeAttribute("data-unsaved");
    form.ariaBusy = String(!document.querySelector("[data-unsaved]")); // The user may choose to stay with another form.
    return location.assign(next);
  }
  form.ariaBusy = "false";
  showAnswer(form, button, answer, sent);
  if (answer.status !== 200) focusFault(document);
  if (form.isConnected && form.dataset.again) {
    const waiting = document.getElementById(form.dataset.again);
    delete form.dataset.again;
    waiting.click();
  }
}

// A form is posted once, however often it is pressed. Only a choice that was made meanwhile is sent after.
document.addEventListener("submit", (event) => {
  const [form, button] = [event.target, event.submitter];
  if (form.method !== "post") return;
  if (form.ariaBusy === "true") {
    if (button?.hidden) form.dataset.again = button.id;
    return event.preventDefault();
  }
  form.ariaBusy = "true";
  if (form.closest("main.page")) {
    event.preventDefault();
    send(form, button);
  }
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = "false")));

// A form is marked while it has an edit, or a longer text, that is not saved. The server marks its field "before".
for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => {
    const { form, name } = target;
    const isWorthKeeping = form?.elements.before ? !/^(try\.|ip$)/.test(name) : target.matches("textarea:not([data-sends])");
    if (isWorthKeeping && !form.popover) form.setAttribute("data-unsaved", "");
  });
}
addEventListener("beforeunload", (event) => document.querySelector("[data-unsaved]") && event.preventDefault());

// Reloading a page that has answered a form, or coming back to it, must not post the form again.
if (document.body.dataset.reloaded) history.replaceState(null, "", document.body.dataset.reloaded);
