"use strict";

const WATERFALL_COLUMNS = 600, QUIETEST_DBFS = -90, MOST_WATERFALLS = 8;
const drawn = new Map();

function sourceCard({ name, off }) {
  const listening = stateSwitch("listening", !off, (on) => act(() => send("set", { source: name, listening: on })));
  return make("div", { className: "card" },
    make("div", { className: "row" }, make("h3", {}, name), make("span", { className: "state" }), make("label", {}, listening, "listening")),
    make("canvas", { className: "waterfall", width: WATERFALL_COLUMNS, height: BANDS, role: "img", ariaLabel: `Spectrogram of ${name}` }),
    make("div", { className: "meter" }, ["level", "floor", "gate"].map((className) => make("i", { className }))),
    make("p", { className: "hint figures" }),
    make("ul", { className: "hint notes" }),
    make("div", { className: "row usual" }, hint(), button("Erase what is usual", () => eraseUsual(name))));
}

async function eraseUsual(source) {
  const remark = "It learns its usual sounds from the start, and raises no unusual alert until it has settled. This cannot be undone.";
  if (await askUser(`Erase what is usual at ${source}?`, () => ["Erase", remark])) act(() => send("erase_usual", { source }));
}

function notesOn(source) {
  return [...new Set([
    ...source.outages.filter((outage) => outage.ended).reverse()
      .map((outage) => `Away from ${when(outage.began)} to ${when(outage.ended)}: ${outage.problem}`),
    ...source.held_back.map(({ label, reason }) => `Held back: ${label}, because ${reason}`).reverse(),
  ])];
}

function showState(card, state, levels, figures) {
  Object.assign(card.querySelector(".state"), { textContent: state, className: `state ${state}` });
  for (const kind of ["level", "floor", "gate"]) {
    card.querySelector(`.meter .${kind}`).style.width = percent(Math.min(Math.max(1 - (levels[kind] ?? QUIETEST_DBFS) / QUIETEST_DBFS, 0), 1));
  }
  card.querySelector(".figures").textContent = figures;
}

function showSource(card, source) {
  const levels = { level: source.level_dbfs, floor: source.noise_floor_dbfs, gate: source.gate_dbfs };
  showState(card, source.state, levels, source.problem
    ?? (levels.level === null ? "" : `Level ${levels.level.toFixed(0)} dBFS · noise floor ${levels.floor.toFixed(0)} (dotted) · gate ${levels.gate.toFixed(0)} (red)`));
  syncList(card.querySelector(".notes"), notesOn(source), String, (text) => make("li", {}, text));
  card.querySelector(".usual").hidden = source.settled === null;
  setText(card.querySelector(".usual p"), settling(source.settled) || "Settled: it knows its usual sounds.");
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
    const [status, { events }] = await Promise.all([read("live", { seen }), read("events", { limit: 10, explain_audio: true })]);
    const sources = Object.entries(status.sources).map(([name, source]) => ({ name, off: source.state === "off" }));
    syncList(byId("sources"), sources, (source) => source.name, sourceCard);
    for (const card of byId("sources").children) showSource(card, status.sources[card.dataset.key]);
    syncList(byId("verdicts"), events, (event) => event.id, eventRow);
  },
  doubt() {
    for (const card of byId("sources").children) showState(card, "unknown", {}, "");
  },
};
