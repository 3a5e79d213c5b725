// The live view: each second's count as a bar, and the latest clicks as rows.

const LATEST = 8;
// The server sends a count each second, so a longer silence means that the connection is dead.
const MAX_SILENCE = 5000;

/** @param {HTMLElement} view */
function watch(view) {
  const part = (name) => view.querySelector(`[data-${name}]`);
  const language = document.documentElement.lang;
  const [numbers, countries] = [new Intl.NumberFormat(language), new Intl.DisplayNames(language, { type: "region" })];
  const clock = new Intl.DateTimeFormat(language, { timeStyle: "medium", hourCycle: "h23", timeZone: part("latest").dataset.zone });
  const bars = [...view.querySelectorAll(".pulse rect")];
  const seconds = bars.map(() => 0);
  let total = 0;

  const showCount = ({ clicks }) => {
    seconds.shift();
    seconds.push(clicks);
    const [top, last] = [Math.max(5, ...seconds), seconds.slice(-5)];
    bars.forEach((bar, i) => {
      const height = Math.max(1, (100 * seconds[i]) / top);
      bar.setAttribute("y", 100 - height);
      bar.setAttribute("height", height);
    });
    part("rate").textContent = numbers.format(last.reduce((sum, n) => sum + n) / last.length);
    part("total").textContent = numbers.format((total += clicks));
  };

  const showClick = (click) => {
    const row = view.querySelector("template").content.firstElementChild.cloneNode(true);
    const [time, code, whence, bot] = row.children;
    const country = /^[A-Z]{2}$/.test(click.country) ? countries.of(click.country) : click.country;
    time.textContent = clock.format(new Date(click.time));
    code.textContent = click.code;
    whence.textContent = [click.city || country, click.app || click.browser, click.os, click.referrer].filter(Boolean).join(" · ");
    bot.hidden = !click.bot;
    part("latest").prepend(row);
    part("latest").children[LATEST]?.remove();
  };

  const showState = (connected) => {
    part("connected").hidden = !connected;
    part("waiting").hidden = connected;
    if (!connected) part("rate").textContent = "–";
  };

  /** @type {EventSource | undefined} */
  let events;
  let watchdog;
  // A tab out of sight lets go of its connection, of which a browser has only six for a host.
  const connect = () => {
    events?.close();
    clearTimeout(watchdog);
    showState(false);
    if (document.hidden || !view.isConnected) return;
    events = new EventSource(view.dataset.stream);
    watchdog = setTimeout(connect, MAX_SILENCE);
    events.addEventListener("count", (event) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(connect, MAX_SILENCE);
      showCount(JSON.parse(event.data));
    });
    events.addEventListener("click", (event) => showClick(JSON.parse(event.data)));
    events.onopen = () => showState(true);
    events.onerror = () => showState(false);
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

document.querySelectorAll("[data-stream]").forEach(watch);
