// Keeps a page live, sends its forms without leaving it, and keeps drafts.
"use strict";

const SILENCE_MS = 15000;
const RETRY_MS = 1000;
const ANSWER_MS = 30000;
const SETTLE_MS = 600;
const NOTICE_MS = 3000;
const UNDO_MS = 10000;
const READ_MS = 80;
const DRAFT = `panepal-draft:${document.body.dataset.workspace}:`;

const main = document.querySelector("main");
const baseTitle = document.title;
const byId = (id) => document.getElementById(id);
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

const OWN_ATTRIBUTES = ["open", "style", "aria-busy"];

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep], textarea, input:not([type=hidden])")) return;
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.style.cssText !== fresh.style.cssText) old.style.cssText = fresh.style.cssText;
  const chosen = old.value;
  morphChildren(old, fresh);
  if (old.matches("select") && [...old.options].some((one) => one.value === chosen)) {
    old.value = chosen;
  }
}

// An id is read as an attribute, since a form's field of that name would hide the property.
const idOf = (node) => node?.getAttribute?.("id");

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

function update(html) {
  const wasAtEnd = isAtEnd();
  const last = lastMessage();
  const topOf = (form) => form.getBoundingClientRect().top;
  const keys = all(main, "[data-settle]").map((form) => [form, topOf(form)]);
  morphChildren(main, keepUnanswered(parse(html)));
  prepareForms();
  for (const [form, top] of keys) if (Math.abs(topOf(form) - top) > 4) settle(form);
  if (!main.querySelector("[data-follow]")) return;
  if (wasAtEnd) goToEnd();
  else if (lastMessage() !== last && byId("to-end")) byId("to-end").hidden = false;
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

// ---- Forms.

const prepared = new WeakSet();
const field = (form, name) => form.elements.namedItem(name);
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const optionsOf = (form) => all(form, "select, input:not([type=hidden], [type=file])");
const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);

function setValue(control, value) {
  const isOffered = !control.options || [...control.options].some((one) => one.value === value);
  if (value === undefined || value === null || !isOffered) return;
  control[control.type === "checkbox" ? "checked" : "value"] = value;
}

// The page is shorter while the text is measured, which would move it.
function fitText(area) {
  const top = page.scrollTop;
  const wasAtEnd = area.closest(".composer") && isAtEnd();
  area.style.height = "";
  if (area.value) area.style.height = `${area.scrollHeight + 2}px`;
  page.scrollTop = wasAtEnd ? page.scrollHeight : top;
}

