"use strict";

// Commands name the sounds on the card, since its group may have changed since it was drawn.
const idsOf = (events) => events.map((event) => event.id);

function groupCard(group) {
  const name = draft(make("input", { name: "label", placeholder: "What is this?", ariaLabel: "Name for this group", maxLength: 64, required: true, autocapitalize: "none" }));
  name.setAttribute("list", "labels");
  const ticks = group.events.map((event) => draft(make("input", { type: "checkbox", name: event.id, checked: true })));
  const chosen = (wanted) => group.events.filter((event, at) => ticks[at].checked === wanted);
  const teach = (label) => {
    const ticked = chosen(true);
    if (!ticked.length) return say("Tick at least one sound.", { error: true });
    const held = ticked.filter((event) => event.has_audio), lost = ticked.filter((event) => !event.has_audio);
    act("Learning…", async () => {
      const outcome = await ask("teach", { label, events: idsOf(held.length ? held : lost) });
      if (lost.length) await ask("dismiss", { events: idsOf(lost) });
      return outcome;
    });
  };
  const split = () => {
    if (!chosen(false).length || !chosen(true).length) return say("First untick the sounds that do not belong here.");
    act("Splitting…", () => ask("split", { events: idsOf(chosen(false)) }));
  };
  const onsubmit = (submit) => {
    submit.preventDefault();
    teach(name.value);
  };
  return make("form", { className: "card group", onsubmit },
    make("h3", {}, `Heard ${group.heard === 1 ? "once" : `${group.heard} times`}`,
      make("span", { className: "hint" }, ` · ${present([group.sounds_like && `sounds like ${group.sounds_like}`, `group ${group.id}`]).join(" · ")}`)),
    make("div", { className: "clips" }, group.events.map((event, at) => make("div", { className: "clip" },
      event.has_audio ? clipButton(event.id, `the sound at ${clock(event.time)}`) : make("span", { className: "no-audio hint" }, "no audio held"),
      make("label", {}, ticks[at], `${clock(event.time)}, ${event.source}`)))),
    make("div", { className: "row" },
      name,
      make("button", { className: "primary" }, "Teach"),
      button("Ignore", () => teach("ignored"), { title: "Raise no alert for this sound from now on" }),
      group.events.length > 1 && button("Split", split, { title: "Move the unticked sounds to a group of their own" }),
      button("Dismiss", () => act("Dismissing…", () => ask("dismiss", { events: idsOf(group.events) })), { title: "Drop this group and learn nothing" })));
}

pages.inbox = {
  everySeconds: 1,
  async update() {
    const { groups } = await ask("groups");
    byId("inbox-empty").hidden = groups.length > 0;
    syncList(byId("groups"), groups, (group) => group.id, groupCard);
  },
};
