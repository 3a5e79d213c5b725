// The live view reads server-sent events. It shows each second's count as a bar, and the latest clicks as rows.

const MAX_ROWS = 8;
// The server sends a count each second, so a longer silence means that the connection is dead.
const MAX_SILENCE = 5000;

/** @param {HTMLElement} view */
function startLiveView(view) {
  const part = (name) => view.querySelector(`[data-${name}]`);
  const language = document.documentElement.lang;
  const numbers = new Intl.NumberFormat(language);
  const countries = new Intl.DisplayNames(language, { type: "region" });
  const timeZone = part("latest").dataset.zone;
  const clock = new Intl.DateTimeFormat(language, { timeStyle: "medium", hourCycle: "h23", timeZone });
  const bars = [...view.querySelectorAll(".pulse rect")];
  const seconds = bars.map(() => 0);
  let total = 0;

  const showCount = ({ clicks }) => {
    seconds.shift();
    seconds.push(clicks);
    const top = Math.max(5, ...seconds);
    const last = seconds.slice(-5);
    bars.forEach((bar, i) => {
      const height = Math.max(1, (100 * seconds[i]) / top);
      bar.setAttribute("y", 100 - height);
      bar.setAttribute("height", height);
    });
    part("rate").textContent = numbers.format(last.reduce((sum, n) => sum + n) / last.length);
    total += clicks;
    part("total").textContent = numbers.format(total);
  };

  const showClick = (click) => {
    const row = view.querySelector("template").content.firstElementChild.cloneNode(true);
    const [time, code, details, bot] = row.children;
    const country = /^[A-Z]{2}$/.test(click.country) ? countries.of(click.country) : click.country;
    time.textContent = clock.format(new Date(click.time));
    code.textContent = click.code;
    const facts = [click.city || country, click.app || click.browser, click.os, click.referrer];
    details.textContent = facts.filter(Boolean).join(" · ");
    bot.hidden = !click.bot;
    part("latest").prepend(row);
    part("latest").children[MAX_ROWS]?.remove();
  };

  const showState = (connected) => {
    part("connected").hidden = !connected;
    part("waiting").hidden = connected;
    if (!connected) part("rate").textContent = "–";
  };

  /** @type {EventSource | undefined} */
  let events;
  let watchdog;
  // A hidden tab closes its connection, because a browser allows only six connections to a host.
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

document.querySelectorAll("[data-stream]").forEach(startLiveView);
