// What the pages share. Text reaches the page through text nodes only, never as markup.
"use strict";

const token = new URLSearchParams(location.search).get("token");
const BANDS = 64;
const pages = {};
const byId = (id) => document.getElementById(id);
const withToken = (path) => `${path}?token=${encodeURIComponent(token)}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const clock = (time) => new Date(time).toLocaleTimeString();
const present = (parts) => parts.filter(Boolean);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children.flat()));
  return element;
}

const button = (text, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, text);

async function post(path, body) {
  const response = await fetch(path, { method: "POST", body, headers: { Authorization: `Bearer ${token}` } });
  if (response.status === 413) throw new Error("That is too large. Upload up to 50 MB at a time.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const ask = (command, fields = {}) => post("api", JSON.stringify({ command, ...fields }));

let messageTimer;
function say(text, { error = false, seconds = 10 } = {}) {
  Object.assign(byId("message"), { textContent: text, className: error ? "error" : "" });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => byId("message").replaceChildren(), 1000 * seconds);
}

function effectOf(outcome) {
  if (!outcome.note) return "Done.";
  const changed = Object.entries(outcome.labels)
    .filter(([, row]) => row.recognised !== null && Math.abs(row.recognised - (row.recognised_before ?? -1)) > 0.05)
    .map(([label, row]) => `${label} ${percent(row.recognised)}${row.recognised_before === null ? "" : ` (was ${percent(row.recognised_before)})`}`);
  const tested = changed.length && `Recognised in cross-validation: ${changed.join(", ")}.`;
  return present([`Done: ${outcome.note}.`, tested, ...outcome.warnings]).join("\n");
}

let busy = false;
async function act(doing, work) {
  if (busy) return;
  busy = true;
  say(doing, { seconds: 600 });
  try {
    say(effectOf(await work()));
  } catch (error) {
    say(error.message, { error: true });
  }
  busy = false;
  await refresh();
}

// Rebuilds only the items that changed, and keeps what was being typed, ticked or focused in them.
function syncList(list, items, keyOf, build) {
  const old = new Map([...list.children].map((child) => [child.dataset.key, child]));
  const focused = document.activeElement;
  let refocus;
  const children = items.map((item) => {
    const key = keyOf(item), state = JSON.stringify(item), before = old.get(key);
    if (before?.state === state) return before;
    const child = Object.assign(build(item), { state });
    child.dataset.key = key;
    for (const field of before?.querySelectorAll("[name]") ?? []) {
      const twin = [...child.querySelectorAll("[name]")].find((other) => other.name === field.name);
      if (!twin) continue;
      if ("draft" in field.dataset) Object.assign(twin, { value: field.value, checked: field.checked, open: field.open });
      if (field === focused) refocus = twin;
    }
    return child;
  });
  for (const child of old.values()) if (!children.includes(child)) child.remove();
  children.forEach((child, at) => list.children[at] === child || list.insertBefore(child, list.children[at] ?? null));
  if (document.activeElement !== focused) (refocus ?? focused)?.focus({ preventScroll: true });
}

function draft(element) {
  element.dataset.draft = "";
  return element;
}

function paint(canvas, shades, left) {
  const columns = shades.length / BANDS;
  if (!columns) return;
  const image = new ImageData(columns, BANDS);
  shades.forEach((shade, at) => {
    const x = shade / 255, pixel = 4 * ((BANDS - 1 - (at % BANDS)) * columns + Math.floor(at / BANDS));
    image.data.set([10 + 420 * x ** 1.6, 12 + 235 * x ** 2.6, 28 + 130 * Math.sin(Math.PI * x) ** 2 + 140 * x ** 8, 255], pixel);
  });
  canvas.getContext("2d").putImageData(image, left, 0);
}

const player = new Audio();
function play(id, control) {
  const again = control.classList.contains("playing");
  player.onended?.();
  player.pause();
  if (again) return;
  control.classList.add("playing");
  player.onended = () => control.classList.remove("playing");
  player.src = withToken(`audio/${id}`);
  player.play().catch((error) => {
    control.classList.remove("playing");
    if (error.name !== "AbortError") say("That audio cannot be played.", { error: true });
  });
}

const pictures = new IntersectionObserver((entries) => {
  for (const { target: canvas } of entries.filter((entry) => entry.isIntersecting)) {
    pictures.unobserve(canvas);
    fetch(withToken(`spectrogram/${canvas.clip}`)).then(async (response) => {
      if (!response.ok) return;
      const shades = new Uint8Array(await response.arrayBuffer());
      canvas.width = shades.length / BANDS;
      paint(canvas, shades, 0);
    });
  }
}, { rootMargin: "400px" });

function clipButton(id, name) {
  const canvas = make("canvas", { height: BANDS, clip: id });
  pictures.observe(canvas);
  return button(canvas, (click) => play(id, click.currentTarget), { className: "play", ariaLabel: `Play ${name}` });
}

function eventRow(event) {
  const scores = Object.entries(event.scores ?? {}).map(([label, score]) => `${label} ${score.toFixed(2)}`).join(", ");
  const facts = [
    new Date(event.time).toLocaleString(), event.source, `${event.level_dbfs} dBFS`,
    event.duration === null ? "going on" : `${event.duration.toFixed(1)} s`,
    { waiting: "waiting for the broker", expired: "never delivered", withheld: "no alert" }[event.delivery],
  ];
  const correct = () => {
    const label = prompt("What was this sound? Type “ignored” for one that should raise no alert.");
    if (label) act("Learning…", () => ask("teach", { label, events: [event.id] }));
  };
  return make("li", {},
    make("div", {},
      make("b", {}, event.event_type), ` ${event.confidence.toFixed(2)}`,
      event.sounds_like && ` · sounds like ${event.sounds_like}`,
      make("small", {}, present(facts).join(" · ")),
      make("small", {}, present([event.reason && `Rejected: ${event.reason}`, scores && `Scores: ${scores}`]).join(". "))),
    event.has_audio && make("div", { className: "row" },
      button("Play", (click) => play(event.id, click.currentTarget)),
      button(event.event_type === "unknown" ? "Name" : "Correct", correct)));
}
