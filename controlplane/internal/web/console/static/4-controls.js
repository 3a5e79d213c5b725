// This file adds behaviour to buttons, fields and keys: copying, menus, select-all boxes, charts and dialogs.

/**
 * Has a screen reader read out a text.
 * @param {string} text
 */
function announce(text) {
  document.getElementById("spoken").textContent = text;
}

/**
 * Copies a button's data-copy text. It uses execCommand, because plain HTTP pages lack navigator.clipboard.
 * @param {HTMLElement} button
 */
function copy(button) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", button.dataset.copy);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) return;
  const show = (icon) => {
    button.classList.toggle("copied", icon === "check");
    button.querySelector("use").setAttribute("href", `#i-${icon}`);
  };
  show("check");
  announce(document.body.dataset.copied);
  setTimeout(show, 1500, "copy");
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  // A touch screen has no hover, so a tap selects a chart's point.
  const point = target.closest(".point");
  for (const other of point?.parentNode.children ?? []) other.classList.toggle("chosen", other === point);
  for (const menu of document.querySelectorAll(".menu[open]")) {
    menu.open = menu.contains(target) && !target.closest("a");
  }
});

// A check box with data-ticks selects all boxes of that name. A field with data-presses clicks the button of that id.
document.addEventListener("change", ({ target }) => {
  const { ticks, presses } = target.dataset;
  if (ticks) {
    const boxes = target.form.querySelectorAll(`[name=${ticks}], [data-ticks]:not([name])`);
    for (const box of boxes) box.checked = target.checked;
  }
  if (target.form?.matches("#list") && !target.checked) {
    for (const box of target.form.querySelectorAll("[data-ticks]")) box.checked = false;
  }
  const fileName = target.form?.querySelector("[data-file-name]");
  if (target.files?.length && fileName) {
    fileName.textContent = target.files[0].name;
    // The choices were made for the previous file, so they are reset.
    for (const choice of target.form.querySelectorAll("select[data-presses]")) choice.value = "";
  }
  if (presses) document.getElementById(presses).click();
  if (target.matches(".panel > input")) sessionStorage.setItem(target.name, target.id);
});

/**
 * Selects the next or the previous point of a chart, and announces it.
 * @param {HTMLElement} plot
 * @param {number} step
 */
function moveChartSelection(plot, step) {
  const points = [...plot.querySelectorAll(".point")];
  const at = points.findIndex((point) => point.classList.contains("chosen"));
  const next = points[at < 0 ? points.length - 1 : at + step] ?? points[at];
  points.forEach((point) => point.classList.toggle("chosen", point === next));
  announce(next.textContent);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const typing = target.matches("input:not([type=checkbox]), textarea, select");
  const menu = document.querySelector(".menu[open]");
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (key === "Enter" && target.dataset.enter) {
    document.getElementById(target.dataset.enter).click();
  } else if (key === "Enter" && !event.shiftKey && "sends" in target.dataset) {
    target.form.requestSubmit();
  } else if (key === "/" && !typing) {
    document.querySelector("[name=q]")?.focus();
  } else if ((key === "ArrowLeft" || key === "ArrowRight") && target.matches(".plot")) {
    moveChartSelection(target, key === "ArrowLeft" ? -1 : 1);
  } else {
    return;
  }
  event.preventDefault();
});

// A dialog that opens takes the focus, and fetches its preview if it has one.
document.addEventListener("toggle", ({ target, newState }) => {
  if (!target.matches(".dialog") || newState !== "open") return;
  const firstControl = target.querySelector("input:not([type=hidden]), select, button, a");
  (target.querySelector("[aria-invalid]") ?? firstControl).focus();
  if (!target.matches("[data-open]")) document.getElementById(`${target.id}-preview`)?.click();
}, true);

// A field that fails the browser's validation opens the collapsed section that it is in.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

// A tag field suggests all of the workspace's tags, which are fetched when the field first gets the focus.
document.addEventListener("focusin", async ({ target: { list } }) => {
  const from = list?.dataset.from;
  if (!from) return;
  delete list.dataset.from;
  const answer = await fetch(from).catch(() => null);
  if (answer?.ok) list.append(...(await answer.json()).tags.map((tag) => new Option(tag)));
});

/**
 * Sets up the page, or a part of it that has just been drawn.
 * @param {Element} part
 */
function prepare(part) {
  const zoneList = part.querySelector("#zones");
  zoneList?.append(...["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => new Option(zone)));
  for (const field of part.querySelectorAll("[list=zones]")) {
    field.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
  for (const tab of part.querySelectorAll(".panel > input")) {
    tab.checked ||= sessionStorage.getItem(tab.name) === tab.id;
  }
  (part.matches("[data-open]") ? part : part.querySelector("[data-open]"))?.showPopover();
}

prepare(document.body);
focusFirstError(document);
