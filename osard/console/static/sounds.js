"use strict";

const ORIGINS = { live: "changed live", file: "from the file", trained: "from training", default: "default" };
let taughtLabels = [];

function wouldChange({ alerts, lost, gained }, isLower) {
  const times = (some) => some.slice(0, 3).map(when).join("; ") + (some.length > 3 ? "; …" : "");
  return present([
    lost.length ? `Of its last ${counted(alerts, "alert")}, ${lost.length} would not have been raised (${times(lost)}).`
      : !isLower && (alerts ? `Its last ${counted(alerts, "alert")} would still have been raised.` : "It has raised no alert to compare."),
    gained.length && `${gained.length} unknown would have had this label (${times(gained)}).`,
    isLower && "Sounds that scored too low to raise anything are not recorded, so more of them may pass.",
  ]).join(" ");
}

function thresholdRows({ label, threshold }) {
  const slider = make("input", { type: "range", name: "threshold", min: 0, max: 1, step: 0.01, value: threshold.value, ariaLabel: `Threshold of ${label}` });
  const shown = make("output", {}, `${threshold.value.toFixed(2)} (${ORIGINS[threshold.origin]})`);
  const effect = make("p", { className: "hint effect", ariaLive: "polite" });
  const apply = button("Apply", () => act(() => send("set", { label, threshold: slider.valueAsNumber })), { disabled: true });
  let asking = false;
  slider.oninput = async () => {
    apply.disabled = false;
    shown.textContent = `${slider.valueAsNumber.toFixed(2)} (not applied)`;
    if (asking) return;
    asking = true;
    for (let asked; asked !== slider.valueAsNumber;) {
      asked = slider.valueAsNumber;
      effect.textContent = await read("preview", { label, threshold: asked }).then((preview) => wouldChange(preview, asked < threshold.value), () => "");
    }
    asking = false;
  };
  return [make("div", { className: "row" }, "Threshold", slider, shown, apply), effect];
}

function examplesOf({ label, examples }) {
  const remove = (example) => act(() => start("forget", { label, examples: [example.id] }));
  return make("details", {},
    make("summary", {}, counted(examples.length, "example")),
    make("div", { className: "clips" }, examples.map((example) => make("div", { className: "clip" },
      clipButton(example.id, example.name), example.name, button("Remove", () => remove(example))))));
}

async function rename(label) {
  const twinOf = (name) => taughtLabels.find((other) => other !== label && other.toLowerCase() === name.toLowerCase());
  let merge = false;
  const verbFor = (name) => {
    merge = Boolean(twinOf(name));
    return merge ? ["Merge", `${twinOf(name)} exists. It will take the examples of ${label}, and keep its own settings.`] : ["Rename", ""];
  };
  const to = await askUser(`Rename ${label}`, verbFor, label);
  if (to && to !== label) act(() => start("rename", { label, to, merge }));
}

async function erase(label, forgotten) {
  const what = forgotten ? "The clips that it no longer uses are deleted" : "Its examples and its events' recordings are deleted";
  if (await askUser(`Erase ${label} for good?`, () => ["Erase", `${what}. Neither this nor any earlier change can be undone afterwards.`])) {
    act(() => start("erase", { label, forgotten }));
  }
}

