// Parts of a page are drawn anew by the server, and put in place of the old by their ids.
// A button does so with data-swap, and a part by itself with data-refresh.

/**
 * Unlike fetch, XMLHttpRequest reports an upload's progress and parses a page.
 * @param {string} url
 * @param {FormData | URLSearchParams} [body]
 * @param {HTMLProgressElement | null} [progress]
 * @returns {Promise<XMLHttpRequest>} it has no response if the server gave none
 */
function load(url, body, progress) {
  const request = new XMLHttpRequest();
  request.open(body ? "POST" : "GET", url);
  request.responseType = "document";
  request.setRequestHeader("Edgelink-Swap", "true");
  if (progress) request.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
  return new Promise((resolve) => {
    request.onloadend = () => resolve(request);
    request.send(body);
  });
}

/**
 * Keeps what the user has opened, and where they are.
 * @param {string} id
 * @param {Document} page
 */
function swap(id, page) {
  const [old, fresh, focused] = [document.getElementById(id), page.getElementById(id), document.activeElement];
  if (!old || !fresh) return;
  for (const fold of old.querySelectorAll("details[id][open]")) page.getElementById(fold.id)?.setAttribute("open", "");
  for (const field of fresh.querySelectorAll("[autofocus]")) field.removeAttribute("autofocus");
  const nearest = old.contains(focused) && (focused.id || focused.closest("details[id]")?.id);
  old.replaceWith(fresh);
  const again = nearest && document.getElementById(nearest);
  if (again) (again.querySelector("summary") ?? again).focus({ preventScroll: true });
}

/** @param {ParentNode} within */
function focusFault(within) {
  const fault = within.querySelector("[aria-invalid], .error[role=alert], #notices [role=alert]");
  (fault?.querySelector("input") ?? fault)?.focus();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement} button
 * @returns {FormData | URLSearchParams} with any file last, as the server reads no further
 */
function bodyOf(form, button) {
  const data = new FormData(form, button);
  const file = data.get("file");
  if (!file) return new URLSearchParams(data);
  data.delete("file");
  data.append("file", file);
  return data;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement} button
 */
async function send(form, button) {
  const progress = form.querySelector("progress");
  progress?.removeAttribute("hidden");
  const answer = await load(form.action, bodyOf(form, button), progress);
  progress?.setAttribute("hidden", "");
  form.ariaBusy = "false";
  if (!answer.response?.getElementById("notices")) {
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", tabIndex: -1 });
    notice.textContent = document.body.dataset.offline;
    document.getElementById("notices").replaceChildren(notice);
  } else if (answer.responseURL !== form.action) {
    return location.assign(answer.responseURL);
  } else {
    for (const id of ["notices", ...button.dataset.swap.split(" ")]) swap(id, answer.response);
  }
  focusFault(document);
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
  if (button?.dataset.swap) {
    event.preventDefault();
    send(form, button);
  }
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = "false")));

/** @type {WeakSet<Element>} */
const waiting = new WeakSet();

/** @param {HTMLElement} part */
async function refresh(part) {
  waiting.add(part);
  await new Promise((resolve) => setTimeout(resolve, Number(part.dataset.refresh)));
  const inUse = () => part.querySelector(":popover-open, .plot:hover, .plot:focus, :active");
  if (part.isConnected && !document.hidden && !inUse()) {
    const answer = await load(part.dataset.from ?? location.href);
    if (answer.status === 200 && answer.response && part.isConnected && !inUse()) {
      if (!answer.response.getElementById(part.id)) return location.reload(); // the session has ended
      swap(part.id, answer.response);
    }
  }
  waiting.delete(part);
}

setInterval(() => document.querySelectorAll("[data-refresh]").forEach((part) => waiting.has(part) || refresh(part)), 200);
