"use strict";

function groupCard(group) {
  const like = group.events.at(-1).sounds_like;
  const name = draft(make("input", { name: "label", placeholder: "What is this?", ariaLabel: "Name for this group", maxLength: 64, required: true, autocapitalize: "none" }));
  name.setAttribute("list", "labels");
  const ticks = group.events.map((event) => draft(make("input", { type: "checkbox", name: event.id, checked: true })));
  const chosen = (wanted) => group.events.filter((event, at) => ticks[at].checked === wanted);
  const teach = (label) => {
    const events = chosen(true).filter((event) => event.has_audio).map((event) => event.id);
    if (!chosen(true).length) return say("Tick at least one sound.", { error: true });
    act("Learning…", () => ask("teach", chosen(false).length && events.length ? { label, events } : { label, group: group.id }));
  };
  const split = () => {
    if (!chosen(false).length || !chosen(true).length) return say("First untick the sounds that do not belong here.");
    act("Splitting…", () => ask("split", { events: chosen(false).map((event) => event.id) }));
  };
  const onsubmit = (submit) => {
    submit.preventDefault();
    teach(name.value);
  };
  return make("form", { className: "card group", onsubmit },
    make("h3", {}, `Heard ${group.heard === 1 ? "once" : `${group.heard} times`}`,
      make("span", { className: "hint" }, ` · ${present([like && `sounds like ${like}`, `group ${group.id}`]).join(" · ")}`)),
    make("div", { className: "clips" }, group.events.map((event, at) => make("div", { className: "clip" },
      event.has_audio ? clipButton(event.id, `the sound at ${clock(event.time)}`) : make("span", { className: "no-audio hint" }, "no audio held"),
      make("label", {}, ticks[at], `${clock(event.time)}, ${event.source}`)))),
    make("div", { className: "row" },
      name,
      make("button", { className: "primary" }, "Teach"),
      button("Ignore", () => teach("ignored"), { title: "Raise no alert for this sound from now on" }),
      group.events.length > 1 && button("Split", split, { title: "Move the unticked sounds to a group of their own" }),
      button("Dismiss", () => act("Dismissing…", () => ask("dismiss", { group: group.id })), { title: "Drop this group and learn nothing" })));
}

pages.inbox = {
  everySeconds: 1,
  async update() {
    const { groups } = await ask("groups");
    byId("inbox-empty").hidden = groups.length > 0;
    syncList(byId("groups"), groups, (group) => group.id, groupCard);
  },
};
