// Fetches a diff's lines as they come into view, and takes comments on them.
"use strict";

const LINE_REM = 1.5;

// ---- Lines.

const nearby = new IntersectionObserver(
  (entries) => entries.filter((one) => one.isIntersecting).forEach((one) => loadLines(one.target)),
  { rootMargin: "100% 0px 300%" },
);

async function loadLines(piece) {
  const link = piece.querySelector(".to-load");
  nearby.unobserve(piece);
  const address = link.href + ("takesComments" in link.dataset ? "&comments=on" : "");
  const response = await fetch(address, { headers: { Accept: "text/html" } }).catch(() => null);
  const html = await response?.text().catch(() => null);
  // Without a connection it tries again. After a refusal, the link leads to the reason.
  if (!html) return setTimeout(() => nearby.observe(piece), RETRY_MS);
  if (!response.ok) return;
  const hadFocus = link === document.activeElement;
  const before = piece.getBoundingClientRect();
  piece.replaceChildren(...parse(html).querySelector(".lines").children);
  piece.style.minHeight = "";
  placeNotes(piece);
  // WebKit does not keep the page still when something above the screen grows.
  if (before.bottom < innerHeight / 4) scrollBy(0, piece.offsetHeight - before.height);
  if (hadFocus) piece.querySelector("button")?.focus();
}

function placeNotes(root) {
  for (const note of all(root, "[data-at]")) note.remove();
  for (const note of [...(main.querySelector(".notes")?.content.children ?? [])].reverse()) {
    const row = byId(note.dataset.at);
    if (root.contains(row)) row.after(note.cloneNode(true));
  }
}

const wasSeen = new WeakMap();

function foldSeenFiles() {
  for (const button of all(main, ".seen button")) {
    const isSeen = button.getAttribute("aria-pressed") === "true";
    const file = button.closest(".file");
    if (wasSeen.get(button) === !isSeen) {
      const { top, bottom } = file.getBoundingClientRect();
      file.querySelector("details").open = !isSeen;
      if (top < 0 && bottom > 0) file.scrollIntoView();
      if (bottom <= 0) scrollBy(0, file.getBoundingClientRect().bottom - bottom);
    }
    wasSeen.set(button, isSeen);
  }
}

function prepareDiff() {
  for (const { parentElement: piece } of all(main, ".to-load")) {
    if (prepared.has(piece)) continue;
    prepared.add(piece);
    piece.style.minHeight = `${piece.dataset.size * LINE_REM}rem`;
    nearby.observe(piece);
  }
  const notes = main.querySelector(".notes");
  if (notes && !prepared.has(notes)) {
    prepared.add(notes);
    placeNotes(main);
  }
  foldSeenFiles();
}

// ---- Comments.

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
  const remark = [row, row.nextElementSibling].find((one) => one?.matches(".remark"));
  const numbers = remark?.dataset.numbers ?? line;
  byId("comment-place").textContent = file ? `${file}:${numbers}` : `Line ${numbers}`;
  form.toggleAttribute("data-is-edit", Boolean(remark));
  form.querySelector("pre").textContent = text.trim();
  form.querySelector(".error").textContent = "";
  form.dataset.draft = [form.dataset.task, path, line, side, code].join(":");
  // The focus returns there when the dialog closes, and an edited comment is gone by then.
  (byId(row.dataset.at) ?? row).querySelector("button").focus({ preventScroll: true });
  byId("comment").showModal();
  loadDraft(form, remark?.querySelector(".text").textContent);
}

// The dialog takes no updates, so the question for removing the last comment is kept outside it.
function askBeforeRemoving({ target: form }) {
  if (!form.matches("#comment form")) return;
  const isRemoval = "isEdit" in form.dataset && !field(form, "body").value.trim();
  form.dataset.confirm = (isRemoval && byId("unsent")?.dataset.confirmRemoval) || "";
}

// ---- Events.

main.addEventListener("submit", askBeforeRemoving, { capture: true });

main.addEventListener("click", ({ target }) => {
  const row = target.closest("[data-line]");
  if (row && (target.matches("button") || getSelection().isCollapsed)) openComment(row);
  if (target.matches("[data-close]")) target.closest("dialog").close();
});

main.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(".line button")) return;
  const stops = all(event.target.closest(".file"), ".line button, .to-load");
  stops[stops.indexOf(event.target) + step]?.focus();
  event.preventDefault();
});

main.addEventListener("updated", prepareDiff);
prepareDiff();
