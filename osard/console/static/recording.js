// New examples, from files or from a take. A take is heard first, and is taught only if someone keeps it.
"use strict";

const newSound = byId("new-sound");
newSound.onsubmit = (submit) => submit.preventDefault();
byId("record").onclick = () => act(() => start("take", { source: newSound.elements.source.value }));
byId("upload").onclick = () => newSound.reportValidity() && newSound.elements.files.click();
newSound.elements.files.onchange = () => {
  const body = new FormData(newSound);
  newSound.elements.files.value = "";
  say("Uploading…");
  act(() => post("upload", body, UPLOAD_SECONDS));
};

function takeRow({ event, source }) {
  const left = hint();
  const keep = () => newSound.reportValidity() && act(() => start("teach", { label: newSound.elements.label.value, events: [event] }));
  const row = make("div", { className: "row take" },
    make("div", { className: "clip" }, clipButton(event, "the take")),
    button("Keep", keep, { className: "primary" }), button("Drop", () => act(() => send("drop", { event }))), left);
  row.update = (take) => setText(left, `From ${source}. Unless it is kept, it is dropped in ${Math.max(take.seconds_left, 0)} s.`);
  return row;
}

function showRecording(status) {
  syncList(newSound.elements.source, Object.keys(status.sources), String, option);
  syncList(byId("takes"), status.takes, (take) => take.event, takeRow);
}
