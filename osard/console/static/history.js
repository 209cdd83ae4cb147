"use strict";

const PAGE_LENGTH = 100, MOST_SHOWN = 5000;
const filters = byId("filters");
let shownLength = PAGE_LENGTH;

function timelineOf(events) {
  if (!events.length) return [make("p", { className: "hint" }, "No events match.")];
  const times = events.map((event) => Date.parse(event.time));
  const first = Math.min(...times), last = Math.max(...times);
  const lane = (title, marks) => make("div", { className: "lane" }, make("span", {}, title), make("div", { className: "track" }, marks));
  const tick = (event) => {
    const mark = make("i", { title: new Date(event.time).toLocaleString() });
    mark.style.left = `${(99.5 * (Date.parse(event.time) - first)) / (last - first || 1)}%`;
    return mark;
  };
  const labels = [...new Set(events.map((event) => event.event_type))].sort();
  return [
    ...labels.map((label) => lane(label, events.filter((event) => event.event_type === label).map(tick))),
    lane("", [first, last].map((time) => make("span", { className: "hint" }, new Date(time).toLocaleString()))),
  ];
}

filters.onsubmit = filters.onchange = (change) => {
  change.preventDefault();
  shownLength = PAGE_LENGTH;
  refresh();
};
byId("older").onclick = () => {
  shownLength = Math.min(shownLength + 2 * PAGE_LENGTH, MOST_SHOWN);
  refresh();
};

pages.history = {
  everySeconds: 5,
  async update() {
    const query = { limit: shownLength };
    for (const [key, value] of new FormData(filters)) {
      if (value.trim()) query[key] = ["since", "until"].includes(key) ? Date.parse(value) / 1000 : value;
    }
    const { events } = await ask("events", query);
    byId("timeline").replaceChildren(...timelineOf(events));
    byId("older").hidden = events.length < shownLength || shownLength === MOST_SHOWN;
    syncList(byId("journal"), events, (event) => event.id, eventRow);
  },
};
