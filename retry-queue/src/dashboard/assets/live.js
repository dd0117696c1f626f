// Keeps a page current, and eases its forms. Every page works without it.
"use strict";

const main = document.getElementById("main");
const statusLine = document.getElementById("status");
const boxes = () => [...main.querySelectorAll("input[name=id][type=checkbox]")];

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

// Rows must not move or vanish while someone chooses among them, or copies from them.
const isChoosing = () => boxes().some((box) => box.checked) || !getSelection().isCollapsed;

function say(text) {
  if (statusLine.textContent !== text) statusLine.textContent = text;
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(60000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("main");
  if (!fresh) throw new Error(`status ${response.status}`);
  if (!response.ok && response.status !== 404 && !main.querySelector("#problem")) {
    const why = [...fresh.querySelectorAll("h1, #detail")].map((part) => part.textContent);
    return say(`${why.join(": ")} — This page is out of date, and keeps trying.`);
  }
  say("");
  if (isChoosing()) return;
  const focused = document.activeElement;
  update(main, fresh);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = page.title;
  showTicks();
}

async function keepCurrent() {
  while (main.dataset.refresh) {
    await new Promise((resolve) => setTimeout(resolve, Number(main.dataset.refresh)));
    if (document.hidden || isChoosing()) continue;
    await refresh().catch(() => say("The server is not answering. This page is out of date, and keeps trying."));
  }
}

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
});

// A short URL, and no miss because of a space that was pasted with a value.
main.addEventListener("formdata", ({ target, formData }) => {
  if (target.getAttribute("id") !== "filters") return;
  const fields = [...formData];
  fields.forEach(([name]) => formData.delete(name));
  fields.forEach(([name, value]) => value.trim() && formData.append(name, value.trim()));
});

addEventListener("pageshow", showTicks);
keepCurrent();
