const DAY_FIELDS = { month: "short", day: "numeric" };
const TIME_FIELDS = { year: "numeric", ...DAY_FIELDS, hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const TIME_FORMATS = {
  day: new Intl.DateTimeFormat(undefined, DAY_FIELDS),
  short: new Intl.DateTimeFormat(undefined, TIME_FIELDS),
  full: new Intl.DateTimeFormat(undefined, { ...TIME_FIELDS, timeZoneName: "short" }),
  seconds: new Intl.DateTimeFormat(undefined, { ...TIME_FIELDS, second: "2-digit", timeZoneName: "short" }),
};
const RELATIVE_FORMAT = new Intl.RelativeTimeFormat("en");
const TIME_UNITS = Object.entries({ year: 365 * 86400, month: 30 * 86400, day: 86400, hour: 3600, minute: 60 });

// Show each time in the viewer's zone. Its title keeps UTC.
function localizeTimes() {
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const note of document.querySelectorAll("[data-zone]")) if (note.dataset.zone === ownZone) note.remove();
  for (const time of document.querySelectorAll("time[datetime]:not([title])")) {
    time.title = time.textContent;
    time.textContent = (TIME_FORMATS[time.className] ?? TIME_FORMATS.full).format(new Date(time.dateTime));
  }
  for (const time of document.querySelectorAll("time.relative")) {
    const text = formatRelativeTime(new Date(time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
}

function formatRelativeTime(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, length] = TIME_UNITS.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? [];
  if (!unit) return seconds > 0 ? "in under 2 minutes" : "just now";
  return RELATIVE_FORMAT.format(Math.trunc(seconds / length), unit);
}

// Forms offer the browser's zone first. Only someone who is logged in meets such a form.
if (document.querySelector("header.site form")) {
  const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
  document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;
}

// Safari does not let the keyboard reach a scrolling region that has no tabindex.
function markScrollingRegions() {
  for (const region of document.querySelectorAll(".scroll, pre, pre > code, .prose > table")) {
    if (region.scrollWidth > region.clientWidth) region.tabIndex = 0;
  }
}

function centerCurrentLinks() {
  for (const link of document.querySelectorAll(':is(.tabs, .choice) > [aria-current]:not([aria-current="false"])')) {
    const nav = link.parentElement;
    nav.scrollLeft = link.offsetLeft + (link.offsetWidth - nav.clientWidth) / 2;
  }
}

function enhanceContent() {
  localizeTimes();
  markScrollingRegions();
}

// Chromium opens a <details> that holds the fragment's target, and other browsers may not.
document.getElementById(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");
enhanceContent();
centerCurrentLinks();
document.addEventListener("htmx:afterSwap", enhanceContent);
window.addEventListener("resize", markScrollingRegions);
// Not on "resize", which a phone also fires when its toolbar hides.
matchMedia("(width < 40rem)").addEventListener("change", centerCurrentLinks);
setInterval(localizeTimes, 30_000);
