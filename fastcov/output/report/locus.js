// The view of one locus: all its signals together, then the members and the checks of one or of all.

const MEMBER_FIELDS = ["locus", "signal", "id", "chromosome", "position", "effect_allele", "other_allele", "tested", "af",
  "beta", "se", "marginal_p", "r2", "pip", "posterior", "conditional",
  ...(info.inputs.studies ? ["study"] : []), ...(info.annotations ? ["pip_without_annotations"] : [])];
const MAX_SUMMARY_IDS = 5;
let currentLocus = null, locusTables = null;

function decodePoints({ step, id, log_p, pip, signals: signalColumns }, unit, isCore) {
  const unscale = (value, scale) => (value === null ? null : value / scale);
  let position = 0;
  return step.map((increment, index) => ({
    position: (position += increment),
    x: position / unit,
    id: id[index],
    log_p: unscale(log_p[index], 10),
    pip: pip[index],
    isCore,
    signals: signalColumns.map((signal) => ({
      z: unscale(signal.z[index], 10),
      r: unscale(signal.r[index], 100),
      log_p: unscale((signal.log_p ?? log_p)[index], 10),
      marginal_r: unscale((signal.marginal_r ?? signal.r)[index], 100),
    })),
  }));
}

async function loadLocus(locus) {
  const core = await unpackBlock(`core-${locus.index}`).json(), unit = core.has_positions ? 1e6 : 1;
  const background = getElement(`data-background-${locus.index}`) && await unpackBlock(`background-${locus.index}`).json();
  const points = decodePoints(core.points, unit, true), margin = Math.max((core.span[1] - core.span[0]) / 60, 1);
  const attachMembers = (signal, index) => {
    const { lead, members, flags, ...rest } = core.signals[index];
    const decodeMember = (row) => {
      const point = points[row.point];
      return { ...row, point, id: point.id, pip: point.pip, locus: locus.locus, chromosome: locus.chromosome, signal: signal.signal, conditional: signal.conditional };
    };
    return { ...signal, ...rest, messages: flags, point: points[lead], members: convertColumnsToRows(members).map(decodeMember) };
  };
  return {
    ...locus,
    ...core,
    range: [(core.span[0] - margin) / unit, (core.span[1] + margin) / unit],
    points: [...(background ? decodePoints(background.points, unit, false) : []), ...points],
    hasBackground: Boolean(background),
    genes: background?.genes,
    signals: locus.signals.map(attachMembers),
  };
}

const getSelectedSignal = (view) => currentLocus.signals[currentLocus.signals.length > 1 ? view.signal - 1 : 0];
const getSelectedPossibleSignal = (view) => currentLocus.possible.find(({ signal }) => signal === Number(view.signal));
const isRequestedVariant = (id, view = renderedView) => id.toLowerCase() === view.variant?.toLowerCase();

// The members of any set of the selected signal, or of every signal if none is selected.
function getMembers(view) {
  const signal = getSelectedSignal(view);
  return (signal ? [signal] : currentLocus.signals).flatMap(({ members }) => members);
}

// The set that the view names, unless only another one has the requested variant.
function getSetName(view) {
  const names = [...(Object.hasOwn(SET_LABELS, view.set ?? "") ? [view.set] : []), ...Object.keys(SET_LABELS)];
  const requested = getMembers(view).filter(({ id }) => isRequestedVariant(id, view));
  return names.find((name) => requested.some((member) => member[`in_${name}`])) ?? names[0];
}

function focusMembers() {
  getElement("members-title").focus({ preventScroll: true });
  getElement("members-section").scrollIntoView();
}

function zoomToSets() {
  const positions = locusTables.members.getRows().map(({ point }) => point.x), [from, to] = [findMin(positions), findMax(positions)];
  const margin = Math.max((to - from) / 5, (currentLocus.range[1] - currentLocus.range[0]) / 50);
  navigate({ zoom: [from - margin, to + margin].map((end) => Number(end.toFixed(6))).join(",") });
}

