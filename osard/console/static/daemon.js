// Talking to the daemon. Slow work is its job, not this tab's: the tray shows what every tab has asked for.
"use strict";

const token = new URL(document.currentScript.src).searchParams.get("token");
const READ_SECONDS = 5, COMMAND_SECONDS = 30, UPLOAD_SECONDS = 600, FINISHED_SECONDS = 8, MESSAGE_SECONDS = 12;
const withToken = (path) => `${path}?token=${encodeURIComponent(token)}`;
const ownJobs = new Set();

class Unreachable extends Error {}

async function post(path, body, seconds) {
  let response, answer;
  try {
    response = await fetch(path, { method: "POST", body, headers: { Authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(1000 * seconds) });
    answer = response.status === 413 ? { error: "That is too large. Upload up to 50 MB at a time." } : await response.json();
  } catch {
    throw new Unreachable("osard did not answer, so this may not have been done. Check again when it is back.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const read = (command, fields = {}) => post("api", JSON.stringify({ command, ...fields }), READ_SECONDS);
const send = (command, fields = {}) => post("api", JSON.stringify({ command, ...fields }), COMMAND_SECONDS);
const start = (command, fields = {}) => send(command, { ...fields, wait: false });

let messageTimer;
function say(text, { error = false, change = null } = {}) {
  const message = byId("message"), close = () => message.replaceChildren();
  message.className = error ? "error" : "";
  message.replaceChildren(...present([
    make("span", {}, text),
    change && button("Undo", () => act(() => start("undo", { change }))),
    button("Close", close),
  ]));
  clearTimeout(messageTimer);
  if (!error) messageTimer = setTimeout(close, 1000 * MESSAGE_SECONDS);
}

function effectOf(result) {
  if (!result.note) return `Done: ${(result.changes ?? ["split"]).join(", ")}.`;
  const rows = Object.entries(result.labels ?? {}), taught = result.labels?.[result.label];
  const changed = rows
    .filter(([, row]) => row.recognised !== null && Math.abs(row.recognised - (row.recognised_before ?? -1)) > 0.05)
    .map(([label, row]) => `${label} ${percent(row.recognised)}${row.recognised_before === null ? "" : ` (was ${percent(row.recognised_before)})`}`);
  return present([
    `Done: ${result.note}.`,
    taught && present([`It is heard ${taught.how}.`, taught.advice && sentence(taught.advice)]).join(" "),
    changed.length && `Recognised in cross-validation: ${changed.join(", ")}.`,
    ...(result.warnings ?? []).map(sentence),
  ]).join("\n");
}

async function resultOf(job) {
  ownJobs.add(job);
  refresh();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 250));
    const report = await read("job", { job }).catch((error) => {
      if (error instanceof Unreachable) return {};
      throw new Error("osard restarted while it was doing that. The page shows how things stand now.");
    });
    if (report.result) return report.result;
    if (report.error) throw new Error(`${sentence(report.text).slice(0, -1)}: ${report.error}`);
  }
}

// Resolves to the result, or to null after showing what went wrong.
async function act(request) {
  let result = null;
  try {
    const answer = await request();
    result = answer.job ? await resultOf(answer.job) : answer;
    say(effectOf(result), { change: result.change });
  } catch (error) {
    say(sentence(error.message).replace(/^Osard/, "osard"), { error: true });
  }
  await refresh();
  return result;
}

function jobRow() {
  const text = make("span"), cancel = button("Cancel", () => send("cancel", { job: row.dataset.key }).then(refresh, refresh));
  const row = make("li", {}, text, cancel);
  row.update = (job) => {
    const state = { listening: `make it now, ${Math.ceil(job.seconds_left)} s left`, running: "working…" }[job.state] ?? job.state;
    setText(text, `${sentence(job.text).slice(0, -1)}: ${state}`);
    cancel.hidden = job.seconds_ago !== null;
  };
  return row;
}

// This tab's own jobs end in a message instead.
function showJobs(jobs) {
  const shown = jobs.filter((job) => job.seconds_ago === null || (job.seconds_ago < FINISHED_SECONDS && !ownJobs.has(job.id)));
  syncList(byId("jobs"), shown, (job) => job.id, jobRow);
}
