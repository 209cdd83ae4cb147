"use strict";

const WATERFALL_COLUMNS = 600, QUIETEST_DBFS = -90, MOST_WATERFALLS = 8;
const drawn = new Map();

function sourceCard({ name, off }) {
  const listening = make("input", { type: "checkbox", name: "listening", checked: !off });
  listening.onchange = () => act("Switching…", () => ask("set", { source: name, listening: listening.checked }));
  return make("div", { className: "card" },
    make("div", { className: "row" }, make("h3", {}, name), make("span", { className: "state" }), make("label", {}, listening, "listening")),
    make("canvas", { className: "waterfall", width: WATERFALL_COLUMNS, height: BANDS, role: "img", ariaLabel: `Spectrogram of ${name}` }),
    make("div", { className: "meter" }, ["level", "floor", "gate"].map((className) => make("i", { className }))),
    make("p", { className: "hint figures" }));
}

function showSource(card, source) {
  Object.assign(card.querySelector(".state"), { textContent: source.state, className: `state ${source.state}` });
  const levels = { level: source.level_dbfs, floor: source.noise_floor_dbfs, gate: source.gate_dbfs };
  for (const [kind, dbfs] of Object.entries(levels)) {
    card.querySelector(`.meter .${kind}`).style.width = percent(Math.min(Math.max(1 - (dbfs ?? QUIETEST_DBFS) / QUIETEST_DBFS, 0), 1));
  }
  card.querySelector(".figures").textContent = source.problem
    ?? (levels.level === null ? "" : `Level ${levels.level.toFixed(0)} dBFS · noise floor ${levels.floor.toFixed(0)} (dotted) · gate ${levels.gate.toFixed(0)} (red)`);
  if (!source.columns) return;
  drawn.set(card.dataset.key, source.seen);
  const canvas = card.querySelector("canvas"), shades = Uint8Array.from(atob(source.columns), (c) => c.charCodeAt(0));
  canvas.getContext("2d").drawImage(canvas, -shades.length / BANDS, 0);
  paint(canvas, shades, WATERFALL_COLUMNS - shades.length / BANDS);
}

pages.live = {
  everySeconds: 0.25,
  async update() {
    const inView = [...byId("sources").children].filter((card) => card.getBoundingClientRect().bottom > 0).slice(0, MOST_WATERFALLS);
    const seen = Object.fromEntries(inView.map((card) => [card.dataset.key, drawn.get(card.dataset.key) ?? 0]));
    const [status, { events }] = await Promise.all([ask("live", { seen }), ask("events", { limit: 10 })]);
    const sources = Object.entries(status.sources).map(([name, source]) => ({ name, off: source.state === "off" }));
    syncList(byId("sources"), sources, (source) => source.name, sourceCard);
    for (const card of byId("sources").children) showSource(card, status.sources[card.dataset.key]);
    syncList(byId("verdicts"), events, (event) => event.id, eventRow);
  },
};
