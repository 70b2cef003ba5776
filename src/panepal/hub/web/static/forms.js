// Keeps drafts, and sends forms without leaving the page.
"use strict";

const ANSWER_MS = 30000;
const NOTICE_MS = 3000;
const UNDO_MS = 10000;
const READ_MS = 80;
const DRAFT = `panepal-draft:${document.body.dataset.workspace}:`;

// ---- Drafts.

const prepared = new WeakSet();
const touched = new WeakSet();
const field = (form, name) => form.elements.namedItem(name);
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const optionsOf = (form) => all(form, "select, input:not([type=hidden], [type=file])");
const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
const isEdited = (control) => touched.has(control) && valueOf(control) !== control.defaultValue;

function setValue(control, value) {
  if (value === undefined || value === null) return;
  touched.add(control);
  if (control.options) choose(control, new Option(value, value));
  else control[control.type === "checkbox" ? "checked" : "value"] = value;
}

// The page is shorter while the text is measured, which would move it.
function fitText(area) {
  const top = page.scrollTop;
  const wasAtEnd = area.closest(".composer") && isAtEnd();
  area.style.height = "";
  if (area.value) area.style.height = `${area.scrollHeight + 2}px`;
  page.scrollTop = wasAtEnd ? page.scrollHeight : top;
}

function storedKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return [];
  }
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
  // The other fields must show what the server offers at the next load.
  const edited = optionsOf(form).filter(isEdited);
  const options = Object.fromEntries(edited.map((one) => [one.name, valueOf(one)]));
  const files = [...(field(form, "files")?.files ?? [])].map(({ name }) => name);
  const card = form.closest(".need")?.outerHTML;
  const draft = { text, key, options, files, card, firstPage };
  stored(DRAFT + form.dataset.draft, text || files.length ? draft : null);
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

// An unsent answer is stored with its question, which may have gone by the next load.
function restoreUnanswered() {
  const header = main.querySelector("[data-stays-live]");
  if (!header) return;
  for (const key of storedKeys().filter((one) => one.startsWith(DRAFT))) {
    const draft = stored(key);
    const html = draft?.card?.replaceAll(draft.firstPage, firstPage);
    const card = html && parse(html).firstElementChild;
    if (!card || byId(card.id)) continue;
    card.classList.add("lapsed");
    for (const token of all(card, "[name=csrf]")) token.value = document.body.dataset.csrf;
    for (const form of all(card, "form")) form.ariaBusy = null;
    header.after(card);
  }
}

function prepareForms() {
  for (const element of all(main, "form, [data-remember]").filter((one) => !prepared.has(one))) {
    prepared.add(element);
    const { draft, automatic, remember } = element.dataset;
    if (remember === "wrap") element.checked = innerWidth < 700;
    if (remember) setValue(element, stored(`panepal-${remember}`));
    if (element.matches("textarea") && element.value !== element.defaultValue) unfold(element);
    if (draft && !field(element, "body").value) loadDraft(element);
    if (automatic !== undefined) post(element, new FormData(element)).catch(() => {});
    settle(element);
  }
}

// ---- Sending.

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
  let response, answer;
  try {
    response = await fetch(action, {
      method: "POST",
      body: data,
      headers: { Accept: "application/json" },
      signal: data.get("files")?.size ? null : AbortSignal.timeout(ANSWER_MS),
    });
    answer = await response.json();
  } catch {
    throw new Error(
      data.has("key")
        ? "No answer from the console. Your text is kept, and sending again will not double it."
        : "No answer from the console, so this may not have happened. Look before you try again.",
    );
  }
  if (!response.ok && !answer.isOnPage) throw new Error(answer.error);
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

function showDone(form, data, { notice, result, goTo, isOnPage }) {
  if (form.dataset.draft) clearSent(form, data.get("body").replaceAll("\r\n", "\n"));
  for (const { dataset } of all(form, "textarea[data-remember]")) {
    stored(`panepal-${dataset.remember}`, null);
  }
  if (goTo) return location.assign(goTo);
  if ("reset" in form.dataset) form.reset();
  if ("toEnd" in form.dataset) goToEnd();
  form.closest("dialog")?.close();
  if (!isOnPage) notify(notice, false, undoOf(form, data));
  if (result) {
    byId("result").replaceChildren(parse(result));
    byId("result").focus();
    scrollTo(0, 0);
  }
}

async function submit(form, submitter) {
  const data = new FormData(form);
  const text = field(form, "body")?.value;
  const action = submitter?.getAttribute("formaction") ?? undefined;
  if (submitter?.name) data.set(submitter.name, submitter.value);
  if (form.ariaBusy || submitter?.ariaDisabled) return;
  if (data.has("key") && !text.trim() && !data.get("files")?.name) return;
  let question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (data.has("into")) question = question.replace("{into}", () => data.get("into").trim());
  if (question && !confirm(question)) return;
  const errorLine = form.querySelector(".error");
  if (errorLine) errorLine.textContent = "";
  notify("");
  form.ariaBusy = "true";
  try {
    // The page itself shows an action that takes long, and how that has ended.
    const answer = await post(form, data, action);
    if (!answer.error && !answer.isUnderWay) showDone(form, data, answer);
    if (answer.goTo) return;
  } catch (error) {
    if (errorLine?.isConnected) errorLine.textContent = error.message;
    else notify(error.message, true);
  }
  form.ariaBusy = null;
  settle(form);
  connect();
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
  touched.add(target);
  if (target.dataset.remember) stored(`panepal-${target.dataset.remember}`, valueOf(target));
  if (!target.form?.dataset.draft) return;
  saveDraft(target.form);
  if (target.type === "file") saveFiles(target.form);
});

main.addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target.matches("[name=body]")) event.target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target.previousElementSibling);
  if (target.matches("#notice")) notify("");
});

main.addEventListener("updated", prepareForms);
restoreUnanswered();
prepareForms();
