"use strict";

const STATUS_SECONDS = 2;
let timer, statusAt = 0;
const currentPage = () => (Object.hasOwn(pages, location.hash.slice(1)) ? location.hash.slice(1) : "inbox");

function showProblems(problems, notices = []) {
  const rows = [...problems.map((text) => ({ text, className: "danger" })), ...notices.map((text) => ({ text, className: "hint" }))];
  syncList(byId("problems"), rows, (row) => row.text, ({ text, className }) => make("li", { className }, text));
}

async function showStatus() {
  const status = await ask("status");
  const option = (value) => make("option", { value }, value || "any");
  const labels = new Set([...(status.model?.labels ?? []), ...(status.pushed?.labels ?? [])]);
  byId("box").textContent = status.name;
  showProblems(status.problems, status.notices);
  syncList(byId("labels"), [...labels], String, option);
  syncList(filters.elements.source, ["", ...Object.keys(status.sources)], String, option);
}

// A hidden tab asks for nothing, so a console left open costs the box nothing.
async function refresh() {
  if (document.hidden) return;
  const page = pages[currentPage()];
  try {
    if (Date.now() - statusAt > 1000 * STATUS_SECONDS) {
      await showStatus();
      statusAt = Date.now();
    }
    await page.update();
  } catch (error) {
    showProblems([error instanceof TypeError ? "osard cannot be reached. Trying again…" : error.message]);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, 1000 * page.everySeconds);
}

function navigate() {
  for (const name of Object.keys(pages)) byId(name).hidden = name !== currentPage();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${currentPage()}` ? "page" : null;
  scrollTo(0, 0);
  refresh();
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", refresh);
navigate();