function soundCard(sound) {
  const { label } = sound, taught = sound.examples.length > 0;
  const enabled = stateSwitch("enabled", sound.enabled.value, (on) => act(() => send("set", { label, enabled: on })));
  const isLive = [sound, ...Object.values(sound.by_source)].some((row) => [row.threshold.origin, row.enabled.origin].includes("live"));
  return make("div", { className: "card sound" },
    make("div", { className: "row" },
      make("h3", {}, label),
      label !== "ignored" && make("label", {}, enabled, "alerts", make("span", { className: "hint" }, ` (${ORIGINS[sound.enabled.origin]})`))),
    taught && hint(present([
      `Heard ${sound.how}.`, sound.advice && sentence(sound.advice),
      sound.held_out && `In cross-validation: ${Object.entries(sound.held_out).map(([heard, share]) => `${heard} ${percent(share)}`).join(", ")}.`,
    ]).join(" ")),
    sound.accuracy && hint(sound.accuracy),
    sound.threshold.value !== null && thresholdRows(sound),
    Object.entries(sound.by_source).map(([source, { threshold, enabled: on }]) => hint(`At ${source}: ${present([
      threshold.value !== null && `threshold ${threshold.value.toFixed(2)} (${ORIGINS[threshold.origin]})`,
      `alerts ${on.value ? "on" : "off"} (${ORIGINS[on.origin]})`,
    ]).join(", ")}`)),
    taught && examplesOf(sound),
    (taught || isLive) && make("div", { className: "row" },
      isLive && button("Drop live changes", () => act(() => send("set", { label, reset: true }))),
      taught && button("Rename", () => rename(label)),
      taught && button("Forget", () => act(() => start("forget", { label }))),
      taught && button("Erase for good", () => erase(label, false), { className: "danger" })));
}

const entry = (title, about, ...controls) => make("li", {},
  make("div", {}, make("b", {}, title), make("small", {}, about)), make("div", { className: "row" }, controls));

const readyMadeRow = ({ label, accuracy }) => entry(label, accuracy,
  button("Switch on", () => act(() => send("set", { label, enabled: true })), { ariaLabel: `Switch on ${label}` }));

const ignoredRow = (sound) => entry(sound.name, present([sound.examples.length && counted(sound.examples.length, "clip"), `heard ${sound.how}`]).join(", "),
  sound.examples.length && button("Play", (click) => play(sound.id, click.currentTarget)),
  button("Stop ignoring", () => act(() => start("unignore", { sound: sound.id }))));

const forgottenRow = ([label, clips]) => entry(label, `${counted(clips, "clip")} that the model no longer uses`,
  button("Erase for good", () => erase(label, true), { className: "danger" }));

function showEntries(id, items, keyOf, build) {
  syncList(byId(id), items, keyOf, build);
  byId(id).parentElement.hidden = !items.length;
}

pages.sounds = {
  everySeconds: 1,
  async update(status) {
    const [{ sounds, ready_made: readyMade, model }, { ignored }, audio] = await Promise.all(["sounds", "ignored", "audio"].map((name) => read(name)));
    const accuracies = new Map(readyMade.map(({ label, accuracy }) => [label, accuracy]));
    const cards = sounds.map((sound) => ({ ...sound, accuracy: accuracies.get(sound.label) }));
    taughtLabels = model?.labels ?? [];
    showRecording(status);
    setText(byId("model"), model ? `Model version ${model.version} (${model.method}).` : "Nothing has been taught yet.");
    Object.assign(byId("undo"), { hidden: !status.undo, onclick: () => act(() => start("undo", { change: status.undo.id })) });
    setText(byId("undo"), `Undo: ${status.undo?.text}`);
    cards.sort((a, b) => Boolean(b.examples.length) - Boolean(a.examples.length));
    syncList(byId("sound-list"), cards, (sound) => sound.label, soundCard);
    showEntries("ready-made", readyMade.filter(({ label }) => !cards.some((sound) => sound.label === label)), (row) => row.label, readyMadeRow);
    showEntries("ignored", ignored, (sound) => sound.id, ignoredRow);
    showEntries("forgotten", Object.entries(audio.forgotten), ([label]) => label, forgottenRow);
    const inModel = [audio.taught, audio.forgotten].flatMap(Object.values).reduce((sum, clips) => sum + clips, audio.backgrounds);
    setText(byId("audio-held"), `On disk: ${counted(inModel, "clip")} in the model, and the audio of ${counted(audio.events_on_disk, "event")}. `
      + `In memory: that of ${counted(audio.events_in_memory, "event")}.`);
  },
};
