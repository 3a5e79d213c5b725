// Polling: an element with data-refresh is fetched again after that many milliseconds. It is fetched from the URL in
// data-from, or else from the page's own URL.

const REFRESH_TIMEOUT = 10_000;

/** @type {WeakSet<Element>} */
const refreshing = new WeakSet();

/** @type {HTMLElement | undefined} The notice that the page is out of date. */
let staleNotice;
let lastContact = new Date();

/**
 * @param {HTMLElement} part
 * @param {boolean} signedOut
 */
function markStale(part, signedOut) {
  part.classList.add("stale");
  const { stale, zone } = document.body.dataset;
  const time = lastContact.toLocaleTimeString(document.documentElement.lang, { hourCycle: "h23", timeZone: zone });
  if (staleNotice?.isConnected && staleNotice.querySelector("a").hidden !== signedOut) return;
  staleNotice = showProblem(stale.replace("TIME", time), signedOut);
  staleNotice.id = "stale";
}

/** @param {HTMLElement} part */
async function refresh(part) {
  refreshing.add(part);
  await new Promise((resolve) => setTimeout(resolve, Number(part.dataset.refresh)));
  const canReplace = () => part.isConnected && !part.querySelector(":popover-open, :is(a, button):active");
  if (canReplace() && !document.hidden) {
    const answer = await load(part.dataset.from ?? location.href, { timeout: REFRESH_TIMEOUT });
    const fresh = answer.status === 200 && answer.response?.getElementById(part.id);
    if (!fresh) {
      markStale(part, answer.status === 401);
    } else if (canReplace()) {
      lastContact = new Date();
      swap(part, fresh);
      if (!document.querySelector(".stale")) staleNotice?.remove();
    }
  }
  refreshing.delete(part);
}

setInterval(() => {
  for (const part of document.querySelectorAll("[data-refresh]")) {
    if (!refreshing.has(part)) refresh(part);
  }
}, 200);
