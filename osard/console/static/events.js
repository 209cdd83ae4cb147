// One event of the journal, as Live and History list it.
"use strict";

const DELIVERIES = { waiting: "waiting for the broker", expired: "never delivered", withheld: "no alert" };
const UNNAMED = ["unknown", "unusual"];

async function correct(event) {
  const label = await askUser("What was this sound?", (name) => ["Teach", name.toLowerCase() === "ignored" ? "It will raise no alert." : ""], "");
  if (label) act(() => start("teach", { label, events: [event.id] }));
}

function eventRow(event) {
  const scores = Object.entries(event.scores ?? {}).map(([label, score]) => `${label} ${score.toFixed(2)}`).join(", ");
  const facts = [
    when(event.time), event.source, `${event.level_dbfs} dBFS`,
    event.duration === null ? "going on" : `${event.duration.toFixed(1)} s`, DELIVERIES[event.delivery],
  ];
  const isUnnamed = UNNAMED.includes(event.label);
  const earlier = event.label !== event.event_type && `${event.taught ? "corrected from" : "then called"} ${event.event_type}`;
  return make("li", {},
    make("div", {},
      make("b", {}, event.label), earlier ? ` (${earlier}, ${event.confidence.toFixed(2)})` : ` ${event.confidence.toFixed(2)}`,
      event.sounds_like && ` · sounds like ${event.sounds_like}`,
      make("small", {}, present(facts).join(" · ")),
      make("small", {}, present([event.reason && `Rejected: ${event.reason}`, scores && `Scores: ${scores}`]).join(". ")),
      event.held_back && make("small", {}, `Held back: ${event.held_back}.`),
      event.no_audio && make("small", {}, `No audio: ${event.no_audio}.`)),
    event.has_audio && make("div", { className: "row" },
      button("Play", (click) => play(event.id, click.currentTarget)),
      button(isUnnamed ? "Name" : "Correct", () => correct(event)),
      !isUnnamed && event.label !== "ignored"
        && button("False alert", () => act(() => start("correct", { event: event.id })), { title: "Ignore this sound from now on" })));
}
