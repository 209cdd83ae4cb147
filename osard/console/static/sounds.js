"use strict";

const ORIGINS = { live: "changed live", file: "from the file", trained: "from training", default: "default" };
let recentEvents = [];

function wouldChange(label, threshold) {
  const lost = recentEvents.filter((event) => event.event_type === label && event.confidence - 0.0005 < threshold);
  const gained = recentEvents.filter((event) => event.nearest === label && event.scores[label] >= threshold);
  const times = (events) => events.slice(0, 5).map((event) => clock(event.time)).join(", ") + (events.length > 5 ? ", …" : "");
  return present([
    lost.length && `${lost.length} would have been unknown (${times(lost)})`,
    gained.length && `${gained.length} unknown would have been ${label} (${times(gained)})`,
  ]).join("; ") || "none would have changed";
}

function thresholdRows({ label, threshold }) {
  const slider = make("input", { type: "range", name: "threshold", min: 0, max: 1, step: 0.01, value: threshold.value, ariaLabel: `Threshold of ${label}` });
  const shown = make("output", {}, `${threshold.value.toFixed(2)} (${ORIGINS[threshold.origin]})`);
  const effect = make("p", { className: "hint effect", ariaLive: "polite" });
  const apply = button("Apply", () => act("Saving…", () => ask("set", { label, threshold: slider.valueAsNumber })), { disabled: true });
  slider.oninput = () => {
    apply.disabled = false;
    shown.textContent = `${slider.valueAsNumber.toFixed(2)} (not applied)`;
    effect.textContent = `Of the last ${recentEvents.length} events, ${wouldChange(label, slider.valueAsNumber)}.`;
  };
  return [make("div", { className: "row" }, "Threshold", slider, shown, apply), effect];
}

function examplesOf({ label, examples }) {
  const remove = (example) => act("Learning…", () => ask("forget", { label, examples: [example.id] }));
  return draft(make("details", { name: `examples-${label}` },
    make("summary", {}, `${examples.length} example${examples.length === 1 ? "" : "s"}`),
    make("div", { className: "clips" }, examples.map((example) => make("div", { className: "clip" },
      clipButton(example.id, example.name), example.name, button("Remove", () => remove(example)))))));
}

function soundCard(sound) {
  const { label } = sound, taught = sound.examples.length > 0;
  const enabled = make("input", { type: "checkbox", name: "enabled", checked: sound.enabled.value });
  enabled.onchange = () => act("Saving…", () => ask("set", { label, enabled: enabled.checked }));
  const rename = () => {
    const to = prompt(`Rename ${label} to:`, label);
    if (to && to !== label) act("Renaming…", () => ask("rename", { label, to }));
  };
  const erase = () => confirm(`Delete the audio of ${label} for good? This cannot be undone.`) && act("Erasing…", () => ask("erase", { label }));
  const perSource = Object.entries(sound.by_source);
  const isLive = [sound, ...Object.values(sound.by_source)].some((row) => [row.threshold.origin, row.enabled.origin].includes("live"));
  return make("div", { className: "card sound" },
    make("div", { className: "row" },
      make("h3", {}, label),
      label !== "ignored" && make("label", {}, enabled, "alerts", make("span", { className: "hint" }, ` (${ORIGINS[sound.enabled.origin]})`))),
    sound.held_out && make("p", { className: "hint" },
      `In cross-validation: ${Object.entries(sound.held_out).map(([heard, share]) => `${heard} ${percent(share)}`).join(", ")}`),
    sound.threshold.value !== null && thresholdRows(sound),
    perSource.map(([source, { threshold, enabled: on }]) => make("p", { className: "hint" }, `At ${source}: ${present([
      threshold.value !== null && `threshold ${threshold.value.toFixed(2)} (${ORIGINS[threshold.origin]})`,
      `alerts ${on.value ? "on" : "off"} (${ORIGINS[on.origin]})`,
    ]).join(", ")}`)),
    taught && examplesOf(sound),
    (taught || isLive) && make("div", { className: "row" },
      isLive && button("Drop live changes", () => act("Saving…", () => ask("set", { label, reset: true }))),
      taught && button("Rename", rename),
      taught && button("Forget", () => act("Forgetting…", () => ask("forget", { label }))),
      taught && button("Erase for good", erase, { className: "danger" })));
}

const newSound = byId("new-sound");
newSound.onsubmit = (submit) => {
  submit.preventDefault();
  act("Make the sound now…", () => ask("record", { label: newSound.elements.label.value }));
};
byId("upload").onclick = () => newSound.reportValidity() && newSound.elements.files.click();
newSound.elements.files.onchange = async () => {
  await act("Learning…", () => post("upload", new FormData(newSound)));
  newSound.elements.files.value = "";
};
byId("undo").onclick = () => act("Undoing…", () => ask("undo"));

pages.sounds = {
  everySeconds: 3,
  async update() {
    const [{ sounds, model }, { events }] = await Promise.all([ask("sounds"), ask("events", { limit: 200 })]);
    recentEvents = events;
    byId("model").textContent = model ? `Model version ${model.version} (${model.method}): ${model.note}` : "Nothing has been taught yet.";
    byId("undo").hidden = !model;
    sounds.sort((a, b) => Boolean(b.examples.length) - Boolean(a.examples.length));
    syncList(byId("sound-list"), sounds, (sound) => sound.label, soundCard);
  },
};
