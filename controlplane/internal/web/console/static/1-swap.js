// Partial page updates: the server renders the whole page, and the script swaps one part of it into the document.

/**
 * Requests a page. It uses XMLHttpRequest, which unlike fetch reports an upload's progress and parses HTML.
 * @param {string} url
 * @param {{body?: FormData | URLSearchParams, progress?: HTMLProgressElement | null, timeout?: number}} options
 * @returns {Promise<XMLHttpRequest>} The finished request, whose response is null if the server gave none.
 */
function load(url, { body, progress, timeout = 0 }) {
  const request = new XMLHttpRequest();
  request.open(body ? "POST" : "GET", url);
  request.responseType = "document";
  request.overrideMimeType("text/html");
  request.timeout = timeout;
  request.setRequestHeader("Edgelink-Swap", "true");
  if (progress) request.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
  return new Promise((resolve) => {
    request.onloadend = () => resolve(request);
    request.send(body);
  });
}

/**
 * Calls a function with each pair of elements that a selector finds at the same place in two parts.
 * @param {Element} old
 * @param {Element} fresh
 * @param {string} selector
 * @param {(old: Element, fresh: Element) => void} callback
 */
function forEachPair(old, fresh, selector, callback) {
  const counterparts = fresh.querySelectorAll(selector);
  old.querySelectorAll(selector).forEach((element, i) => counterparts[i] && callback(element, counterparts[i]));
}

/**
 * Replaces a part, and keeps what the user has opened, chosen and scrolled to, and where they are typing.
 * @param {Element | null} old
 * @param {Element | null} fresh
 */
function swap(old, fresh) {
  if (!old || !fresh) return;
  const page = fresh.ownerDocument;
  for (const section of old.querySelectorAll("details[id][open]")) {
    page.getElementById(section.id)?.setAttribute("open", "");
  }
  for (const field of fresh.querySelectorAll("[autofocus]")) field.removeAttribute("autofocus");
  forEachPair(old, fresh, ".point", (from, to) => to.classList.toggle("chosen", from.classList.contains("chosen")));
  const scrolled = [[window, scrollX, scrollY]];
  forEachPair(old, fresh, ".bars, .scroll", (from, to) => scrolled.push([to, from.scrollLeft, from.scrollTop]));

  const focused = document.activeElement;
  const focusID = old.contains(focused) && (focused.id || focused.closest("details[id]")?.id);
  const { selectionStart, selectionEnd } = focused;
  old.replaceWith(fresh);
  prepare(fresh);
  for (const [element, left, top] of scrolled) element.scrollTo(left, top);
  const refocused = focusID && document.getElementById(focusID);
  if (!refocused) return;
  (refocused.querySelector("summary") ?? refocused).focus({ preventScroll: true });
  if (typeof selectionStart === "number") refocused.setSelectionRange?.(selectionStart, selectionEnd);
}

/**
 * Shows a problem above the page, with a link to sign in if the session has ended.
 * @param {string} text
 * @param {boolean} signedOut
 * @returns {HTMLElement}
 */
function showProblem(text, signedOut) {
  const notice = document.getElementById("problem").content.firstElementChild.cloneNode(true);
  notice.querySelector("span").textContent = text;
  notice.querySelector("a").hidden = !signedOut;
  document.querySelector("#notices .pinned")?.remove();
  document.getElementById("notices").append(notice);
  return notice;
}
