// Keeps a page live. The other scripts build on this one, and hear of each update by an event.
"use strict";

const SILENCE_MS = 15000;
const RETRY_MS = 1000;
const SETTLE_MS = 600;

const { firstPage } = document.body.dataset;
const main = document.querySelector("main");
const baseTitle = document.title;
const byId = (id) => document.getElementById(id);
const unfold = (element) => element?.closest("details")?.setAttribute("open", "");
const all = (root, selector) => [...root.querySelectorAll(selector)];

// Storage may be full or switched off, and the page must work without it.
function stored(key, value) {
  try {
    if (value === undefined) return JSON.parse(localStorage.getItem(key));
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch {}
  return null;
}

// ---- What the server leaves to the browser: local times, and a screen's colours.

// A formatter takes tens of milliseconds to make, so a page makes only those that it uses.
function lazy(make) {
  let made;
  return (...values) => (made ??= make()).format(...values);
}

const relative = lazy(() => new Intl.RelativeTimeFormat("en", { style: "short" }));
const clock = lazy(() => new Intl.DateTimeFormat([], { timeStyle: "short" }));
const dated = lazy(() => new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" }));

function timeText(when, style) {
  if (style !== "ago") {
    return (when.toDateString() === new Date().toDateString() ? clock : dated)(when);
  }
  const minutes = (when - Date.now()) / 60000;
  if (Math.abs(minutes) < 1) return "just now";
  if (Math.abs(minutes) < 90) return relative(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 2880) return relative(Math.round(minutes / 60), "hour");
  return relative(Math.round(minutes / 1440), "day");
}

function finish(root) {
  for (const time of all(root, "time")) {
    time.textContent = timeText(new Date(time.dateTime), time.dataset.style);
  }
  for (const { style, dataset } of all(root, "[data-fg], [data-bg]")) {
    style.color = dataset.fg ?? "";
    style.backgroundColor = dataset.bg ?? "";
    if (dataset.cols) style.setProperty("--cols", dataset.cols);
  }
  return root;
}

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return finish(template.content);
}

// ---- Updates change the page in place, so that focus, selection and typed text stay.

const OWN_ATTRIBUTES = ["open", "style", "aria-busy", "aria-disabled"];

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep], textarea, input:not([type=hidden])")) return;
  if (old.matches("[data-grows]")) {
    return old.append(...[...fresh.children].filter(({ id }) => !byId(id)));
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (name === "tabindex" && old === document.activeElement) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.style.cssText !== fresh.style.cssText) old.style.cssText = fresh.style.cssText;
  const chosen = old.selectedOptions?.[0];
  morphChildren(old, fresh);
  if (chosen) choose(old, chosen);
}

// A choice that is no longer offered stays, since any other would be sent in the user's name.
function choose(select, option) {
  if (![...select.options].some(({ value }) => value === option.value)) {
    option.text = option.text.replace(/( \(gone\))?$/, " (gone)");
    select.add(option);
  }
  select.value = option.value;
}

// An id is read as an attribute, since a form's field of that name would hide the property.
const idOf = (node) =>
  node?.nodeName === "OPTION" ? `=${node.value}` : node?.getAttribute?.("id");

function morphChildren(parent, freshParent) {
  const wanted = new Set([...freshParent.children].map(idOf));
  const kept = new Map();
  for (const child of [...parent.children].filter(idOf)) {
    if (wanted.has(idOf(child))) kept.set(idOf(child), child);
    else child.remove();
  }
  let at = parent.firstChild;
  const dropNext = () => {
    const gone = at;
    at = at.nextSibling;
    gone.remove();
  };
  for (const fresh of [...freshParent.childNodes]) {
    let old = kept.get(idOf(fresh));
    // Moving an element would take the focus from it, so what stands before it goes instead.
    while (old && at && !idOf(at)) dropNext();
    if (!idOf(fresh) && !idOf(at) && at?.nodeName === fresh.nodeName) old = at;
    if (old && old === at) at = at.nextSibling;
    else parent.insertBefore(old ?? fresh, at);
    if (old) morph(old, fresh);
  }
  while (at) dropNext();
}

const page = document.scrollingElement;
const isAtEnd = () => page.scrollHeight - page.scrollTop - page.clientHeight < 80;
const goToEnd = () => scrollTo(0, page.scrollHeight);
const lastMessage = () => all(main, "[data-follow] > article").pop()?.id;

// An answer that is being written keeps its question on the page, whatever has become of that.
function keepUnanswered(fresh) {
  for (const card of all(main, ".need").reverse()) {
    if (fresh.getElementById(card.id) || !card.querySelector("textarea")?.value) continue;
    const copy = card.cloneNode(true);
    copy.classList.add("lapsed");
    const before = all(main, ":scope > [id]").filter(
      (one) => one.compareDocumentPosition(card) & Node.DOCUMENT_POSITION_FOLLOWING,
    );
    before.map(({ id }) => fresh.getElementById(id)).findLast(Boolean).after(copy);
  }
  return fresh;
}

const settleTimers = new WeakMap();

