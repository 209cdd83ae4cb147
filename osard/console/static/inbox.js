// Commands name the sounds that a card shows, since its group may have changed since it was drawn.
// While someone works in the list nothing in it moves: cards keep their place, size and sounds.
"use strict";

const TOUCH_SECONDS = 4;
const groupList = byId("groups"), unticked = new Set();
let shownGroups = [], wasShown = new Set(), mouseIsOver = false, touchedAt = -Infinity;

groupList.onpointerenter = groupList.onpointermove = (pointer) => (mouseIsOver = pointer.pointerType === "mouse");
groupList.onpointerleave = () => (mouseIsOver = false);
groupList.onpointerdown = () => (touchedAt = performance.now());

const idsOf = (events) => events.map((event) => event.id);
const inboxIsHeld = () => currentPage() === "inbox"
  && (mouseIsOver || performance.now() - touchedAt < 1000 * TOUCH_SECONDS || [...groupList.children].some((card) => card.isBeingNamed()));

// The daemon's groups, laid out as the page has them now. A group that is gone leaves its card.
function heldStill(groups) {
  const events = new Map(groups.flatMap((group) => group.events.map((event) => [event.id, event])));
  const placed = new Set(shownGroups.flatMap((group) => idsOf(group.events)));
  const latest = new Map(groups.map((group) => [group.id, group]));
  const arrivals = (id) => latest.get(id)?.events.filter((event) => !placed.has(event.id)) ?? [];
  const kept = shownGroups.map((group) => ({
    ...group,
    heard: (latest.get(group.id) ?? group).heard,
    events: [...group.events.map((event) => events.get(event.id) ?? { ...event, gone: true }), ...arrivals(group.id)],
  }));
  const fresh = groups.filter((group) => !shownGroups.some((shown) => shown.id === group.id));
  return [...kept, ...fresh.map((group) => ({ ...group, events: arrivals(group.id) })).filter((group) => group.events.length)];
}

function clipTile({ id }) {
  const picture = make("div"), tick = make("input", { type: "checkbox", name: id }), caption = make("span");
  tick.onchange = () => (tick.checked ? unticked.delete(id) : unticked.add(id));
  const tile = make("div", { className: "clip" }, picture, make("label", {}, tick, caption));
  tile.update = (event) => {
    const blank = event.gone ? "no longer here" : event.has_audio ? "" : "no audio";
    if (picture.blank !== blank) {
      picture.replaceChildren(blank ? make("span", { className: "no-audio hint" }, blank) : clipButton(id, `the sound of ${when(event.time)}`));
    }
    picture.blank = blank;
    Object.assign(tick, { checked: !unticked.has(id), disabled: Boolean(event.gone || event.job) });
    setText(caption, `${when(event.time)}, ${event.source}`);
  };
  return tile;
}

function remarkOn(events) {
  const waiting = events.filter((event) => !event.gone), job = waiting.find((event) => event.job)?.job;
  const reasons = [...new Set(present(waiting.map((event) => event.no_audio)))];
  if (!waiting.length) return "These sounds have left the inbox.";
  return job ? `osard is ${job}…` : reasons.map((reason) => `No audio: ${reason}.`).join(" ");
}

function groupCard() {
  let events = [];
  const name = nameField({ placeholder: "What is this?", ariaLabel: "Name for this group" });
  const [heading, tally, about, clips] = [make("h3"), hint(), hint(), make("div", { className: "clips strip" })];
  const remark = make("p", { className: "hint remark", ariaLive: "polite" });
  const free = () => events.filter((event) => !event.gone && !event.job);
  const ticked = () => free().filter((event) => !unticked.has(event.id));
  const withTicked = (request) => {
    if (!ticked().length) return say("Tick at least one sound.", { error: true });
    const chosen = idsOf(ticked());
    card.focus({ preventScroll: true });
    actions.disabled = true;
    return act(() => request(chosen)).finally(() => (actions.disabled = !free().length));
  };
  const teach = async (label) => {
    if (await withTicked((chosen) => start("teach", { label, events: chosen, from_inbox: true }))) name.value = "";
  };
  const split = () => {
    const others = free().filter((event) => unticked.has(event.id));
    if (!others.length || !ticked().length) return say("First untick the sounds that do not belong here.");
    return withTicked(async () => {
      const result = await send("split", { events: idsOf(others) });
      for (const event of others) unticked.delete(event.id);
      for (const group of shownGroups) group.events = group.events.filter((event) => !idsOf(others).includes(event.id));
      return result;
    });
  };
  const actions = make("fieldset", { className: "row" },
    name,
    make("button", { className: "primary" }, "Teach"),
    button("Ignore", () => teach("ignored"), { title: "Raise no alert for the ticked sounds from now on" }),
    button("Split", split, { title: "Move the unticked sounds to a group of their own" }),
    button("Dismiss", () => withTicked((chosen) => send("dismiss", { events: chosen })), { title: "Drop the ticked sounds and learn nothing" }));
  const onsubmit = (submit) => {
    submit.preventDefault();
    teach(name.value);
  };
  const countTicks = () => setText(tally, `${ticked().length} of ${events.length} ticked`); // some may be scrolled out of view
  const card = make("form", { className: "card group", tabIndex: -1, onsubmit, onchange: countTicks }, make("div", { className: "row" }, heading, tally), about, clips, actions, remark);
  card.isBeingNamed = () => free().length > 0 && (name.value !== "" || document.activeElement === name);
  card.update = (group) => {
    if (card.isBeingNamed() || ticked().length < free().length) {
      for (const id of idsOf(group.events)) if (!wasShown.has(id)) unticked.add(id);
    }
    ({ events } = group);
    setText(heading, `${group.unusual ? "Unusual · " : ""}Heard ${group.heard === 1 ? "once" : `${group.heard} times`}`);
    setText(about, present([group.sounds_like && `Sounds like ${group.sounds_like}`, `first heard ${when(group.first_heard)}`, `group ${group.id}`]).join(" · "));
    setText(remark, remarkOn(events));
    syncList(clips, events, (event) => event.id, clipTile);
    countTicks();
    actions.disabled = !free().length;
    card.classList.toggle("unusual", group.unusual);
  };
  return card;
}

// A card in a held list may grow no taller or shorter, or those under it would move.
function fixHeights(held) {
  for (const card of groupList.children) card.style.height = held ? card.style.height || `${card.getBoundingClientRect().height}px` : "";
}

pages.inbox = {
  everySeconds: 1,
  async update(status) {
    const { groups } = await read("groups"), held = inboxIsHeld();
    wasShown = new Set(shownGroups.flatMap((group) => idsOf(group.events)));
    shownGroups = held ? heldStill(groups) : groups;
    fixHeights(held);
    const unsettled = Object.entries(status.sources).filter(([, source]) => settling(source.settled));
    if (!held) setText(byId("settling"), unsettled.map(([name, source]) => `${name}: ${settling(source.settled)}`).join(" "));
    syncList(groupList, shownGroups, (group) => group.id, groupCard);
    byId("inbox-empty").hidden = shownGroups.length > 0;
  },
};