function initialiseLocusView() {
  const untested = { formatMissing: (member) => (member.tested ? "–" : createElement("span", { className: "untested" }, "untested")) };
  const members = createTable("members", [
    defineColumn("Signal", "signal"),
    defineTextColumn("Variant", "id"),
    defineColumn("Position", "position"),
    defineTextColumn("Effect allele", "effect_allele"),
    defineTextColumn("Other allele", "other_allele"),
    info.inputs.studies && defineTextColumn("Study", "study"),
    defineColumn("Frequency", "af", formatProbability),
    defineColumn("Beta", "beta", (beta) => beta.toPrecision(3)),
    defineColumn("P", "marginal_p", String, { key: (member) => -(member.point.log_p ?? -1), ...untested }),
    defineColumn("r² with lead", "r2", createFixedFormatter(2)),
    defineColumn("PIP", "pip", appendConditionalMark(formatProbability)),
    info.annotations && defineColumn("PIP without annotations", "pip_without_annotations", appendConditionalMark(formatProbability)),
    defineColumn("For this signal", "posterior", appendConditionalMark(formatProbability)),
  ].filter(Boolean), { getFootnote: SIGNAL_ROW_OPTIONS.getFootnote, getRowClass: ({ id }) => (isRequestedVariant(id) ? "match" : "") });
  const createNameGetter = (...parts) => () => buildFileName(currentLocus.locus, ...parts);
  const getFileName = () => buildFileName(currentLocus.locus, getSetName(readAddress()), readAddress().signal ?? "all");
  addExportButtons("members-tools", members, { fields: MEMBER_FIELDS, idField: "id", idsName: "ids", getFileName });
  if (info.study_wide) getElement("which-set").append(new Option("study-wide set", "study_wide"));
  getElement("which-set").onchange = ({ target }) => navigate({ set: target.value, variant: null });
  getElement("region-tools").append(createButton("Zoom to sets", zoomToSets), createButton("Whole locus", () => navigate({ zoom: null })));
  addSaveButtons("region", createNameGetter(), () => `${currentLocus.locus} · ${getInputNames()}`);
  const getSignalTitle = () => `${getSelectedSignal(renderedView).lead} · ${currentLocus.locus}`;
  for (const id of ["conditional", "genotype-classes", "curve", "expected"]) addSaveButtons(id, createNameGetter(id), getSignalTitle);
  const signalRows = createTable("locus-signals", defineSignalColumns({ inLocus: true }), {
    ...SIGNAL_ROW_OPTIONS,
    paging: false,
    onSelect: ({ signal }) => navigate(selectSignal(signal)),
    getRowClass: (signal) => `${SIGNAL_ROW_OPTIONS.getRowClass(signal)} ${isSelectedAmongSeveral(signal) ? "selected" : ""}`,
  });
  const possible = createTable("possible", [
    defineColumn("Signal", "signal"),
    defineTextColumn("Lead", "lead"),
    defineColumn("Position", "position"),
    defineColumn("Chance", "chance", formatChance),
    defineColumn("Conditional P", "conditional_p", String, { key: (signal) => -signal.neg_log10_p }),
    defineColumn("Set size", "set_size"),
  ], { paging: false, getRowClass: (signal) => (signal === getSelectedPossibleSignal(renderedView) ? "match" : "") });
  return { members, possible, signals: signalRows };
}

const isSelectedAmongSeveral = (signal) => signal && currentLocus.signals.length > 1 && signal === getSelectedSignal(renderedView);

// Signals with an identical message share a line.
function listNotes(data) {
  const lines = new Map();
  for (const signal of data.signals) {
    const flags = Object.entries(signal.messages).map(([code, message]) => [run.flag_labels[code], message]);
    for (const [label, text] of [...flags, ...signal.notes.map((note) => [null, note])]) {
      lines.set(text, { label, numbers: [...(lines.get(text)?.numbers ?? []), signal.signal] });
    }
  }
  const formatSignalPrefix = (numbers) => (data.signals.length > 1 ? `Signal${numbers.length > 1 ? "s" : ""} ${numbers.join(", ")}: ` : "");
  const phenotype = phenotypesByTrait.get(data.signals[0].trait);
  getElement("locus-notes").replaceChildren(
    ...(phenotype ? [createElement("li", { className: "note" }, describePhenotype(phenotype))] : []),
    ...[...lines].map(([text, { label, numbers }]) => createElement("li", { className: label ? "warning" : "note" },
      label ? createElement("span", { className: "flag" }, label) : "", ` ${formatSignalPrefix(numbers)}${text}`)),
    ...data.notes.map((text) => createElement("li", { className: "note" }, text)),
  );
}

function describeLocus(data) {
  getElement("locus-title").textContent = `${data.locus}: ${formatCount(data.signals.length, "signal")}`;
  listNotes(data);
  getElement("locus-input").textContent = data.input.join(" ");
  const drawnCount = data.points.filter(({ log_p }) => log_p !== null).length;
  getElement("region-hint").textContent = "Drag to zoom. " + (data.signals.length > 1 ? "A variant has the colour of the lead that it is most correlated with. " : "") +
    (drawnCount < data.n_tested ? `${formatNumber(drawnCount)} of ${formatNumber(data.n_tested)} variants are drawn, ` +
      `${data.hasBackground ? "with every set’s members" : "as the run is too large for more"}; “fastcov plot” draws all.` : "");
  getElement("tabs").hidden = data.signals.length < 2;
  getElement("tabs").replaceChildren(createLink("All signals together", selectSignal(null)), ...data.signals.map((signal) =>
    Object.assign(createLink(`${signal.signal}: ${signal.lead}`, selectSignal(signal.signal)), { style: `border-left: 5px solid ${getSignalColour(signal)}` })));
}

// The neighbours are those in the table of signals, as it is filtered and sorted.
async function bindNeighbourLinks(view) {
  await updateSignalTable(view);
  const names = [...new Set(signalTable.getRows().map(({ locus }) => locus))], index = names.indexOf(currentLocus.locus);
  bindLink(getElement("to-overview"), { ...selectLocus(null), list: loci.size === 1 && "all" });
  for (const [id, name] of [["to-previous", names[index - 1]], ["to-next", names[index + 1]]]) {
    bindLink(getElement(id), selectLocus(name)).hidden = !name;
  }
}