// A tap that was aimed at what stood here a moment ago must not press this.
function settle(form) {
  if (!("settle" in form.dataset)) return;
  // A button that is really disabled would lose the focus.
  const mark = (value) => all(form, "button").forEach((button) => (button.ariaDisabled = value));
  mark("true");
  clearTimeout(settleTimers.get(form));
  settleTimers.set(form, setTimeout(mark, SETTLE_MS, null));
}

// These two note how things are before an update, and return what to call after it.
function watchButtons() {
  const places = all(main, "[data-settle] button").map((one) => [one, one.getBoundingClientRect()]);
  return () => {
    const moved = places.filter(([button, { x, y }]) => {
      const now = button.getBoundingClientRect();
      return button.form && Math.hypot(now.x - x, now.y - y) > 4;
    });
    for (const [button] of moved) settle(button.form);
  };
}

function watchFocus() {
  const around = [];
  for (let at = document.activeElement; main.contains(at); at = at.parentElement) {
    around.push(at, at.previousElementSibling);
  }
  return () => {
    const nearest = around[0]?.isConnected ? null : around.find((one) => one?.offsetHeight);
    if (nearest?.tabIndex < 0) nearest.tabIndex = -1;
    nearest?.focus({ preventScroll: true });
  };
}

function update(html) {
  const wasAtEnd = isAtEnd();
  const last = lastMessage();
  const settleMovedButtons = watchButtons();
  const keepFocusNear = watchFocus();
  morphChildren(main, keepUnanswered(parse(html)));
  main.dispatchEvent(new Event("updated"));
  if (wasAtEnd && main.querySelector("[data-follow]")) goToEnd();
  else if (lastMessage() !== last && byId("to-end")) byId("to-end").hidden = false;
  settleMovedButtons();
  keepFocusNear();
}

function showCount(count) {
  Object.assign(byId("needs-count"), { textContent: count, hidden: !count });
  document.title = count ? `(${count}) ${baseTitle}` : baseTitle;
}

// ---- The link to the console.

let source = null;
let linkTimer = 0;

// A browser has six connections to a server, so a hidden page gives its own up. Only the
// "Needs you" that was looked at last stays live, for the count in its title.
const otherPages = new BroadcastChannel("panepal");
let staysLive = false;

function visibilityChanged() {
  if (!document.hidden && main.querySelector("[data-stays-live]")) {
    staysLive = true;
    otherPages.postMessage("stays-live");
  }
  connect();
}

otherPages.onmessage = () => {
  staysLive = false;
  if (document.hidden) disconnect();
};

function disconnect() {
  source?.close();
  clearTimeout(linkTimer);
}

function showLink(state, text = "") {
  document.body.dataset.link = state;
  if (byId("link-state").textContent !== text) byId("link-state").textContent = text;
}

function connect() {
  disconnect();
  if (!main.dataset.live || (document.hidden && !staysLive)) return;
  let lines = [];
  const expectMore = () => {
    clearTimeout(linkTimer);
    linkTimer = setTimeout(linkLost, SILENCE_MS);
  };
  const on = (name, handle) =>
    source.addEventListener(name, (event) => {
      expectMore();
      handle(JSON.parse(event.data));
    });
  source = new EventSource(main.dataset.live);
  source.onerror = linkLost;
  expectMore();
  on("ping", () => {});
  on("trouble", (text) => showLink("trouble", `This page is out of date. ${text}`));
  on("logged-out", () => location.reload());
  on("main", ({ parts, needs }) => {
    lines = parts.flatMap((part) => (Array.isArray(part) ? lines.slice(...part) : part));
    update(lines.join("\n"));
    showCount(needs);
    showLink("live");
  });
}

function linkLost() {
  const wasRefused = source.readyState === EventSource.CLOSED;
  disconnect();
  showLink("lost", "No connection. Trying again…");
  linkTimer = setTimeout(connect, RETRY_MS);
  // An EventSource does not tell why it was refused.
  if (!wasRefused) return;
  fetch(main.dataset.live, { method: "HEAD" }).then(
    (response) => response.status === 401 && location.reload(),
    () => {},
  );
}

// ---- Events.

main.addEventListener("mouseover", ({ target }) => {
  if (target.matches("time")) target.title = dated(new Date(target.dateTime));
});

main.addEventListener("keydown", (event) => {
  if (event.key === "Escape") event.target.closest(".menu[open]")?.firstElementChild.click();
});

document.addEventListener("click", ({ target }) => {
  for (const menu of all(main, ".menu[open]")) if (!menu.contains(target)) menu.open = false;
  if (target.closest("#to-end")) goToEnd();
});

addEventListener("scroll", () => byId("to-end") && isAtEnd() && (byId("to-end").hidden = true));
addEventListener("offline", () => source && linkLost());
addEventListener("online", connect);
addEventListener("pagehide", disconnect);
addEventListener("pageshow", (event) => event.persisted && connect());
document.addEventListener("visibilitychange", visibilityChanged);
setInterval(() => document.hidden || finish(main), 30000);

stored(`panepal-login:${document.body.dataset.base}`, firstPage);
addEventListener("DOMContentLoaded", visibilityChanged);
finish(main);
showCount(Number(byId("needs-count").textContent));
if (main.querySelector("[data-follow]") && !location.hash) goToEnd();
unfold(byId(location.hash.slice(1)));

