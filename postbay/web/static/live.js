// Keeps the parts of a page that are marked data-live up to date.
//
// A browser allows six connections to a host, so one tab at a time waits for changes and tells the others.
// The newest claim wins, and a tab that hears nothing for a while claims the wait itself.

const SILENCE_MS = 35_000;
const MIN_REFRESH_MS = 500;
const RETRY_MS = 3000;

const channel = new BroadcastChannel("live");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const regions = (page) => [...page.querySelectorAll("[data-live]")];
const asServed = new WeakMap(); // an element's HTML before any script or person changed it
const title = document.title;

let cursor = document.body.dataset.cursor;
let claim = 0;
let waiting = new AbortController();
let silence;
let stale = false;
let refreshing = false;

// Children that did not change stay, with their focus, selection and unfolded quotes.
function merge(region, served) {
  const known = new Set([...region.children].map((child) => child.id));
  const unchanged = new Map([...region.children].map((child) => [asServed.get(child), child]));
  const children = [...served.children].map((child) => {
    const html = child.outerHTML;
    const kept = unchanged.get(html);
    unchanged.delete(html);
    asServed.set(child, html);
    if (child.matches("li[id]") && !known.has(child.id)) {
      child.classList.add("fresh");
      if (!document.hasFocus()) document.title = `• ${title}`;
    }
    return kept ?? child;
  });
  for (const child of [...region.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, place) => {
    if (region.children[place] !== child) region.insertBefore(child, region.children[place] ?? null);
  });
}

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    try {
      const response = await fetch(location.href, { redirect: "manual" });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const focused = document.activeElement.closest("li[id]")?.id;
      for (const served of regions(page)) {
        const region = document.getElementById(served.id);
        if (region) merge(region, served);
      }
      if (focused && document.activeElement === document.body) {
        document.getElementById(focused)?.querySelector("[data-step]")?.focus();
      }
      document.dispatchEvent(new Event("refreshed"));
    } catch {
      stale = true;
      await sleep(RETRY_MS);
    }
    await sleep(document.hidden ? 10 * MIN_REFRESH_MS : MIN_REFRESH_MS);
  }
  refreshing = false;
}

function moveTo(next) {
  if (next === cursor) return;
  cursor = next;
  refresh();
}

function standBy(ms) {
  waiting.abort();
  clearTimeout(silence);
  silence = setTimeout(lead, ms * (1 + Math.random()));
}

async function lead() {
  waiting.abort();
  clearTimeout(silence);
  const { signal } = (waiting = new AbortController());
  claim = Math.max(Date.now(), claim + 1) + Math.random();
  while (!signal.aborted) {
    channel.postMessage({ claim, cursor });
    try {
      const response = await fetch(`/changes?since=${cursor}`, { signal, redirect: "manual" });
      if (response.type === "opaqueredirect") return; // signed out
      moveTo((await response.json()).cursor);
      if (!signal.aborted) channel.postMessage({ claim, cursor });
      await sleep(MIN_REFRESH_MS);
    } catch {
      await sleep(RETRY_MS);
    }
  }
}

if (cursor) {
  for (const region of regions(document)) for (const child of region.children) asServed.set(child, child.outerHTML);
  channel.onmessage = ({ data }) => {
    if (data.leaving) return standBy(300);
    if (data.claim < claim) return;
    claim = data.claim;
    standBy(SILENCE_MS);
    moveTo(data.cursor);
  };
  lead();
  addEventListener("pageshow", ({ persisted }) => persisted && lead());
  addEventListener("pagehide", () => {
    if (!waiting.signal.aborted) channel.postMessage({ leaving: true });
    waiting.abort();
  });
  addEventListener("focus", () => {
    document.title = title;
    if (waiting.signal.aborted) lead();
  });
}