function describeSets(signal) {
  const describeSet = (set) => {
    const [size, untested, probability, coverage, error] = ["size", "untested", "probability", "coverage", "coverage_se"].map((part) => signal[`${set}_${part}`]);
    const probabilityText = probability === null ? "" : `holds a cause with probability ${formatPercent(probability)}${getConditionalMark(signal)}, and `;
    const coverageText = coverage === null ? "an unknown coverage over repeats" : `a coverage over repeats of ${formatPercent(coverage)} ± ${formatPercent(Math.max(error, 0.001))}`;
    return `The ${set} set of ${formatCount(size, "variant")}${untested ? ` (${formatNumber(untested)} untested)` : ""} ${probabilityText}has ${coverageText}.`;
  };
  return `${describeSet("corrected")} ${describeSet("standard")}`;
}

// Names the selected signal and its set above the plot, so that a link to it shows it on the first screen.
function summariseSignal(signal) {
  const summary = getElement("selected-signal");
  summary.hidden = !isSelectedAmongSeveral(signal);
  if (summary.hidden) return;
  const ids = signal.members.filter((member) => member.in_corrected).map(({ id }) => id);
  const remainder = ids.length > MAX_SUMMARY_IDS ? ` and ${formatNumber(ids.length - MAX_SUMMARY_IDS)} more` : "";
  summary.style.borderColor = getSignalColour(signal);
  summary.replaceChildren(
    createElement("b", {}, `Signal ${signal.signal}, ${signal.lead}.`),
    ` Its corrected set is ${ids.slice(0, MAX_SUMMARY_IDS).join(", ")}${remainder}. `,
    createButton("Go to its members", focusMembers),
  );
}

async function showPossibleSignals(view) {
  const selected = getSelectedPossibleSignal(view);
  const matches = selected && view.variant ? findById(await loadSearchIndex(), view.variant.toLowerCase()).variants : [];
  const match = matches.find(({ owner, sets }) => owner === selected && sets.length);
  getElement("possible-section").hidden = !currentLocus.possible.length;
  getElement("possible-match").textContent = match ? `${match.id} is in the set of possible signal ${selected.signal}.` : "";
  locusTables.possible.setRows([...currentLocus.possible]);
}

// Returns a message if the view names a signal or a variant that its locus lacks.
function describeMissingSelection(view) {
  if (getSelectedPossibleSignal(view)) return "";
  if (view.signal && !currentLocus.signals[view.signal - 1]) return `${currentLocus.locus} has no signal “${view.signal}”.`;
  const isListed = locusTables.members.getRows().some(({ id }) => isRequestedVariant(id, view));
  return view.variant && !isListed ? `${view.variant} is in none of these sets.` : "";
}

async function showLocus(locus, view, hasChanged) {
  locusTables ??= initialiseLocusView();
  if (currentLocus?.locus !== locus.locus) describeLocus((currentLocus = await loadLocus(locus)));
  await bindNeighbourLinks(view);
  const data = currentLocus, set = getSetName(view), range = parseRange(view.zoom) ?? data.range;
  const signal = getSelectedSignal(view);
  if (hasChanged("signal", "set", "variant")) {
    locusTables.signals.setRows([...data.signals]);
    summariseSignal(signal);
    await showPossibleSignals(view);
    [...getElement("tabs").children].forEach((tab, index) => tab.setAttribute("aria-current", index === (signal?.signal ?? 0)));
    getElement("which-set").value = set === "corrected" ? "" : set;
    const members = getMembers(view).filter((member) => member[`in_${set}`]);
    const size = (signal ? [signal] : data.signals).reduce((sum, listed) => sum + listed[`${set}_size`], 0);
    const truncationNote = members.length < size ? `, the likeliest of ${formatNumber(size)}` : "";
    getElement("members-title").textContent =
      `The ${SET_LABELS[set]} ${signal ? `set of ${signal.lead}` : "sets of all signals"}: ${formatCount(members.length, "variant")}${truncationNote}`;
    getElement("about-sets").textContent = signal ? describeSets(signal) : "Choose a signal to see its checks.";
    const requestedIndex = Math.max(members.findIndex(({ id }) => isRequestedVariant(id)), 0);
    locusTables.members.setRows(members, "", Math.floor(requestedIndex / PAGE_LENGTH));
    getElement("checks").hidden = !signal;
    getElement("given").hidden = !signal?.given;
    getElement("checks-title").textContent = signal ? `Checks of ${signal.lead}${signal.given ? `, given ${signal.given.replaceAll(",", ", ")}` : ""}` : "";
    getElement("by-genotype").hidden = !signal?.genotype_classes.length;
    if (signal?.genotype_classes.length) await drawGenotypeClasses(signal);
    if (signal) await Promise.all([drawCurve(signal), drawExpected(data, signal)]);
  }
  if (hasChanged("set", "variant", "zoom")) await drawRegion(data, set, range);
  bindZoomToAddress("region", "zoom");
  if (!signal?.given) return;
  await drawConditional(data, signal, range);
  bindZoomToAddress("conditional", "zoom");
}
