// Conveniences. Every page works without them.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);

const CLOCK = { hour: "numeric", minute: "2-digit" };
const DAY = { day: "numeric", month: "short" };
const formats = new Map();

function localTime(moment, style) {
  const now = new Date();
  const day = moment.getFullYear() === now.getFullYear() ? DAY : { ...DAY, year: "numeric" };
  const options = {
    short: moment.toDateString() === now.toDateString() ? CLOCK : day,
    long: { ...day, ...CLOCK },
    exact: { ...day, ...CLOCK, second: "2-digit" },
    hour: { hour: "numeric" },
  }[style];
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(undefined, options));
  return formats.get(key).format(moment);
}

function showLocalTimes() {
  for (const time of all("time:not([title])")) {
    time.title = time.dateTime;
    time.textContent = localTime(new Date(time.dateTime), time.dataset.style);
  }
}

async function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // The clipboard API exists only over HTTPS and on loopback.
  if (navigator.clipboard) await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  else document.execCommand("copy");
  const toast = Object.assign(document.createElement("p"), { className: "toast", textContent: "Copied" });
  one("#announcements").replaceChildren(toast);
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = next;
  localStorage.setItem("theme", next === system ? "" : next);
}

function step(by) {
  const items = all("[data-step]");
  const at = items.indexOf(document.activeElement.closest("[data-step]"));
  items[Math.max(0, at + by)]?.focus();
}

const SHORTCUTS = {
  j: () => step(1),
  k: () => step(-1),
  "/": () => one("#q")?.select(),
  r: () => one("textarea[data-draft]")?.focus(),
  u: () => one("[data-back]")?.click(),
  "?": () => one("dialog")?.showModal(),
};

function onKey(event) {
  const field = event.target.closest?.("input, textarea, select");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (field) {
    if (event.key === "Enter" && modified && field.matches("[data-draft]")) field.form.requestSubmit();
    if (event.key === "Escape") field.blur();
  } else if (!modified && Object.hasOwn(SHORTCUTS, event.key)) {
    event.preventDefault();
    SHORTCUTS[event.key]();
  }
}

// A wide newsletter is scaled down, and the frame takes the height of its content.
function fit(frame) {
  const root = frame.contentDocument?.documentElement;
  if (!root || frame.contentWindow.location.href === "about:blank") return;
  const scrolled = scrollY;
  // Measured from a fixed height, or content as tall as its window would grow for ever.
  frame.style.height = "120px";
  root.style.setProperty("overflow", "hidden", "important");
  root.style.zoom = "";
  root.style.zoom = Math.max(0.4, Math.min(1, frame.clientWidth / root.scrollWidth));
  frame.style.height = `${root.scrollHeight}px`;
  const overflows = root.scrollHeight > frame.clientHeight + 2 || root.scrollWidth > frame.clientWidth + 2;
  if (overflows) root.style.setProperty("overflow", "auto", "important");
  scrollTo(scrollX, scrolled);
  frame.contentDocument.addEventListener("keydown", onKey);
  for (const details of all("details", root)) details.ontoggle = () => fit(frame);
}

function keepFitted(frame) {
  let width = 0;
  new ResizeObserver(() => {
    if (width === frame.clientWidth) return;
    width = frame.clientWidth;
    requestAnimationFrame(() => fit(frame));
  }).observe(frame);
  frame.addEventListener("load", () => fit(frame));
  // `load` waits for remote pictures, which may be slow.
  (function fitOnceParsed() {
    const page = frame.contentDocument;
    if (page && (page.URL === "about:blank" || page.readyState === "loading")) setTimeout(fitOnceParsed, 16);
    else fit(frame);
  })();
}

// A reply outlives a look at another page. It is dropped once it has been handed to the server.
function keepDraft(box) {
  const key = `draft:${box.dataset.draft}`;
  box.value ||= sessionStorage.getItem(key) ?? "";
  if (done === "replied") box.value = "";
  const save = () => sessionStorage.setItem(key, box.value);
  box.addEventListener("input", save);
  save();
}

const address = new URL(location);
const done = address.searchParams.get("done");
if (done) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
if (one("[data-list]")) sessionStorage.setItem("list", location.pathname + location.search);
for (const back of all("[data-back]")) back.href = sessionStorage.getItem("list") ?? back.href;
for (const button of all("[data-without-script]")) button.hidden = true;
all("iframe").forEach(keepFitted);
all("textarea[data-draft]").forEach(keepDraft);
showLocalTimes();
const place = one(".side [aria-current]");
if (place) place.parentElement.scrollLeft = place.offsetLeft - innerWidth / 3;
const latest = all(".turn").at(-1);
if (latest && !location.hash && latest.getBoundingClientRect().bottom > innerHeight) latest.scrollIntoView();
one(`select[name="${sessionStorage.getItem("focus")}"]`)?.focus();
sessionStorage.removeItem("focus");

document.addEventListener("refreshed", showLocalTimes);
document.addEventListener("keydown", onKey);
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-submit]")) return;
  if (target.matches(":focus-visible")) sessionStorage.setItem("focus", target.name);
  target.form.requestSubmit();
});
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  if (event.target.matches("[data-sign-out]")) sessionStorage.clear();
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-copy]")) copy(button);
  if (button?.matches("[data-switch-theme]")) switchTheme();
  if (button?.matches("[data-shortcuts]")) SHORTCUTS["?"]();
});
