// Keeps a page current, says when it is not, and sends its forms in place. Every page works without it.
"use strict";

const main = document.getElementById("main");
const statusLine = document.getElementById("status");
const notices = document.getElementById("notices");
const boxes = () => [...main.querySelectorAll("input[name=id][type=checkbox]")];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// As long as the style sheet shields a new page from the second half of a double click.
const DOUBLE_CLICK = 700;
// After this long without an answer, the page says that it has stopped.
const SLOW = 10000;

let shownAt = Date.now();
let answeredAt = Date.now();
// Why the page is not being updated, if it is not.
let trouble = "";
// An answer is dropped if a later request has been sent.
let requests = 0;
let isActing = false;

// Makes `shown` look like `fresh`, and keeps each node that it can, with its focus and what was typed in it.
function update(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const idOf = (node) => node.getAttribute?.("id") ?? "";
  const keyOf = (node) => `${node.nodeName} ${idOf(node)}`;
  const spare = [...shown.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const index = spare.findIndex((node) => keyOf(node) === keyOf(child));
    return [index < 0 ? null : spare.splice(index, 1)[0], child];
  });
  spare.forEach((node) => node.remove());
  pairs.forEach(([old, child], index) => {
    if (old) update(old, child);
    const node = old ?? child;
    if (shown.childNodes[index] !== node) shown.insertBefore(node, shown.childNodes[index] ?? null);
  });
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function ago(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 3) return "just now";
  if (seconds < 120) return `${seconds}s ago`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)}m ago` : `${Math.floor(seconds / 3600)}h ago`;
}

// The ages go on growing whether or not the page is updated.
function showAges() {
  for (const time of main.querySelectorAll("time[data-age]")) {
    setText(time, ago(Number(time.dataset.age) + Date.now() - shownAt));
  }
  const isSlow = main.dataset.refresh && Date.now() - answeredAt > SLOW;
  const why = trouble || (isSlow ? "The server is slow to answer." : "");
  setText(statusLine, why && `${why} This page is from ${main.dataset.at}.`);
}

// Rows must not move or vanish while someone chooses among them, or copies from them.
function whyHeldStill() {
  if (boxes().some((box) => box.checked)) return "Not refreshing while jobs are ticked.";
  const selection = getSelection();
  return selection.isCollapsed || !selection.toString().trim() ? "" : "Not refreshing while text is selected.";
}

async function read(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const why = [...page.querySelectorAll("#problem h1, #detail")].map((part) => part.textContent).join(": ");
  return { page, why: why || `The server answered with status ${response.status}.` };
}

// After something that the user did, the page is updated in any case, and takes the notice that is waiting.
async function refresh(isWanted = false) {
  const request = ++requests;
  try {
    const headers = isWanted ? {} : { "X-Refresh": "1" };
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(60000) });
    const { page, why } = await read(response);
    const notice = page.getElementById("notice");
    if (notice) notices.replaceChildren(notice);
    if (request !== requests) return;
    const fresh = page.getElementById("main");
    // Old figures that say how old they are serve an operator better than an error page.
    const isUsable = fresh && (response.ok || response.status === 404 || main.querySelector("#problem"));
    trouble = !isUsable ? why : isWanted ? "" : whyHeldStill();
    if (!trouble) show(fresh, page.title);
  } catch {
    if (request !== requests) return;
    trouble = "The server is not answering.";
  }
  answeredAt = Date.now();
  showAges();
}

function show(fresh, title) {
  const focused = document.activeElement;
  update(main, fresh);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = title;
  shownAt = Date.now();
  showTicks();
}

async function keepCurrent() {
  while (main.dataset.refresh) {
    // A page that has stopped being updated does not know when its figures expire.
    await pause(trouble ? 2000 : Number(main.dataset.refresh));
    if (!document.hidden && !isActing) await refresh();
  }
}

function showFailure(text) {
  const notice = Object.assign(document.createElement("p"), { id: "notice", className: "failure" });
  const time = document.createElement("time");
  time.textContent = `${new Date().toISOString().slice(11, 19)} UTC`;
  notice.append(time, ` ${text}`);
  notices.replaceChildren(notice);
}

// Sends a form without leaving the page, which keeps its scroll, its focus and its place in the history.
async function send(form) {
  const name = form.querySelector("button").ariaLabel ?? form.querySelector("button").textContent;
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body, redirect: "manual" });
    if (response.type !== "opaqueredirect") {
      // The dashboard refuses with a status under 500. Any other may be a proxy's, after the change was made.
      const verdict = response.status < 500 ? `"${name}" was not done.` : `It is not known whether "${name}" was done.`;
      return showFailure(`${verdict} ${(await read(response)).why}`);
    }
  } catch {
    return showFailure(`It is not known whether "${name}" was done: the server did not answer.`);
  }
  const back = form.querySelector("a.back");
  if (!back) return refresh(true);
  location.replace(back.href);
  // Stays busy until the next page is here.
  await new Promise(() => {});
}

main.addEventListener("submit", async (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  if (isActing) return;
  isActing = true;
  document.body.ariaBusy = "true";
  await send(event.target);
  document.body.ariaBusy = null;
  await pause(DOUBLE_CLICK);
  isActing = false;
});

// The second half of a double click lands on the notice's shield, and must not take the focus from the button.
notices.addEventListener("mousedown", (event) => isActing && event.preventDefault());

function showTicks() {
  const all = document.getElementById("tick-all");
  if (!all) return;
  const ticked = boxes().filter((box) => box.checked).length;
  all.checked = ticked === boxes().length;
  all.indeterminate = ticked > 0 && !all.checked;
  main.querySelector("#ticked span").textContent = `${ticked} ticked`;
  main.querySelectorAll("#ticked button").forEach((button) => (button.disabled = ticked === 0));
}

main.addEventListener("change", ({ target }) => {
  if (target.id === "tick-all") boxes().forEach((box) => (box.checked = target.checked));
  showTicks();
  remember();
});

// Back brings back the ticks by their jobs' ids, and the focus by where its link or button leads.
const destination = (element) => element?.getAttribute("href") ?? element?.getAttribute("formaction");

function remember(focus = null) {
  history.replaceState({ ticks: boxes().filter((box) => box.checked).map((box) => box.value), focus }, "");
}

function restore({ persisted }) {
  if (persisted) document.getElementById("filters")?.reset();
  const { ticks = [], focus } = history.state ?? {};
  boxes().forEach((box) => (box.checked = ticks.includes(box.value)));
  showTicks();
  const controls = focus ? [...main.querySelectorAll("a, button")] : [];
  controls.find((control) => destination(control) === focus)?.focus({ preventScroll: true });
  showAges();
}

main.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  if (!destination(control) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  remember(destination(control));
  if (control.matches("[data-in-place]")) {
    event.preventDefault();
    history.replaceState(null, "", control.search);
    refresh(true);
  } else if (control.matches("a.back") && history.length > 1 && document.referrer.startsWith(`${location.origin}/`)) {
    event.preventDefault();
    history.back();
  }
});

// A short URL, and no miss because of a space that was pasted with a value.
main.addEventListener("formdata", ({ target, formData }) => {
  if (target.getAttribute("id") !== "filters") return;
  const fields = [...formData];
  fields.forEach(([name]) => formData.delete(name));
  fields.forEach(([name, value]) => value.trim() && formData.append(name, value.trim()));
});

addEventListener("pageshow", restore);
document.addEventListener("visibilitychange", () => document.hidden || !main.dataset.refresh || refresh());
setInterval(showAges, 1000);
keepCurrent();
