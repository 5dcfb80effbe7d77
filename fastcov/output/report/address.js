// The view state is in the URL fragment, so a link, a reload and Back restore it. The page defines `render`.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
let lastCoalesceKey = null;

function buildHref(changes) {
  const entries = Object.entries({ ...readAddress(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries).toString().replaceAll("%3A", ":").replaceAll("%2C", ",")}`;
}

// Consecutive changes with the same `coalesceKey`, as in typing, share one history entry.
function navigate(changes, coalesceKey = null) {
  const href = buildHref(changes);
  if (href === buildHref({})) return;
  history[coalesceKey && coalesceKey === lastCoalesceKey ? "replaceState" : "pushState"](null, "", href);
  lastCoalesceKey = coalesceKey;
  render();
}

function bindLink(anchor, changes) {
  anchor.href = buildHref(changes);
  anchor.onfocus = anchor.onpointerdown = () => { anchor.href = buildHref(changes); };  // other keys may have changed
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(changes);
  };
  return anchor;
}

const createLink = (text, changes) => bindLink(createElement("a", {}, text), changes);

function parseRange(text) {
  const range = (text ?? "").split(",").map(Number);
  return range.length === 2 && range[0] < range[1] && range.every(Number.isFinite) ? range : null;
}

addEventListener("popstate", () => {
  lastCoalesceKey = null;
  render();
});
