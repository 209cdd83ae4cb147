"use strict";

const STALE_SECONDS = 10;
let timer, answeredAt = Date.now(), underWay = null, next = null;
const option = (value) => make("option", { value }, value || "any");

function currentPage() {
  const name = location.hash.slice(1).split("?")[0];
  return Object.hasOwn(pages, name) ? name : "inbox";
}

function showStatus(status) {
  const rows = [...status.problems.map((text) => ({ text, className: "danger" })), ...status.notices.map((text) => ({ text, className: "hint" }))];
  const labels = new Set([...(status.model?.labels ?? []), ...(status.pushed?.labels ?? []), "ignored"]);
  setText(byId("box"), status.name);
  if (!inboxIsHeld()) syncList(byId("problems"), rows, (row) => row.text, ({ text, className }) => make("li", { className }, text));
  syncList(byId("labels"), [...labels], String, option);
  syncList(filters.elements.source, [...new Set(["", ...Object.keys(status.sources), filters.elements.source.value])], String, option);
  showJobs(status.jobs);
}

// Whatever the page shows is in doubt while the daemon does not answer, and looks it.
function doubt(reason) {
  setText(byId("trouble"), reason);
  document.body.classList.add("in-doubt");
  showJobs([]);
  pages.live.doubt();
}

async function update() {
  const page = pages[currentPage()];
  clearTimeout(timer);
  try {
    const status = await read("status");
    answeredAt = Date.now();
    showStatus(status);
    await page.update(status);
    setText(byId("trouble"), "");
    document.body.classList.remove("in-doubt");
  } catch (error) {
    doubt(error instanceof Unreachable ? `osard cannot be reached. The page is as it was at ${when(answeredAt)}. Trying again…` : sentence(error.message));
  }
  timer = setTimeout(refresh, 1000 * page.everySeconds);
}

// One update at a time, so that an old answer never overwrites a newer one.
// A hidden tab asks for nothing, so a console left open costs the box nothing.
function refresh() {
  if (document.hidden) return Promise.resolve();
  if (underWay) return (next ??= underWay.then(() => ((next = null), refresh())));
  return (underWay = update().finally(() => (underWay = null)));
}

function navigate() {
  for (const name of Object.keys(pages)) byId(name).hidden = name !== currentPage();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash.startsWith(`#${currentPage()}`) ? "page" : null;
  pages[currentPage()].enter?.();
  scrollTo(0, 0);
  refresh();
}

// By the second click of a double click, a button may stand for something else.
addEventListener("click", (click) => {
  if (click.detail < 2 || !click.target.closest("button")) return;
  click.preventDefault();
  click.stopPropagation();
}, { capture: true });
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => {
  if (Date.now() - answeredAt > 1000 * STALE_SECONDS) doubt("Asking osard how things stand…");
  refresh();
});
navigate();