// A draft's files are too large for localStorage. A failure leaves them to be attached again.
function storedFiles(use) {
  return new Promise((resolve) => {
    const opening = indexedDB.open("panepal-files", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("drafts");
    opening.onerror = () => resolve();
    opening.onsuccess = () => {
      const request = use(opening.result.transaction("drafts", "readwrite").objectStore("drafts"));
      request.onsuccess = request.onerror = () => resolve(request.result);
      opening.result.close();
    };
  }).catch(() => {});
}

function saveFiles(form) {
  const [key, files] = [DRAFT + form.dataset.draft, [...(field(form, "files")?.files ?? [])]];
  if (!field(form, "files")) return;
  showFiles(form);
  // The file could change or go before the next load, and a private WebKit stores only bytes.
  const copy = async (file) => ({ name: file.name, bytes: await file.arrayBuffer() });
  Promise.all(files.map(copy)).then((copies) =>
    storedFiles((store) => (files.length ? store.put(copies, key) : store.delete(key))),
  );
}

async function loadFiles(form, names) {
  form.ariaBusy = "true";
  const found = (await storedFiles((store) => store.get(DRAFT + form.dataset.draft))) ?? [];
  const chosen = new DataTransfer();
  for (const { name, bytes } of found) {
    if (bytes && names.includes(name)) chosen.items.add(new File([bytes], name));
  }
  field(form, "files").files = chosen.files;
  showFiles(form);
  if (chosen.files.length < names.length) {
    form.querySelector(".error").textContent = `Attach ${names.join(", ")} again.`;
  }
  form.ariaBusy = null;
}

// The key stays with the draft, so that a send whose answer was lost can be repeated safely.
function saveDraft(form) {
  const [text, key] = ["body", "key"].map((name) => field(form, name)?.value);
  const options = Object.fromEntries(optionsOf(form).map((one) => [one.name, valueOf(one)]));
  const files = [...(field(form, "files")?.files ?? [])].map(({ name }) => name);
  stored(DRAFT + form.dataset.draft, text || files.length ? { text, key, options, files } : null);
  fitText(field(form, "body"));
}

function loadDraft(form, text = "") {
  const draft = stored(DRAFT + form.dataset.draft) ?? { text };
  field(form, "body").value = draft.text;
  if (field(form, "key")) field(form, "key").value = draft.key ?? newKey();
  // A draft that version 0.3 has stored has only these two options.
  const options = draft.options ?? { to: draft.to, request: draft.isRequest };
  for (const control of optionsOf(form)) setValue(control, options[control.name]);
  if (draft.files?.length) loadFiles(form, draft.files);
  fitText(field(form, "body"));
}

function prepareForms() {
  for (const element of all(main, "form, [data-remember]").filter((one) => !prepared.has(one))) {
    prepared.add(element);
    const { draft, automatic, remember } = element.dataset;
    if (remember === "wrap") element.checked = innerWidth < 700;
    if (remember) setValue(element, stored(`panepal-${remember}`));
    if (draft && !field(element, "body").value) loadDraft(element);
    if (automatic !== undefined) post(element, new FormData(element)).catch(() => {});
    if ("settle" in element.dataset) settle(element);
  }
}

const settleTimers = new WeakMap();

// A tap that was aimed at what stood here a moment ago must not press this.
function settle(form) {
  const disable = (value) => all(form, "button").forEach((button) => (button.disabled = value));
  disable(true);
  clearTimeout(settleTimers.get(form));
  settleTimers.set(form, setTimeout(disable, SETTLE_MS, false));
}

let noticeTimer = 0;

function notify(text, isError = false, undo = null) {
  clearTimeout(noticeTimer);
  Object.assign(byId("notice"), { textContent: text, className: isError ? "bad" : "" });
  if (undo) {
    const button = document.createElement("button");
    byId("notice").append(Object.assign(button, { textContent: "Undo", onclick: undo }));
  }
  const shownFor = undo ? UNDO_MS : NOTICE_MS + text.length * READ_MS;
  if (!isError) noticeTimer = setTimeout(() => notify("", true), shownFor);
}

function undoOf(form, data) {
  if (!form.dataset.undo) return null;
  return () =>
    post(form, data, form.dataset.undo).then(
      () => notify(""),
      (error) => notify(error.message, true),
    );
}

async function post(form, data, action = form.getAttribute("action")) {
  const isSlow = "slow" in form.dataset || data.get("files")?.size;
  let response, answer;
  try {
    response = await fetch(action, {
      method: "POST",
      body: data,
      headers: { Accept: "application/json" },
      signal: isSlow ? null : AbortSignal.timeout(ANSWER_MS),
    });
    answer = await response.json();
  } catch {
    throw new Error(
      data.has("key")
        ? "No answer from the console. Your text is kept, and sending again will not double it."
        : "No answer from the console, so this may not have happened. Look before you try again.",
    );
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function clearSent(form, sent) {
  const body = field(form, "body");
  // Whatever was typed while the message was on its way is the start of the next one.
  if (body.value.startsWith(sent)) body.value = body.value.slice(sent.length);
  if (field(form, "key")) field(form, "key").value = newKey();
  if (field(form, "request")) field(form, "request").checked = false;
  if (field(form, "files")) field(form, "files").value = "";
  saveFiles(form);
  saveDraft(form);
}

function showFiles(form) {
  const { files } = field(form, "files");
  const several = files.length > 1 ? `${files.length} files` : files[0]?.name;
  form.querySelector(".attach span").textContent = several ?? "Attach";
}

async function submit(form, submitter) {
  const data = new FormData(form);
  const text = field(form, "body")?.value;
  if (submitter?.name) data.set(submitter.name, submitter.value);
  if (form.ariaBusy || (data.has("key") && !text.trim() && !data.get("files")?.name)) return;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return;
  const errorLine = form.querySelector(".error");
  if (errorLine) errorLine.textContent = "";
  notify("");
  form.ariaBusy = "true";
  try {
    const { notice, result, goTo } = await post(form, data);
    if (form.dataset.draft) clearSent(form, text);
    if (goTo) return location.assign(goTo);
    if ("reset" in form.dataset) form.reset();
    if ("toEnd" in form.dataset) goToEnd();
    form.closest("dialog")?.close();
    notify(notice, false, undoOf(form, data));
    if (result) {
      byId("result").replaceChildren(parse(result));
      byId("result").focus();
      scrollTo(0, 0);
    }
  } catch (error) {
    if (errorLine?.isConnected) errorLine.textContent = error.message;
    else notify(error.message, true);
  }
  form.ariaBusy = null;
  connect();
}

function openComment(row) {
  const form = byId("comment").querySelector("form");
  const { path } = row.closest("[data-path]").dataset;
  const { line, side = "" } = row.dataset;
  const text = row.querySelector("code").textContent;
  const code = row.dataset.code ?? encodeURIComponent(text);
  for (const [name, value] of Object.entries({ path, line, side, code })) {
    field(form, name).value = value;
  }
  const file = row.closest("details")?.querySelector("summary code").textContent;
  byId("comment-place").textContent = file ? `${file}:${line}` : `Line ${line}`;
  form.querySelector("pre").textContent = text.trim();
  form.querySelector(".error").textContent = "";
  form.dataset.draft = [form.dataset.task, path, line, side, code].join(":");
  const remark = [row, row.nextElementSibling].find((one) => one?.matches(".remark"));
  byId("comment").showModal();
  loadDraft(form, remark?.querySelector(".text").textContent);
}

// A page that is reached over plain HTTP on a private network has no clipboard interface.
async function copy(code) {
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    notify("Copied.");
  } catch {
    notify(document.execCommand("copy") ? "Copied." : "It is selected. Copy it from there.");
  }
}

// ---- Events.

main.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

main.addEventListener("input", ({ target }) => {
  if (target.dataset.remember) stored(`panepal-${target.dataset.remember}`, valueOf(target));
  if (!target.form?.dataset.draft) return;
  saveDraft(target.form);
  if (target.type === "file") saveFiles(target.form);
});

main.addEventListener("mouseover", ({ target }) => {
  if (target.matches("time")) target.title = dated(new Date(target.dateTime));
});

main.addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target.matches("[name=body]")) event.target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  for (const menu of all(main, ".menu[open]")) if (!menu.contains(target)) menu.open = false;
  const row = target.closest("[data-line]");
  if (row && (target.matches("button") || getSelection().isCollapsed)) openComment(row);
  if (target.matches("[data-close]")) target.closest("dialog").close();
  if (target.matches("[data-copy]")) copy(target.previousElementSibling);
  if (target.closest("#to-end")) goToEnd();
  if (target.matches("#notice")) notify("");
});

addEventListener("scroll", () => byId("to-end") && isAtEnd() && (byId("to-end").hidden = true));
addEventListener("offline", () => source && linkLost());
addEventListener("online", connect);
addEventListener("pagehide", disconnect);
addEventListener("pageshow", (event) => event.persisted && connect());
document.addEventListener("visibilitychange", visibilityChanged);
setInterval(() => document.hidden || finish(main), 30000);

stored(`panepal-login:${document.body.dataset.base}`, document.body.dataset.firstPage);
visibilityChanged();
finish(main);
prepareForms();
showCount(Number(byId("needs-count").textContent));
if (main.querySelector("[data-follow]") && !location.hash) goToEnd();
byId(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");
