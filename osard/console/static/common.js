// What the pages share. Text reaches the page through text nodes only, never as markup.
"use strict";

const pages = {};
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const present = (parts) => parts.filter(Boolean);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");
const settling = (settled) => (settled !== null && settled < 1 ? `Still settling (${Math.floor(100 * settled)}%): nothing is unusual yet.` : "");
const DATE = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };

function when(time) {
  const date = new Date(time);
  return date.toLocaleString([], date.getFullYear() === new Date().getFullYear() ? DATE : { year: "numeric", ...DATE });
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children.flat()));
  return element;
}

const button = (text, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, text);
const hint = (...children) => make("p", { className: "hint" }, ...children);

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// An item with an `update` method changes in place. Another is built again, and keeps its focus and whether it is open.
function syncList(list, items, keyOf, build) {
  const old = new Map([...list.children].map((child) => [child.dataset.key, child]));
  const focused = document.activeElement, controls = (parent) => [...parent.querySelectorAll("button, input, summary")];
  let refocus;
  const children = items.map((item) => {
    const key = keyOf(item), state = JSON.stringify(item), before = old.get(key);
    if (before?.state === state) return before;
    const child = before?.update ? before : build(item);
    child.update?.(item);
    child.state = state;
    child.dataset.key = key;
    if (before && child !== before) {
      if (before.querySelector("details[open]")) child.querySelector("details")?.setAttribute("open", "");
      if (before.contains(focused)) refocus = controls(child)[controls(before).indexOf(focused)] ?? controls(child)[0];
    }
    return child;
  });
  for (const child of old.values()) if (!children.includes(child)) child.remove();
  children.forEach((child, at) => list.children[at] === child || list.insertBefore(child, list.children[at] ?? null));
  if (document.activeElement === focused) return;
  const heir = refocus ?? (focused.isConnected ? focused : list.querySelector("[tabindex]") ?? byId(currentPage()).querySelector("h2"));
  heir.focus({ preventScroll: true });
}

function nameField(properties) {
  const field = make("input", { name: "label", maxLength: 64, required: true, autocapitalize: "none", autocomplete: "off", ...properties });
  field.setAttribute("list", "labels");
  return field;
}

// It shows only what the daemon has said: a click asks for the change, and the next refresh draws it.
function stateSwitch(name, checked, wish) {
  const onclick = (click) => {
    click.preventDefault();
    wish(!checked);
  };
  return make("input", { type: "checkbox", name, checked, onclick });
}

// Resolves to the name that was typed, or true where none is asked for; to null if it is cancelled.
// `verbFor` gives the button's text and a remark for what has been typed so far.
function askUser(question, verbFor, initialName) {
  const field = initialName !== undefined && nameField({ value: initialName, ariaLabel: "Name" });
  const confirm = make("button", { className: "primary", value: "yes" }), remark = hint();
  const cancel = button("Cancel", () => dialog.close(), { autofocus: !field });
  const describe = () => ([confirm.textContent, remark.textContent] = verbFor(field && field.value.trim()));
  const onsubmit = (submit) => {
    submit.preventDefault();
    dialog.close("yes");
  };
  const dialog = make("dialog", { ariaLabel: question, oninput: describe },
    make("form", { className: "card", onsubmit }, make("h3", {}, question), field, remark, make("div", { className: "row" }, confirm, cancel)));
  describe();
  document.body.append(dialog);
  dialog.showModal();
  if (field) field.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? (field ? field.value.trim() : true) : null);
    };
  });
}
