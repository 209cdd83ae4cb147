"use strict";

const PAGE_LENGTH = 100, MOST_SHOWN = 5000, TIMELINE_SECONDS = 30;
const filters = byId("filters");
let shownLength = PAGE_LENGTH, timelineFor = {};

// The filters live in the address, so that a reload or a link keeps them.
const chosenFilters = () => new URLSearchParams(location.hash.split("?").slice(1).join("?"));

function timelineOf({ count, first, last, labels }) {
  if (!count) return [hint("No events match.")];
  const lane = (title, marks) => make("div", { className: "lane" }, make("span", {}, title), make("div", { className: "track" }, marks));
  const tick = (events, step, steps) => {
    const mark = make("i", { title: counted(events, "event") });
    Object.assign(mark.style, { left: `${(100 * step) / steps.length}%`, width: `${100 / steps.length}%` });
    return events && mark;
  };
  return [
    ...Object.entries(labels).map(([label, steps]) => lane(label, steps.map(tick))),
    hint(`${counted(count, "event")}, from ${when(first)} to ${when(last)}`),
  ];
}

filters.onsubmit = filters.onchange = (change) => {
  change.preventDefault();
  shownLength = PAGE_LENGTH;
  const address = `#history?${new URLSearchParams([...new FormData(filters)].filter(([, value]) => value.trim()))}`;
  history.replaceState(null, "", address);
  document.querySelector('nav a[href^="#history"]').href = address;
  refresh();
};
byId("older").onclick = () => {
  shownLength = Math.min(shownLength + 2 * PAGE_LENGTH, MOST_SHOWN);
  refresh();
};

// It reads every match, so new events alone redraw it only now and then.
async function showTimeline(query, status, events) {
  const wanted = { key: JSON.stringify([query, status.model]), newest: events[0]?.id, at: Date.now() };
  const mayWait = events.length >= PAGE_LENGTH && wanted.at - timelineFor.at < 1000 * TIMELINE_SECONDS;
  if (wanted.key === timelineFor.key && (wanted.newest === timelineFor.newest || mayWait)) return;
  byId("timeline").replaceChildren(...timelineOf(await send("timeline", query)));
  timelineFor = wanted;
}

function showReportLinks(query) {
  const filter = String(new URLSearchParams(query)), list = byId("reports");
  if (list.dataset.filter === filter) return;
  list.dataset.filter = filter;
  const link = (format, text) => make("a", { href: `${withToken("report")}&format=${format}&${filter}` }, text);
  const links = ["Report by day and hour: ", link("html", "page"), ", ", link("csv", "CSV"), ", or ", link("zip", "both with the clips"), "."];
  list.replaceChildren(...(query.label ? links : ["Choose a label for a report by day and hour."]));
}

pages.history = {
  everySeconds: 3,
  enter() {
    const chosen = chosenFilters(), source = chosen.get("source");
    if (source && ![...filters.elements.source.options].some((each) => each.value === source)) {
      syncList(filters.elements.source, ["", source], String, option);
    }
    for (const field of filters.elements) field.value = chosen.get(field.name) ?? "";
  },
  async update(status) {
    const query = {};
    for (const [key, value] of chosenFilters()) query[key] = ["since", "until"].includes(key) ? Date.parse(value) / 1000 : value;
    showReportLinks(query);
    const { events } = await read("events", { ...query, limit: shownLength, explain_audio: true });
    byId("older").hidden = events.length < shownLength || shownLength === MOST_SHOWN;
    syncList(byId("journal"), events, (event) => event.id, eventRow);
    await showTimeline(query, status, events);
  },
};
