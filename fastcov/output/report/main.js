// Renders the view that the URL fragment selects, and moves the focus and the scroll position with it.

let renderedView = null;
let isRendering = false;
// The overview's scroll position and focused element when a locus was opened from it.
let overviewState = { scroll: 0, focused: null };

// A run of one locus opens at that locus. `requestedLocus` may be one that has no view.
function getRequestedView() {
  const view = readAddress();
  const onlyLocus = allLoci.length === 1 && !view.list ? allLoci[0].locus : undefined;
  return { ...view, requestedLocus: view.locus, locus: [view.locus, onlyLocus].find((name) => loci.has(name)) };
}

function describeMissingLocus(name) {
  const locus = allLoci.find((candidate) => candidate.locus === name);
  if (!locus) return `This report has no locus “${name}”. The link may be to the report of another run.`;
  return `${name} ${locus.status === "failed" ? "failed" : "has no signal of its own"}: ${locus.reason}`;
}

function findSignalLink({ locus, signal }) {
  const { api } = signalTable;
  const locusRows = api.rows({ page: "current" }).nodes().toArray().filter((row) => api.row(row).data().locus === locus);
  return (locusRows.find((row) => api.row(row).data().signal === Number(signal)) ?? locusRows[0])?.querySelector("a");
}

// Returns to where the locus was opened from: the Manhattan plot, the matches, or its row in the table of signals.
function restoreOverview(locusView) {
  const { scroll, focused } = overviewState;
  scrollTo(0, scroll);
  if (focused?.closest("#signals")) (findSignalLink(locusView) ?? getElement("filters").q).focus();
  else (focused?.closest("#genome") ?? (focused?.offsetParent ? focused : getElement("title"))).focus({ preventScroll: true });
}

function moveFocus(view, previousView, hasChanged) {
  const requestedRow = view.locus && view.variant && document.querySelector("#locus tr.match");
  if (!getElement("notice").hidden && hasChanged("requestedLocus", "signal", "variant")) {
    getElement("notice").focus();
  } else if (requestedRow && hasChanged("signal", "variant")) {
    requestedRow.tabIndex = -1;
    requestedRow.focus({ preventScroll: true });
    requestedRow.scrollIntoView({ block: "center" });
  } else if (!previousView) {
    return;
  } else if (view.locus && hasChanged()) {
    getElement("locus-title").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (hasChanged()) {
    restoreOverview(previousView);
  } else if (view.locus && hasChanged("signal") && !getElement("tabs").contains(document.activeElement)) {
    focusMembers();
  }
}

async function renderView(view) {
  const previousView = renderedView;
  const locus = loci.get(view.locus);
  // Whether the locus, or the value of any of `keys`, differs from that in the previous view.
  const hasChanged = (...keys) => !previousView || ["locus", ...keys].some((key) => view[key] !== previousView[key]);
  if (previousView && !previousView.locus) overviewState = { scroll: scrollY, focused: document.activeElement };
  renderedView = view;
  getElement("overview").hidden = Boolean(locus);
  getElement("locus").hidden = !locus;
  document.title = [view.locus, getElement("title").textContent].filter(Boolean).join(" · ");
  await (locus ? showLocus(locus, view, hasChanged) : showOverview(view, hasChanged));
  const isLocusMissing = view.requestedLocus && view.requestedLocus !== view.locus;
  const notice = isLocusMissing ? describeMissingLocus(view.requestedLocus) : locus ? describeMissingSelection(view) : "";
  Object.assign(getElement("notice"), { textContent: notice, hidden: !notice });
  moveFocus(view, previousView, hasChanged);
}

// Changes to the fragment that arrive during a render are coalesced into the next one.
async function render() {
  if (isRendering) return;
  document.body.setAttribute("aria-busy", (isRendering = true));
  try {
    while (JSON.stringify(getRequestedView()) !== JSON.stringify(renderedView)) {
      await renderView(getRequestedView());
      await new Promise((resolve) => setTimeout(resolve));
    }
  } finally {
    document.body.setAttribute("aria-busy", (isRendering = false));
  }
}

history.scrollRestoration = "manual";
showHeader();
render();
